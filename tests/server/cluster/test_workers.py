"""Workers that are killed, frozen, blocked and told to stop."""

import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.server.helpers import config, new_thread, sdk
from tests.support.cluster import Cluster
from tests.support.postgres import _free_port
from tests.support.server import eventually

ALL = ["first", "hold", "last"]
TAKEOVER_SECONDS = 3
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres_server, temporal):
    settings = config(dependencies=[str(HERE.parents[2])])
    settings["graphs"]["hogging"] = f"{HERE}/graphs.py:hogging"
    folder, db = tmp_path_factory.mktemp("workers"), postgres_server.create_database()
    with Cluster(folder, settings, db, temporal.address) as made:
        yield made


@pytest.fixture(scope="module")
def client(cluster):
    with sdk(cluster.server()) as opened:
        yield opened


@pytest.fixture
def hire(cluster, monkeypatch):
    """Starts a worker that lasts no longer than the test."""

    def start(**limits):
        monkeypatch.setitem(cluster.config, "limits", limits)
        worker = cluster.starting_worker()
        stack.callback(worker.kill)
        return worker.ready()

    with ExitStack() as stack:
        yield start


def attempts(cluster, run):
    return cluster.query("SELECT attempt FROM stepgraph_runs WHERE run_id = %s", run)[0][0]


def test_a_killed_workers_runs_resume_from_their_checkpoints(client, hire, gate):
    doomed, thread = hire(), new_thread(client)
    # A factory makes this graph from a config that is never stored, on each worker in turn.
    made = {"config": {"configurable": {"nodes": ALL}}, "stream_mode": "updates"}
    run = client.runs.create(thread, "made", input=gate.input | {"log": ["a"]}, **made)["run_id"]
    queued = client.runs.create(thread, "steps", input={"log": ["b"]})["run_id"]
    personal = client.runs.create(None, "personal", input=gate.input, context={"customer": "c-7"})
    cancelled = client.runs.create(new_thread(client), "steps", input=gate.input)
    stream = client.runs.join_stream(thread, run)
    heard = [next(stream), next(stream)]
    gate.reached(3)
    doomed.kill()
    client.runs.cancel(cancelled["thread_id"], cancelled["run_id"])
    gate.open()
    hire()
    heard += stream
    assert [part.data.get("attempt") or next(iter(part.data)) for part in heard] == [
        1, "first", 2, "hold", "last",
    ]  # fmt: skip
    assert client.runs.join(thread, queued)["log"] == ["a", *ALL, "b", *ALL]
    assert client.runs.join(personal["thread_id"], personal["run_id"])["seen"]["customer"] == "c-7"
    assert client.runs.join(cancelled["thread_id"], cancelled["run_id"])["log"] == ["first"]
    assert gate.calls().count("first") == 3  # a stored step is not run again


def test_a_frozen_worker_that_wakes_changes_nothing(cluster, client, hire, gate):
    def records():
        history = client.threads.get_history(thread, limit=100)
        return history, client.runs.list(thread), list(client.runs.join_stream(thread, run))

    frozen, thread = hire(), new_thread(client)
    run = client.runs.create(thread, "steps", input=gate.input)["run_id"]
    gate.reached()
    frozen.freeze()
    gate.open()
    hire()
    assert client.runs.wait(thread, "steps", input={})["log"] == ALL * 2
    before = records()
    frozen.thaw()
    frozen.terminate()  # it finishes what it holds before it exits
    assert frozen.process.wait(60) == 0
    assert records() == before
    assert attempts(cluster, run) == 2


def test_slow_runs_stay_with_a_draining_worker_and_new_ones_go_elsewhere(
    cluster, client, hire, gate
):
    leaving, thread = hire(drain_seconds=120), new_thread(client)
    run = client.runs.create(thread, "steps", input=gate.input)["run_id"]
    queued = client.runs.create(thread, "steps", input={})["run_id"]
    gate.reached()
    leaving.terminate()
    eventually(lambda: "Draining" in leaving.log)
    successor = hire()
    failure = client.runs.wait(None, "steps", input={"fail": True}, raise_error=False)["__error__"]
    assert failure["error_id"] in successor.log
    time.sleep(TAKEOVER_SECONDS + 1)
    gate.open()
    assert leaving.process.wait(60) == 0
    assert client.runs.join(thread, queued)["log"] == ALL * 2
    assert attempts(cluster, run) == 1
    assert "Traceback" not in leaving.log


def test_a_run_that_outlasts_the_drain_goes_to_another_worker(client, hire, gate):
    leaving, thread = hire(drain_seconds=0.1), new_thread(client)
    run = client.runs.create(thread, "steps", input=gate.input)["run_id"]
    gate.reached()
    leaving.terminate()
    assert leaving.process.wait(60) == 0
    gate.open()
    hire()
    assert client.runs.join(thread, run)["log"] == ALL
    assert gate.calls() == ["first", "hold", "hold", "last"]


def test_a_node_that_blocks_the_loop_is_not_taken_for_a_dead_worker(cluster, client, hire, gate):
    hire()
    run = client.runs.create(new_thread(client), "hogging", input=gate.input)
    gate.reached()
    time.sleep(TAKEOVER_SECONDS + 2)
    gate.open()
    assert client.runs.join(run["thread_id"], run["run_id"])["log"] == ["hold"]
    assert attempts(cluster, run["run_id"]) == 1


def test_a_worker_whose_loop_is_blocked_hands_new_runs_on(client, hire, gate):
    hire()
    hog = client.runs.create(new_thread(client), "hogging", input=gate.input)
    gate.reached()
    run = client.runs.create(new_thread(client), "steps", input={})
    hire()
    eventually(lambda: client.runs.get(run["thread_id"], run["run_id"])["status"] == "success", 30)
    gate.open()
    assert client.runs.join(hog["thread_id"], hog["run_id"])["log"] == ["hold"]


def test_a_worker_keeps_a_run_that_was_accepted_with_a_shorter_takeover(
    cluster, client, hire, gate
):
    hire(takeover_seconds=60)
    run = client.runs.create(new_thread(client), "steps", input=gate.input)
    gate.reached()
    time.sleep(TAKEOVER_SECONDS + 2)
    gate.open()
    assert client.runs.join(run["thread_id"], run["run_id"])["log"] == ALL
    assert attempts(cluster, run["run_id"]) == 1


def test_a_worker_that_lacks_an_encrypted_graph_can_say_so(cluster, client, hire, monkeypatch):
    monkeypatch.delitem(cluster.config["graphs"], "locked")
    hire()
    failure = client.runs.wait(None, "locked", input={}, raise_error=False)["__error__"]
    assert "no longer served" in failure["message"]
    [heard] = client.runs.stream(new_thread(client), "locked", input={})
    assert heard.event == "error"
    assert "no longer served" in heard.data["message"]


def test_a_worker_counts_its_runs(cluster, client):
    def metrics():
        return httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text

    port = _free_port()
    with ExitStack() as stack:
        stack.callback(cluster.worker("--metrics-port", str(port)).kill)
        client.runs.wait(None, "steps", input={})
        eventually(lambda: 'stepgraph_runs_total{graph="steps",status="success"}' in metrics())
