"""When steps reach the database, and what a run does if they cannot."""

import asyncio
import operator
import sqlite3
import threading
import time
from contextlib import closing
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Annotated, TypedDict

import pytest

from stepgraph._db import connect
from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.log import flusher, ids
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.checkpoint.sqlite import SqliteSaver
from stepgraph.errors import CorruptDataError, StorageError
from stepgraph.func import entrypoint, task
from stepgraph.graph import START, StateGraph

THREAD = {"configurable": {"thread_id": "t"}}
PATIENCE = 30


class State(TypedDict):
    log: Annotated[list, operator.add]


def chain(saver, *actions):
    nodes = [(f"n{place}", action) for place, action in enumerate(actions)]
    return StateGraph(State).add_sequence(nodes).add_edge(START, "n0").compile(checkpointer=saver)


def says(text):
    return lambda _: {"log": [text]}


@pytest.mark.parametrize("waits", ["blocking", "spinning"])
def test_a_step_is_committed_while_the_next_node_is_busy(location, waits):
    with open_saver(location) as saver, open_saver(location) as onlooker:

        def busy(_):
            deadline = time.monotonic() + PATIENCE
            while watched.get_state(THREAD).next != ("n1",):
                assert time.monotonic() < deadline
                time.sleep(0.01) if waits == "blocking" else [None for _ in range(200_000)]

        watched = chain(onlooker, says("a"), busy)
        assert chain(saver, says("a"), busy).invoke({"log": []}, THREAD) == {"log": ["a"]}


def test_a_run_commits_for_itself_within_50_ms_if_the_flusher_is_starved(monkeypatch):
    saver, now, behind = InMemorySaver(), [ids.now()], []
    monkeypatch.setattr(ids, "now", lambda: now[0])
    monkeypatch.setattr(flusher.FLUSHER, "soon", lambda session: None)
    start = now[0]

    def takes_5_ms(_):
        behind.append((now[0] - max(saver.head("t"), start)) / ids.TICKS_A_SECOND)
        now[0] += ids.TICKS_A_SECOND // 200

    chain(saver, *[takes_5_ms] * 40).invoke({"log": []}, THREAD)
    assert 0.02 < max(behind) <= 0.05


def test_the_flusher_wakes_within_50_ms_of_a_step(monkeypatch):
    saver, naps, committed = InMemorySaver(), [], threading.Event()
    append = saver.append
    monkeypatch.setattr(saver, "append", lambda *args: (append(*args), committed.set()))
    monkeypatch.setattr(flusher, "time", SimpleNamespace(monotonic=lambda: 0, sleep=naps.append))
    monkeypatch.setattr(flusher, "FLUSHER", type(flusher.FLUSHER)())
    graph = chain(saver, lambda _: {"log": [committed.wait(PATIENCE)]})
    assert graph.invoke({"log": []}, THREAD) == {"log": [True]}
    assert 0 < naps[0] < 0.05


async def test_a_cancelled_run_has_stored_its_steps_by_the_time_that_it_ends():
    committing, go_on = threading.Event(), threading.Event()

    class Held(InMemorySaver):
        blocks = True

        def append(self, *args):
            committing.set()
            assert go_on.wait(PATIENCE)
            super().append(*args)

    graph = chain(Held(), says("a"))
    run = asyncio.create_task(graph.ainvoke({"log": []}, THREAD, durability="exit"))
    await asyncio.to_thread(committing.wait, PATIENCE)
    run.cancel()
    for _ in range(10):
        await asyncio.sleep(0)
    assert not run.done()
    go_on.set()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert graph.get_state(THREAD).values == {"log": ["a"]}


async def test_a_sync_node_that_outlives_its_cancelled_run_stores_nothing():
    saver, outcomes = InMemorySaver(), SimpleQueue()
    started, go_on = threading.Event(), threading.Event()

    def straggler(_):
        started.set()
        go_on.wait(PATIENCE)
        outcomes.put(task(len)("late").exception())

    run = asyncio.create_task(chain(saver, straggler).ainvoke({"log": []}, THREAD))
    await asyncio.to_thread(started.wait, PATIENCE)
    run.cancel()
    await asyncio.wait([run])
    head = saver.head("t")
    go_on.set()
    assert "has ended" in str(await asyncio.to_thread(outcomes.get, timeout=PATIENCE))
    assert saver.head("t") == head


class FailsOnce(InMemorySaver):
    blocks = True

    def __init__(self):
        super().__init__()
        self.armed, self.failed = False, threading.Event()

    def append(self, *args):
        if self.armed and not self.failed.is_set():
            self.failed.set()
            raise StorageError("The database went away.")
        super().append(*args)


