"""What the inspector and other dispatchers build on: the operator's routes, and fencing."""

import asyncio
import json
import sys

import httpx
import msgspec
import pytest
from starlette.routing import Mount

from stepgraph.checkpoint._sql import SqlSaver
from stepgraph.errors import StorageError
from stepgraph.server.api import routes
from stepgraph.server.app import build_app
from stepgraph.server.auth import Caller, User
from stepgraph.server.config import Config, Project
from stepgraph.server.records import RUNS, runs
from stepgraph.server.records.writer import Writer
from stepgraph.server.service import Program, local_service
from tests.server.helpers import HIDDEN, headers, signed_in

pytestmark = pytest.mark.anyio


@pytest.fixture
async def service(tmp_path, location, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    program = Program(Project(msgspec.convert(signed_in(), Config), tmp_path))
    async with local_service(program, location) as opened:
        await opened.start()
        yield opened
        await opened.drain()


@pytest.fixture
async def http(service):
    async def operator(request):
        return Caller(User({"identity": "a1", "team": "a"}), operator=True)

    app = build_app(service, loopback=True, extra=[Mount("/op", routes=routes(service, operator))])
    options = {"base_url": "http://localhost", "headers": headers("a1")}
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), **options) as opened:
        yield opened


async def test_the_operator_sees_what_a_client_cannot(http):
    at = f"/threads/{(await http.post('/threads')).json()['thread_id']}"
    body = {
        "assistant_id": "desk",
        "input": {"question": "fail"},
        "stream_mode": ["updates", "values"],
    }
    streamed = await http.post(f"{at}/runs/stream", json=body)
    assert HIDDEN not in streamed.text
    assert streamed.text.count("event: values") == 1  # the interrupt; no output key has changed
    assert f"{HIDDEN} state" in (await http.get(f"/op{at}/state")).text

    command = {"resume": 1, "update": {"secret_notes": f"{HIDDEN} edit"}}
    body = {"assistant_id": "desk", "command": command, "stream_mode": "debug"}
    streamed = await http.post(f"/op{at}/runs/stream", json=body)
    assert f"{HIDDEN} edit" in streamed.text
    assert f"{HIDDEN} exception" in (await http.get(f"/op{at}/state")).text
    for path in (f"{at}/state", f"{at}/runs", streamed.headers["location"].removeprefix("/op")):
        assert HIDDEN not in (await http.get(path)).raise_for_status().text


async def test_a_run_that_the_database_held_up_keeps_its_context(service, http, monkeypatch):
    def fail_once(*args):
        monkeypatch.setattr(Writer, "write_blocking", write)
        raise StorageError("The database is away.")

    write = Writer.write_blocking
    monkeypatch.setattr(Writer, "write_blocking", fail_once)
    body = {"assistant_id": "personal", "input": {}, "context": {"suffix": "!"}}
    result = await http.post("/runs/wait", json=body | {"on_completion": "keep"})
    assert result.json()["seen"]["customer"] == "a1/a!#2"


async def test_an_attempt_that_lost_its_run_writes_nothing(service, http, gate):
    thread = (await http.post("/threads")).json()["thread_id"]
    body = {"assistant_id": "steps", "input": gate.input, "durability": "sync"}
    run_id = (await http.post(f"/threads/{thread}/runs", json=body)).json()["run_id"]
    await asyncio.to_thread(gate.reached)
    taken = await service.records.write(runs.claim, thread)
    assert (taken.run_id, taken.attempt) == (run_id, 2)
    gate.open()
    result = await http.get(f"/threads/{thread}/runs/{run_id}/join")
    assert json.loads(result.text)["log"] == ["first", "hold", "last"]
    assert gate.calls() == ["first", "hold", "hold", "last"]  # the first `hold` was not stored
    assert (await service.records.read(RUNS.get, run_id)).attempt == 3


async def test_a_run_outlasts_a_database_that_it_could_not_read(http, monkeypatch):
    def fail_once(*args):
        monkeypatch.setattr(SqlSaver, "_read", read)
        raise StorageError("The database is away.")

    thread = (await http.post("/threads")).json()["thread_id"]
    read, body = SqlSaver._read, {"assistant_id": "steps", "input": {}}
    await http.post(f"/threads/{thread}/runs/wait", json=body)
    monkeypatch.setattr("stepgraph.checkpoint.log.session._THREADS_REMEMBERED", 0)
    await http.post(f"/threads/{thread}/runs/wait", json=body)
    monkeypatch.setattr(SqlSaver, "_read", fail_once)
    result = await http.post(f"/threads/{thread}/runs/wait", json=body)
    assert SqlSaver._read is read
    assert len(result.json()["log"]) == 9


async def test_a_cancel_after_a_takeover_leaves_the_thread_idle(service, http, gate):
    thread = (await http.post("/threads")).json()["thread_id"]
    failing = {"assistant_id": "steps", "input": {"fail": True}}
    await http.post(f"/threads/{thread}/runs/wait", json=failing)
    body = {"assistant_id": "steps", "input": gate.input | {"fail": False}, "durability": "sync"}
    run_id = (await http.post(f"/threads/{thread}/runs", json=body)).json()["run_id"]
    await asyncio.to_thread(gate.reached)
    await service.records.write(runs.cancel, thread, {run_id}, "interrupt", "user")
    await service.records.write(runs.claim, thread)
    gate.open()
    await http.get(f"/threads/{thread}/runs/{run_id}/join")
    assert (await http.get(f"/threads/{thread}")).json()["status"] == "idle"
