import subprocess

import pytest

from tests.service import BIN, FOUR_POINTS, Server, refused


@pytest.mark.parametrize("host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "a@localhost"])
def test_a_foreign_host_is_refused(client, host):
    refused(client.get("/v1/models", headers={"Host": host}), 403, "Host")


@pytest.mark.parametrize("origin", ["https://evil.example", "null", "http://127.0.0.1:1"])
def test_a_foreign_origin_is_refused(client, origin):
    refused(client.post("/v1/datasets", json=FOUR_POINTS, headers={"Origin": origin}), 403, "Origin")


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:9"])
def test_loopback_names_and_their_own_origin_are_served(client, host):
    assert client.get("/v1/models", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_it_will_not_listen_openly_without_a_key(tmp_path):
    command = [BIN / "maxmargin", "serve", "--host", "0.0.0.0", "--port", "0"]
    refusal = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert refusal.returncode == 1
    assert "MAXMARGIN_API_KEYS=$(maxmargin key)" in refusal.stderr


def test_with_keys_only_health_is_open_and_no_key_is_logged(tmp_path):
    key = subprocess.check_output([BIN / "maxmargin", "key"], text=True).strip()
    with Server(tmp_path, slots=0, api_keys=f"another, {key}") as server:
        client = server.client
        for wrong in ({}, {"Authorization": f"Bearer {key}x"}, {"Authorization": key}, {"Authorization": "Bearer"}):
            refused(client.get("/v1/models", headers=wrong), 401, "Bearer")
        assert client.get("/v1/models", headers={"Authorization": f"Bearer {key}", "Host": "proxy"}).status_code == 200
        assert client.get("/healthz").status_code == 200
    assert key not in server.log.read_text()
