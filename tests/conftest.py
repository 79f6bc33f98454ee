import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

pytest.register_assert_rewrite("tests.service", "tests.oracles")

from tests.service import ROOT, Server  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), slots=2) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def slow_dataset(client):
    return client.slow_dataset()


@pytest.fixture(scope="session")
def public_data():
    """A folder with bench/ and files/, the public sets that docs/speed.md lists. They are not in the repository."""
    folder = Path(os.environ.get("PUBLIC_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set PUBLIC_DATA to a folder of the public data sets")
    return folder
