from datetime import timedelta

import pytest

from stepgraph import Command, interrupt
from stepgraph.errors import StorageError
from tests.support.graphs import line, mark, thread


def chat(saver):
    return line(inner=line(think=mark("think")).compile(), reply=mark("reply")).compile(saver)


def asks_inside(saver):
    inner = line(a=mark("a"), ask=lambda state: {"trail": [interrupt("?")]}).compile()
    return line(first=mark("first"), inner=inner).compile(saver)


def test_what_a_prune_keeps_reads_as_before(saver):
    graph = chat(saver)
    for turn in range(4):
        graph.invoke({"trail": [turn]}, thread())
    history = list(graph.get_state_history(thread(), limit=3))
    inner = graph.get_state(history[2].tasks[0].state)
    assert saver.prune(keep_last=3) == 13
    kept = list(graph.get_state_history(thread()))
    assert kept == [*history[:2], history[2]._replace(parent_config=None)]
    assert graph.get_state(history[2].tasks[0].state) == inner
    assert len(saver.namespaces("main")) == 2


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_prune_keeps_a_question_that_is_open_in_a_subgraph(saver, durability):
    graph = asks_inside(saver)
    graph.invoke({}, thread(), durability=durability)
    graph.invoke(Command(resume="one"), thread(), durability=durability)
    graph.invoke({}, thread(), durability=durability)
    graph.update_state(thread(), {"trail": ["edit"]})
    assert saver.prune(["main"]) > 0
    out = graph.invoke(Command(resume="two"), thread())
    assert out == {"trail": ["first", "a", "one", "first", "edit", "a", "two"]}


def test_pruning_by_age_spares_what_is_recent_or_waiting(saver):
    chat(saver).invoke({"trail": ["hello"]}, thread("idle"))
    asks_inside(saver).invoke({}, thread("waiting"))
    assert saver.prune(older_than=timedelta(hours=1)) == 0
    assert saver.prune(older_than=timedelta(hours=1), strategy="delete") == 0
    assert saver.prune(older_than=timedelta(0), strategy="delete") == 1
    assert [stored.thread_id for stored in saver.threads()] == ["waiting"]


def test_a_prune_must_say_what_to_drop(saver):
    with pytest.raises(ValueError, match="Say what"):
        saver.prune()
    with pytest.raises(TypeError, match="list"):
        saver.prune("main")


def test_a_copy_goes_on_apart_from_its_source(saver):
    graph = asks_inside(saver)
    graph.invoke({}, thread())
    saver.copy_thread("main", "copy")
    assert graph.invoke(Command(resume="yes"), thread("copy")) == {"trail": ["first", "a", "yes"]}
    assert [question.value for question in next(saver.history("main")).questions] == ["?"]
    with pytest.raises(StorageError, match="exists"):
        saver.copy_thread("main", "copy")


def test_rollback_and_delete_leave_nothing_behind(saver):
    graph = chat(saver)
    first = graph.invoke({"trail": [1]}, thread())
    head, namespaces = saver.head("main"), saver.namespaces("main")
    graph.invoke({"trail": [2]}, thread())
    saver.rollback("main", head)
    assert (graph.get_state(thread()).values, saver.namespaces("main")) == (first, namespaces)
    saver.delete_thread("main")
    assert (graph.get_state(thread()).values, saver.namespaces("main")) == ({}, [])
    assert graph.invoke({"trail": [1]}, thread()) == first
