"""What an earlier release stored opens whole. The databases here are never written again."""

import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from stepgraph import Command
from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer
from stepgraph.checkpoint.sqlite import SqliteSaver
from stepgraph.store.sqlite import SqliteStore
from tests.formats import programs
from tests.support.graphs import thread


@pytest.fixture(params=["format-1.db"])
def path(request, tmp_path):
    programs.ran.clear()
    return str(shutil.copy(Path(__file__).with_name(request.param), tmp_path))


@pytest.fixture
def stored(path):
    with SqliteSaver.from_conn_string(path) as saver:
        yield saver


def test_values_come_back_exactly(stored):
    snapshot = programs.values(stored).get_state(thread("values"))
    grid = snapshot.values.pop("grid")
    assert (grid.dtype, grid.tolist()) == (np.float32, [[1, 0], [0, 1]])
    assert snapshot.values == {"parcel": programs.PARCEL, "others": programs.OTHERS}
    assert snapshot.metadata["label"] == "kept"


def test_a_conversation_opens_at_every_turn(stored):
    history = programs.chat(stored).get_state_history(thread("chat"))
    turns = [snapshot.values["messages"] for snapshot in history if not snapshot.next]
    assert turns == [programs.MESSAGES[:count] for count in (3, 2, 1)]


def test_a_long_forked_thread_has_its_history_and_goes_on(stored):
    graph = programs.counting(stored)
    fork, *history = graph.get_state_history(thread("long"))
    assert [snapshot.values.get("n") for snapshot in history] == [*range(100, -1, -1), None]
    assert (fork.values, fork.parent_config) == ({"n": 98}, history[50].config)
    assert graph.invoke(None, thread("long")) == {"n": 100}


def test_a_paused_thread_resumes_by_its_stored_question(stored):
    graph = programs.busy(stored)
    (question,) = graph.get_state(thread("busy")).interrupts
    out = graph.invoke(Command(resume={question.id: "two"}), thread("busy"))
    assert out == {"trail": ["in", "a", "one", "two", "sent", "join"], "news": ["early"]}
    assert programs.ran == []


def test_a_failed_thread_goes_on(stored):
    graph = programs.failing(stored, mended=True)
    assert "ZeroDivisionError" in graph.get_state(thread("failed")).tasks[1].error
    assert graph.invoke(None, thread("failed")) == {"trail": ["work", "flaky"]}


def test_a_workflow_keeps_its_tasks_and_its_previous(stored):
    out = programs.workflow(stored).invoke(Command(resume="yes"), thread("workflow"))
    assert (out, programs.ran) == (((None, 2, False), 10, "yes"), [])


def test_an_encrypted_thread_opens_with_its_key(path):
    with SqliteSaver.from_conn_string(path, serde=EncryptedSerializer(programs.KEY)) as saver:
        values = programs.chat(saver).get_state(thread("encrypted")).values
    assert values == {"messages": programs.MESSAGES}


def test_a_stores_items_are_found(path):
    with SqliteStore.from_conn_string(path) as store:
        (item,) = store.search(("users",))
    assert (item.key, item.value) == ("likes", {"price": Decimal("3.10"), "tags": ["tea"]})