@pytest.mark.parametrize("more_steps", [0, 2])
def test_a_failed_background_commit_fails_the_run(more_steps):
    saver = FailsOnce()

    def outlasts_the_commit(_):
        assert saver.failed.wait(PATIENCE)
        return {"log": ["b"]}

    def arms(_):
        saver.armed = True
        return {"log": ["a"]}

    graph = chain(saver, arms, outlasts_the_commit, *[says("c")] * more_steps)
    with pytest.raises(StorageError, match="went away"):
        graph.invoke({"log": []}, THREAD)
    assert graph.get_state(THREAD).values.get("log", []) == []
    assert graph.invoke({"log": []}, THREAD) == {"log": ["a", "b", *"c" * more_steps]}


def test_a_result_is_not_used_while_another_thread_is_still_committing_it():
    class Slow(InMemorySaver):
        def append(self, *args):
            time.sleep(0.002)
            super().append(*args)

    saver = Slow()

    def is_stored(text):
        return any(text.encode() in row.data for row in saver.read_on("t", "", 0, 10_000))

    @task
    def make(number):
        return f"<{number}>"

    @task
    def lane(first):
        return all(is_stored(make(first + n).result()) for n in range(10))

    @entrypoint(checkpointer=saver)
    def flow(lanes):
        return [future.result() for future in [lane(100 * n) for n in range(lanes)]]

    assert flow.invoke(8, THREAD, durability="sync") == [True] * 8


def set_disk(saver, *, full):
    if isinstance(saver, SqliteSaver):
        saver._db.query(f"PRAGMA max_page_count = {30 if full else 1_000_000}")
    elif full:
        saver._db.query(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN IF length(NEW.data) > 99999 THEN RAISE disk_full; END IF; RETURN NEW; END'"
        )
        saver._db.query(
            "CREATE TRIGGER no_room AFTER INSERT ON stepgraph_rows"
            " FOR EACH ROW EXECUTE FUNCTION no_room()"
        )
    else:
        saver._db.query("DROP TRIGGER no_room ON stepgraph_rows")


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_full_disk_fails_the_run_and_damages_nothing(location, durability):
    large = "x" * 500_000
    with open_saver(location) as saver:
        chain(saver, says("a"), says("b")).invoke({"log": []}, THREAD)
        graph = chain(saver, says("c"), says(large))
        before = list(graph.get_state_history(THREAD))
        set_disk(saver, full=True)
        with pytest.raises(StorageError, match="Free some space"):
            graph.invoke({"log": []}, THREAD, durability=durability)
        assert list(graph.get_state_history(THREAD))[-len(before) :] == before
        set_disk(saver, full=False)
        result = graph.invoke(None if graph.get_state(THREAD).next else {"log": []}, THREAD)
        assert result == {"log": ["a", "b", "c", large]}


def test_a_record_cut_short_in_mid_thread_is_named_by_every_reader(location):
    with open_saver(location) as saver:
        chain(saver, says("a"), says("b")).invoke({"log": []}, THREAD)
        middle = saver.read_on("t", "", 0, 9)[2].position
    with closing(connect(location)) as db, open_saver(location) as saver:
        db.query(f"UPDATE stepgraph_rows SET data = substr(data, 1, 9) WHERE position = {middle}")
        rows, graph = saver.read_on("t", "", 0, 9), chain(saver, says("a"), says("b"))
        for use in (
            lambda: graph.get_state(THREAD),
            lambda: list(graph.get_state_history(THREAD)),
            lambda: graph.invoke({"log": []}, THREAD),
            lambda: graph.update_state(THREAD, {"log": []}),
        ):
            with pytest.raises(CorruptDataError, match="cut short"):
                use()
        assert saver.read_on("t", "", 0, 9) == rows


@pytest.mark.parametrize("owner", ["nobody", "LangGraph"])
def test_a_database_that_is_not_ours_is_left_alone(tmp_path, owner):
    path, ran = tmp_path / "other.db", []
    if owner == "nobody":
        path.write_text("These are somebody's notes.\n" * 100)
    else:
        with closing(sqlite3.connect(path)) as db:
            db.executescript("CREATE TABLE checkpoints (a); CREATE TABLE writes (a);")
    before = path.read_bytes()
    expected = "LangGraph" if owner == "LangGraph" else "not a"
    with pytest.raises(StorageError, match=expected), SqliteSaver.from_conn_string(path) as saver:
        chain(saver, ran.append).invoke({"log": []}, THREAD)
    assert (path.read_bytes(), ran) == (before, [])
