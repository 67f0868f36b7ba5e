"""Servers, Temporal and Postgres go away, and accepted runs do not."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from pydantic import SecretStr

from stepgraph.server.cluster.memory import as_json
from tests.server.helpers import HIDDEN, config, new_thread, refusal, sdk
from tests.support.cluster import Cluster
from tests.support.server import ServerProcess, eventually
from tests.support.temporal import TemporalServer

ALL = ["first", "hold", "last"]


@pytest.fixture
def cluster(tmp_path, postgres_url, temporal):
    with Cluster(tmp_path, config(), postgres_url, temporal.address) as empty:
        yield empty


def result(client, run):
    return client.runs.join(run["thread_id"], run["run_id"])


@pytest.mark.usefixtures("temporal")
def test_a_run_is_dispatched_though_its_server_died_before_telling_temporal(tmp_path, postgres_url):
    def statuses():
        return cluster.query("SELECT status FROM stepgraph_runs ORDER BY created_at")

    with (
        TemporalServer() as temporal,
        Cluster(tmp_path, config(), postgres_url, temporal.address) as cluster,
    ):
        server = cluster.server()
        with sdk(server) as client:
            client.runs.create(new_thread(client), "steps", input={})
            eventually(lambda: cluster.query("SELECT FROM stepgraph_handovers WHERE signalled"))
            temporal.kill()  # and it forgets that run's workflow
            client.runs.create(new_thread(client), "steps", input={})
        server.kill()
        temporal.start()
        cluster.worker()
        eventually(lambda: statuses()[1] == ("success",))
        cluster.query("UPDATE stepgraph_handovers SET check_at = now()")  # a minute passes
        eventually(lambda: statuses() == [("success",)] * 2)


def test_contexts_last_while_any_server_does(cluster):
    def create():
        return client.runs.create(new_thread(client), "personal", input={}, context=context)

    def count_answers():
        relayed.extend(notice.payload for notice in conn.notifies(timeout=0))
        return len({line.split()[0] for payload in relayed for line in payload.splitlines()})

    context, relayed, old = {"customer": HIDDEN}, [], cluster.server()
    with sdk(old) as client:
        assistant = client.assistants.create("personal", context=context)["assistant_id"]
        run = create()
    with psycopg.connect(cluster.db, autocommit=True) as conn:
        conn.execute("LISTEN stepgraph_answer")
        new = cluster.server()
        eventually(lambda: count_answers() == 2)
    assert HIDDEN not in "".join(relayed)
    old.kill()
    with sdk(new) as client, ThreadPoolExecutor(1) as pool:
        worker = cluster.worker()
        assert result(client, run)["seen"]["customer"] == HIDDEN
        assert client.runs.wait(None, assistant, input={})["seen"]["customer"] == HIDDEN

        worker.freeze()
        run = create()
        new.kill()
        worker.thaw()
        new.start()
        refused = pool.submit(refusal, client.runs.create, None, assistant, input={})
        assert "context came with its request" in result(client, run)["__error__"]["message"]
        assert refused.result()[0] == 409
        assert "Update the assistant" in refused.result()[1]


@pytest.mark.parametrize("value", [SecretStr("token"), object(), b"bytes", {1: 2}])
def test_a_context_that_would_reach_a_worker_changed_is_refused(value):
    with pytest.raises(TypeError, match="context function"):
        as_json({"key": value})


def test_a_run_and_its_listener_outlast_a_restart_of_postgres(cluster, postgres_server, gate):
    worker = cluster.starting_worker()
    with sdk(cluster.server()) as client:
        worker.ready()
        stream = client.runs.stream(new_thread(client), "steps", input=gate.input)
        next(stream)
        gate.reached()
        postgres_server.stop()
        gate.open()
        postgres_server.start()
        assert list(stream)[-1].data["log"] == ALL


def test_a_cluster_takes_over_from_a_lone_server_and_never_runs_beside_one(cluster, gate):
    lone = ServerProcess(cluster.folder / "lone", config(), cluster.db)
    with lone, sdk(lone) as client:
        run = client.runs.create(new_thread(client), "steps", input=gate.input, durability="sync")
        with pytest.raises(AssertionError, match="has no --temporal"):
            cluster.worker()
    gate.open()
    cluster.worker()
    eventually(lambda: cluster.query("SELECT status FROM stepgraph_runs") == [("success",)])
    assert cluster.query("SELECT run_id, attempt FROM stepgraph_runs") == [(run["run_id"], 2)]
    with pytest.raises(AssertionError, match="in use"):
        lone.start()
