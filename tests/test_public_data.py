"""Real data through the API. These skip without the folder of public sets."""

import numpy as np
import pytest

from benchmarks.data import Sets
from tests import oracles
from tests.service import npz

SEPARABLE = {"mushrooms": 0.549919421, "leukemia": 27.2017421, "sms_tfidf": 0.07452}
SETS = [*SEPARABLE, "a9a", "banking77_emb", "ijcnn1", "letter", "magic", "mnist5k", "news20_tfidf", "pendigits", "skin"]


@pytest.mark.parametrize("name", [*SETS, "spambase", "w8a"])
def test_every_set_gets_a_proof(client, public_data, name):
    points, signs = Sets(public_data / "bench").two_classes(name)
    dataset = client.upload(npz(points, signs))["id"]

    def plane(**request):
        return client.part(client.train(dataset, **request), "certificate")["planes"][0]

    for c in (0.01, 1, 100):
        oracles.check_soft(points, signs, plane(c=c), c)
    assert oracles.check_hard(points, signs, plane(method="hard_margin")) == pytest.approx(
        SEPARABLE.get(name, 0), rel=2e-4
    )


@pytest.mark.parametrize("name", ["leukemia", "magic", "spambase"])
def test_unscaled_sets_get_a_proof(client, public_data, name):
    file = public_data / "bench" / f"{name}.npz"
    points, labels = np.load(file)["X"].astype(float), np.load(file)["y"]
    plane = client.part(client.train(client.upload(file.read_bytes())["id"], c=100), "certificate")["planes"][0]
    oracles.check_soft(points, np.where(labels == plane["positive"], 1.0, -1.0), plane, 100)


@pytest.mark.parametrize(("name", "width"), [("sonar", 0.00216090627), ("ionosphere", 0)])
def test_the_projected_gradient_settles_the_classic_sets(client, public_data, name, width):
    dataset = client.upload((public_data / "files" / f"{name}.csv").read_bytes(), label=60 if width else 34)["id"]
    report = client.part(client.train(dataset, method="hard_margin", algorithm="projected_gradient"), "report")
    assert report["outcome"] == ("optimal" if width else "not_separable")
    assert (report["planes"][0]["width"] or 0) == pytest.approx(width, rel=1e-5)
