import threading
from concurrent.futures import ThreadPoolExecutor

from tests.service import FOUR_POINTS, ok, refused

FLIPPED = FOUR_POINTS | {"labels": ["b", "b", "a", "a"]}


def point(client, name, version):
    return ok(client.put(f"/v1/models/{name}/aliases/live", content=f'{{"version": {version}}}'))


def test_jobs_that_finish_together_get_a_version_each(client):
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda _: client.train(FOUR_POINTS, name="together"), range(8)))
    assert sorted(client.read(job["links"]["model"])["version"] for job in jobs) == list(range(1, 9))


def test_an_alias_moves_atomically_under_load_and_rolls_back(client):
    for dataset in (FOUR_POINTS, FLIPPED):
        client.train(dataset, name="moving")
    point(client, "moving", 1)
    done = threading.Event()

    def load(_):
        seen = set()
        while not done.is_set():
            answer = client.predict("moving:live", [[9, 9]])
            seen.add((answer["version"], answer["labels"][0]))
        return seen

    with ThreadPoolExecutor(3) as pool:
        seen = pool.map(load, range(3))
        try:
            for version in [2, 1] * 10:
                assert point(client, "moving", version)["previous_version"] == 3 - version
                assert client.predict("moving:live", [[9, 9]])["version"] == version
        finally:
            done.set()
    assert set().union(*seen) == {(1, "b"), (2, "a")}


def test_a_version_that_an_alias_points_to_cannot_be_deleted(client):
    model = client.train(FOUR_POINTS, name="kept")["model"]
    point(client, "kept", 1)
    refused(client.put("/v1/models/kept/aliases/live", json={"version": 9}), 404, "kept:9")
    assert client.read("/v1/models/kept/aliases")["items"] == [{"alias": "live", "version": 1, "model": model}]
    for ref in (model, "kept:1"):
        refused(client.delete(f"/v1/models/{ref}"), 409, "'live'")
    refused(client.delete("/v1/models/kept:live"), 422, "kept:1")
    client.delete("/v1/models/kept/aliases/live").raise_for_status()
    client.delete("/v1/models/kept:1").raise_for_status()
