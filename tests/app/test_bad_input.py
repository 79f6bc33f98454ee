import json

import numpy as np
import pytest

from tests.service import FOUR_POINTS, Server, npz, refused


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"points": [[1, 2], [3]]}', 422, "row 1 has 1 values"),
        ('{"points": [[1, 2], [3, NaN]]}', 422, "row 1, column 1 is nan"),
        ('{"points": [[1e999]]}', 422, "row 0, column 0 is inf"),
        ('{"points": [[1' + "0" * 400 + "]]}", 422, "1e100"),
        ('{"points": [[1, true]]}', 422, "row 0, column 1 is True"),
        ('{"points": [[1, "2"]]}', 422, "row 0, column 1"),
        ('{"points": [[1, [2]]]}', 422, "row 0, column 1"),
        ('{"points": [1, 2]}', 422, "row 0"),
        ('{"points": []}', 422, "0 rows"),
        ('{"points": [[1]], "lables": [1]}', 422, "'lables'"),
        ('{"points": [[1], [2]], "labels": [1, "a"]}', 422, "labels: row 1"),
        ('{"points": [[1], [2]], "labels": [1, true]}', 422, "labels: row 1"),
        ('{"points": [[1], [2]], "labels": [1, NaN]}', 422, "row 1"),
        ('{"points": [[1], [2]], "labels": [1]}', 422, "labels has 1"),
        ('{"points": [[1], [2]], "weights": [1, -1]}', 422, "weights: row 1"),
        ('{"points": [[1, 2]], "feature_names": ["a", "a"]}', 422, "'a'"),
        ('{"points": [[1, 2]\n[3, 4]]}', 400, "line 2"),
        ("[" * 10_000, 413, "MAXMARGIN_MAX_DEPTH"),
        ("", 400, "empty"),
        (npz(np.array([[1, np.nan]])), 422, "row 0, column 1"),
        (npz(np.ones((2, 1)), np.array([{}, {}])), 400, "astype(str)"),
        (npz(np.ones(3)), 422, "2-dimensional"),
        (npz(other=np.ones(3)), 422, "'other'"),
        (npz(data=[1.0], indices=[7], indptr=[0, 1], shape=[1, 2]), 422, "sparse matrix"),
        (npz(np.ones((50, 2)))[:-40], 400, "cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_dataset_is_refused_with_its_place(client, body, status, words):
    refused(client.post("/v1/datasets", content=body), status, words)


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"dataset": FOUR_POINTS | {"labels": list("aaaa")}}, 422, "two classes"),
        ({"dataset": FOUR_POINTS | {"weights": [1, 1, 0, 0]}}, 422, "'b'"),
        ({"dataset": {"points": [[1], [2]]}}, 422, "no labels"),
        ({"dataset": "1234"}, 404, "1234"),
        ({"dataset": None}, 422, "dataset"),
        ({"C": 1}, 422, "Unknown field 'C'"),
        ({"method": "hard_margin", "c": 1}, 422, "Unknown field 'c'"),
        ({"method": "svm"}, 422, "soft_margin"),
        ({"c": 0}, 422, "'c'"),
        ({"c": True}, 422, "'c'"),
        ({"c": float("nan")}, 422, "'c'"),
        ({"tolerance": 1e-12}, 422, "'tolerance'"),
        ({"name": "Not a name"}, 422, "'name'"),
    ],
)
def test_a_bad_job_is_refused_and_leaves_nothing(server, client, change, status, words):
    before = set(server.blobs())
    refused(client.post("/v1/jobs", content=json.dumps({"dataset": FOUR_POINTS} | change)), status, words)
    assert set(server.blobs()) <= before


def test_bad_requests_of_other_kinds_have_the_same_shape(client):
    model = client.train(FOUR_POINTS)["model"]
    refused(client.post(f"/v1/models/{model}/predict", json={"points": [[1, 2, 3]]}), 422, "3 values", "takes 2")
    refused(client.post("/v1/datasets?lable=x", json=FOUR_POINTS), 422, "'lable'", "'label'")
    refused(client.get("/v1/jobs?limit=0"), 422, "limit")
    refused(client.get("/v1/nothing"), 404, "/v1/nothing")
    refused(client.put("/v1/jobs"), 405, "PUT")


def test_a_large_bad_body_is_not_echoed(client):
    refused(client.post("/v1/datasets", json={"points": [[0.5] * 100] * 9000 + [["x" * 10**5] * 100]}), 422, "row 9000")


def test_each_limit_is_refused_by_name(tmp_path):
    with Server(tmp_path, slots=0, max_bytes="1MB", max_rows=5, max_features=3, max_classes=2) as server:

        def post(**body):
            return server.client.post("/v1/datasets", **body)

        refused(post(content=b" " * 2_000_000), 413, "MAXMARGIN_MAX_BYTES")
        refused(post(content=iter([b" " * 600_000] * 2)), 413, "MAXMARGIN_MAX_BYTES")
        refused(post(json={"points": [[1]] * 6}), 413, "MAXMARGIN_MAX_ROWS")
        refused(post(json={"points": [[1] * 4]}), 413, "MAXMARGIN_MAX_FEATURES")
        refused(post(json={"points": [[1]] * 3, "labels": [1, 2, 3]}), 413, "MAXMARGIN_MAX_CLASSES")
