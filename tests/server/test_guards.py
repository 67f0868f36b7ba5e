"""The stated limits, and the checks on where a request comes from."""

import socket

import pytest

from tests.server.helpers import config, new_thread, raw, refusal, sdk
from tests.support.server import ServerProcess

LIMITS = {
    "body_bytes": 300_000,
    "running": 1,
    "queued": 3,
    "queued_per_thread": 2,
    "slow_reader_seconds": 0.2,
    "stream_buffer_bytes": 100_000,
}
HTTP = {"cors": {"allow_origins": ["https://app.example"]}, "allowed_hosts": ["api.example"]}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("strict"), config(limits=LIMITS, http=HTTP)) as made:
        yield made


@pytest.fixture
def http(strict):
    with raw(strict) as opened:
        yield opened


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:80"}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "api.example", "Origin": "https://api.example"}, 200),
        ({"Origin": "https://app.example"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin(http, headers, status):
    assert http.post("/threads", headers=headers).status_code == status


def test_a_listed_origin_can_read_the_headers_that_the_sdk_needs(http):
    response = http.get("/ok", headers={"Origin": "https://app.example"})
    assert "Content-Location" in response.headers["access-control-expose-headers"]


def test_a_large_body_is_refused_with_or_without_a_length(http):
    assert http.post("/threads", content=b" " * 300_001).status_code == 413
    assert http.post("/threads", content=iter([b" " * 100_001] * 3)).status_code == 413


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"metadata":' + b'{"a":' * 64 + b"1" + b"}" * 65, "nested"),
        (b"[" * 100_000 + b"]" * 100_000, "nested"),
        (b"{", "not valid JSON"),
        (b'{"metadata":{"a":"\xff"}}', "not valid JSON"),
        (b'{"metadata":{"a":"\\u0000"}}', "NUL"),
        (b'{"thread_id":"mine"}', "'thread_id'"),
        (b'{"ttl":{"ttl":-1}}', "'ttl.ttl'"),
    ],
    ids=range(7),
)
def test_a_bad_body_is_refused_with_its_cause(http, body, words):
    response = http.post("/threads", content=body)
    assert response.status_code == 422
    assert words in response.json()["detail"]


def test_the_deepest_body_allowed_is_stored(http):
    body = b'{"metadata":' + b'{"a":' * 63 + b"1" + b"}" * 64
    assert http.post("/threads", content=body).status_code == 200


def test_queues_are_bounded(strict, gate):
    with sdk(strict) as client:
        thread = new_thread(client)
        runs = [client.runs.create(thread, "steps", input=gate.input) for _ in range(3)]
        assert refusal(client.runs.create, thread, "steps")[0] == 429
        runs.append(client.runs.create(None, "steps", input={}))
        assert runs[-1]["status"] == "pending"
        assert refusal(client.runs.create, None, "steps", input={})[0] == 429
        gate.open()
        assert all("log" in client.runs.join(run["thread_id"], run["run_id"]) for run in runs)


def test_a_stalled_reader_is_dropped_and_the_run_goes_on(strict, gate):
    with sdk(strict) as client, socket.create_connection(("127.0.0.1", strict.port)) as stalled:
        given = gate.input | {"bulk": 600}
        run = client.runs.create(new_thread(client), "steps", input=given, stream_mode="custom")
        path = f"/threads/{run['thread_id']}/runs/{run['run_id']}/stream"
        stalled.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        gate.open()
        assert client.runs.join(run["thread_id"], run["run_id"])["log"][-1] == "last"
        late = list(client.runs.join_stream(run["thread_id"], run["run_id"]))
        assert (late[0].event, late[-1].data["number"]) == ("gap", 599)
