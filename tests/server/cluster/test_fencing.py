"""An attempt that has lost its run, and has not been told. Only Postgres stands in its way."""

import asyncio
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import psycopg
import pytest

from stepgraph._db.postgres import PostgresDatabase
from stepgraph.errors import StorageError
from stepgraph.server import admission
from stepgraph.server.auth import Caller
from stepgraph.server.bodies import RunCreate
from stepgraph.server.cluster import handovers
from stepgraph.server.cluster.server import cluster_service
from stepgraph.server.cluster.temporal import Address
from stepgraph.server.config import Config, Project
from stepgraph.server.executor import Executor
from stepgraph.server.records import RUNS
from stepgraph.server.service import Program
from tests.server.helpers import config
from tests.support.server import eventually

pytestmark = pytest.mark.anyio

TABLES = ("rows", "threads", "runs", "served_threads", "events", "results")
EARLIER = datetime.now(UTC)
LATER = EARLIER + timedelta(seconds=1)


@pytest.fixture
async def service(tmp_path, postgres_url, temporal, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    program = Program(Project(msgspec.convert(config(), Config), tmp_path))
    async with cluster_service(program, postgres_url, Address(temporal.address)) as opened:
        yield opened


@pytest.fixture
def dump(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as conn:
        yield lambda table: conn.execute(f"TABLE stepgraph_{table}").fetchall()


async def accept(service, **body):
    body = RunCreate(assistant_id="steps", on_completion="keep", **body)
    return await admission.start_run(service, Caller(), None, body)


@pytest.mark.parametrize("next_write", ["checkpoint", "status", "event"])
async def test_a_replaced_attempt_writes_nothing(service, dump, gate, next_write):
    records, events = service.records, service.events
    thread = (await accept(service, input=gate.input)).thread_id
    run = await records.write(handovers.claim, thread, EARLIER)
    executor = Executor(records, events, service.graphs, None, service.limits, service.metrics)
    attempt = executor.attempt(run)
    async with events.feeding(run):
        executing = asyncio.create_task(attempt.execute())
        await asyncio.to_thread(gate.reached)
        await anext(events.listen(run, "client", None))  # its one event so far is stored
        await records.write(handovers.claim, thread, LATER)
        before = [dump(table) for table in TABLES]
        if next_write == "status":
            attempt.cancel()
        else:
            if next_write == "event":
                await events.publish(run, "client", "custom", b"1")
            gate.open()
        assert await executing is None
    assert [dump(table) for table in TABLES] == before
    assert "last" not in gate.calls()


async def test_a_turn_that_was_handed_out_earlier_cannot_take_the_run_back(service):
    run = await accept(service, input={})
    await service.records.write(handovers.claim, run.thread_id, LATER)
    with pytest.raises(handovers.Superseded):
        await service.records.write(handovers.claim, run.thread_id, EARLIER)
    assert (await service.records.read(RUNS.get, run.run_id)).attempt == 1


def test_a_stalled_transaction_loses_its_locks(postgres_url):
    def stall():
        with db.transaction() as tx:
            tx.query("SELECT pg_advisory_xact_lock(1)")
            eventually(lambda: db.query("SELECT pg_try_advisory_xact_lock(1)") == [(True,)], 20)

    db = PostgresDatabase(postgres_url, stall_seconds=1)
    with closing(db), pytest.raises(StorageError):
        stall()
