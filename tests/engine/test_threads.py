import threading
from typing import TypedDict

import pytest
from pydantic import BaseModel, ValidationError

from stepgraph import END, START, Command, Send, interrupt
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import (
    GraphDrained,
    InvalidUpdateError,
    ThreadConflictError,
    UnknownInterruptError,
    UnstorableError,
)
from stepgraph.managed import RemainingSteps
from stepgraph.runtime import RunControl
from tests.support.graphs import Count, fan, line, mark, thread

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "async", "exit"])


def asking(question):
    return lambda state: {"trail": [interrupt(question)]}


def counted(ran, label):
    return lambda state: ran.append(label) or {"trail": [label]}


@DURABILITIES
def test_a_finished_sibling_is_kept_and_does_not_run_again(via, saver, durability):
    ran = []
    graph = fan(ask=asking("?"), work=counted(ran, "work")).compile(saver)
    assert via.invoke(graph, {}, thread(), durability=durability)["trail"] == ["work"]
    saver.recent.clear()
    paused = graph.get_state(thread())
    assert (paused.values, paused.next) == ({"trail": ["work"]}, ("ask",))
    out = via.invoke(graph, Command(resume=None), thread(), durability=durability)
    assert (out, ran) == ({"trail": [None, "work"]}, ["work"])


def test_a_failure_is_recorded_and_only_that_node_runs_again(via):
    ran, outages = [], [OSError("down")]

    def flaky(state):
        if outages:
            raise outages.pop()

    graph = fan(flaky=flaky, work=counted(ran, "work")).compile(InMemorySaver())
    with pytest.raises(OSError, match="down"):
        via.invoke(graph, {}, thread())
    assert [task.error for task in graph.get_state(thread()).tasks] == ["OSError('down')", None]
    assert (via.invoke(graph, None, thread()), ran) == ({"trail": ["work"]}, ["work"])


def test_parallel_questions_need_their_ids(via):
    graph = fan(a=asking("a?"), b=asking("b?")).compile(InMemorySaver())
    first, second = via.invoke(graph, {}, thread())["__interrupt__"]
    with pytest.raises(UnknownInterruptError, match="multiple pending"):
        via.invoke(graph, Command(resume="which?"), thread())
    assert via.invoke(graph, Command(resume={second.id: 2}), thread())["__interrupt__"] == [first]
    with pytest.raises(UnknownInterruptError, match="answered already"):
        via.invoke(graph, Command(resume={second.id: 3}), thread())
    assert via.invoke(graph, Command(resume={first.id: 1}), thread()) == {"trail": [1, 2]}


def test_an_answer_is_used_for_one_turn_of_a_loop(via):
    builder = line(ask=asking("?"))
    builder.add_conditional_edges("ask", lambda state: END if len(state["trail"]) > 1 else "ask")
    graph = builder.compile(InMemorySaver())
    via.invoke(graph, {}, thread())
    assert "__interrupt__" in via.invoke(graph, Command(resume=1), thread())
    assert via.invoke(graph, Command(resume=2), thread()) == {"trail": [1, 2]}


class Verdict(BaseModel):
    approved: bool


def test_an_invalid_answer_leaves_the_question_open(via):
    graph = line(ask=lambda s: {"trail": [interrupt("?", response_schema=Verdict)]})
    graph = graph.compile(InMemorySaver())
    (question,) = via.invoke(graph, {}, thread())["__interrupt__"]
    assert question.response_schema["required"] == ["approved"]
    with pytest.raises(ValidationError):
        via.invoke(graph, Command(resume={"approved": "perhaps"}), thread())
    assert graph.get_state(thread()).interrupts == (question,)
    out = via.invoke(graph, Command(resume={"approved": True}), thread())
    assert out == {"trail": [Verdict(approved=True)]}


def test_a_router_at_the_entry_can_ask(via):
    builder = line(a=mark("a")).add_node("b", mark("b"))
    graph = builder.add_conditional_edges(START, lambda s: interrupt("to?")).compile(
        InMemorySaver()
    )
    via.invoke(graph, {"trail": ["in"]}, thread())
    assert via.invoke(graph, Command(resume="b"), thread()) == {"trail": ["in", "a", "b"]}


@DURABILITIES
def test_a_join_and_a_deferred_node_survive_a_pause(via, saver, durability):
    builder = line(a=mark("a"), ask=asking("?")).add_node("b", mark("b")).add_edge(START, "b")
    builder.add_node("join", mark("join")).add_edge(["ask", "b"], "join")
    graph = builder.add_node("last", mark("last"), defer=True).add_edge("b", "last").compile(saver)
    via.invoke(graph, {}, thread(), durability=durability)
    saver.recent.clear()
    out = via.invoke(graph, Command(resume="yes"), thread(), durability=durability)
    assert out == {"trail": ["a", "b", "yes", "join", "last"]}


def test_breakpoints_and_a_drain_stop_between_steps(via):
    control = RunControl()
    builder = line(a=mark("a"), b=mark("b"), c=lambda state: control.request_drain(), d=mark("d"))
    graph = builder.compile(InMemorySaver(), interrupt_after=["a"])
    assert via.invoke(graph, {}, thread()) == {"trail": ["a"]}
    assert via.invoke(graph, None, thread(), interrupt_before=["c"]) == {"trail": ["a", "b"]}
    with pytest.raises(GraphDrained):
        via.invoke(graph, None, thread(), control=control)
    assert via.invoke(graph, None, thread()) == {"trail": ["a", "b", "d"]}


def test_history_can_be_filtered_and_paged(saver):
    graph = line(a=mark("a"), b=mark("b")).compile(saver)
    for turn in range(3):
        graph.invoke({}, {**thread(), "metadata": {"turn": turn}})
    history = list(graph.get_state_history(thread()))
    assert [snapshot.metadata["step"] for snapshot in history] == list(range(10, -2, -1))
    assert list(graph.get_state_history(thread(), filter={"turn": 1})) == history[4:8]
    assert (
        list(graph.get_state_history(thread(), before=history[2].config, limit=3)) == history[3:6]
    )
    assert graph.get_state(history[5].config) == history[5]
    assert history[1].tasks[0].result == {"trail": ["b"]}


def test_a_replay_forks_and_leaves_the_old_branch(via, saver):
    ran = []
    graph = line(a=counted(ran, "a"), b=counted(ran, "b")).compile(saver)
    via.invoke(graph, {"trail": ["in"]}, thread())
    history = list(graph.get_state_history(thread()))
    assert via.invoke(graph, None, history[1].config) == {"trail": ["in", "a", "b"]}
    assert via.invoke(graph, None, history[-1].config) == {"trail": ["in", "a", "b"]}
    assert ran == ["a", "b", "b", "a", "b"]
    assert list(graph.get_state_history(thread()))[-4:] == history


def test_an_old_question_can_be_given_another_answer(via):
    graph = line(inner=line(a=mark("a"), ask=asking("?")).compile()).compile(InMemorySaver())
    via.invoke(graph, {}, thread())
    paused = graph.get_state(thread()).config
    via.invoke(graph, Command(resume="first"), thread())
    assert via.invoke(graph, Command(resume="second"), paused) == {"trail": ["a", "second"]}


def test_an_edit_keeps_the_open_question_and_the_finished_sibling(via):
    ran = []
    builder = line(a=mark("a"), ask=asking("?")).add_node("work", counted(ran, "work"))
    graph = builder.add_edge("a", "work").compile(InMemorySaver())
    (question,) = via.invoke(graph, {}, thread())["__interrupt__"]
    graph.update_state(thread(), {"trail": ["edit"]})
    out = via.invoke(graph, Command(resume={question.id: "yes"}), thread())
    assert (out, ran) == ({"trail": ["a", "edit", "yes", "work"]}, ["work"])


@pytest.mark.parametrize("deferred", [False, True])
def test_an_edit_keeps_a_join_or_a_deferred_node_that_is_due(via, deferred):
    builder = line(a=mark("a"), b=mark("b")).add_node("c", mark("c")).add_edge(START, "c")
    builder.add_node("last", mark("last"), defer=deferred)
    builder.add_edge("c" if deferred else ["b", "c"], "last")
    graph = builder.compile(InMemorySaver(), interrupt_before=["last"])
    via.invoke(graph, {}, thread())
    for label in ("x", "y"):
        graph.update_state(thread(), {"trail": [label]})
    assert via.invoke(graph, None, thread()) == {"trail": ["a", "c", "b", "x", "y", "last"]}


def test_an_edit_as_a_waiting_node_skips_it():
    graph = line(ask=asking("?"), after=mark("after")).compile(InMemorySaver())
    graph.invoke({}, thread())
    graph.update_state(thread(), {"trail": ["by hand"]}, as_node="ask")
    assert graph.invoke(None, thread()) == {"trail": ["by hand", "after"]}


def test_an_edit_keeps_a_send_unless_it_removes_its_argument():
    jobs = [{"job": 1}, {"job": 2}]
    plan = Command(update={"jobs": jobs}, goto=[Send("do", job) for job in jobs])
    builder = line(TypedDict("Jobs", {"jobs": list}), plan=lambda state: plan)
    done = []
    graph = builder.add_node("do", done.append).compile(InMemorySaver(), interrupt_before=["do"])
    graph.invoke({}, thread())
    graph.update_state(thread(), {"jobs": jobs[1:]})
    graph.invoke(None, thread())
    assert done == [{"job": 2}]


def test_a_bad_edit_stores_nothing():
    graph = line(Count, a=lambda state: None).compile(InMemorySaver())
    graph.invoke({"n": 1}, thread())
    before = graph.get_state(thread())
    with pytest.raises(InvalidUpdateError, match="unknown-key"):
        graph.bulk_update_state(thread(), [[({"n": 2}, "a")], [({"m": 3}, "a")]])
    assert graph.get_state(thread()) == before


def test_nothing_a_node_or_caller_does_later_changes_history(via):
    class Box(TypedDict):
        items: list

    def unreturned(state):
        state["items"].append("quietly")

    graph = line(Box, put=lambda state: {"items": ["put"]}, edit=unreturned).compile(
        InMemorySaver()
    )
    via.invoke(graph, {}, thread())["items"].clear()
    graph.get_state(thread()).values["items"].clear()
    seen = [snapshot.values.get("items") for snapshot in graph.get_state_history(thread())]
    assert seen == [["put", "quietly"], ["put"], None, None]


def test_a_client_in_state_is_named_and_the_thread_stays_whole(via):
    graph = line(a=mark("a"), bad=lambda s: {"trail": [threading.Lock()]}).compile(InMemorySaver())
    with pytest.raises(UnstorableError, match="context") as caught:
        via.invoke(graph, {}, thread())
    assert (caught.value.node, caught.value.key) == ("bad", "trail")
    assert graph.get_state(thread())[:2] == ({"trail": ["a"]}, ("bad",))


def test_the_stale_one_of_two_runs_fails(saver):
    graph = line(a=mark("a"), b=mark("b")).compile(saver)
    stale = graph.stream({"trail": ["stale"]}, thread())
    next(stale)
    fresh = graph.invoke({"trail": ["fresh"]}, thread())
    with pytest.raises(ThreadConflictError):
        list(stale)
    assert graph.get_state(thread()).values == fresh


def test_a_reader_in_mid_stream_sees_the_steps_so_far(saver):
    graph = line(a=mark("a"), b=mark("b")).compile(saver)
    seen = [graph.get_state(thread()).values["trail"] for _ in graph.stream({}, thread())]
    assert seen == [["a"], ["a", "b"]]


def test_a_key_that_the_graph_no_longer_has_is_not_lost():
    saver = InMemorySaver()
    old = line(Count, a=lambda state: {"n": 7}).compile(saver)
    old.invoke({}, thread())
    assert line(a=mark("a")).compile(saver).invoke({}, thread()) == {"trail": ["a"]}
    assert old.get_state(thread()).values == {"n": 7}


def test_a_waiting_node_that_the_graph_no_longer_has_is_named():
    saver = InMemorySaver()
    line(gone=asking("?")).compile(saver).invoke({}, thread())
    with pytest.raises(InvalidUpdateError, match="'gone'"):
        line(a=mark("a")).compile(saver).invoke(Command(resume=1), thread())


def test_a_router_sees_the_remaining_steps_during_an_edit():
    builder = line(TypedDict("Timed", {"n": int, "left": RemainingSteps}), a=lambda state: None)
    builder.add_node("b", lambda state: None)
    builder.add_conditional_edges("a", lambda s: "b" if s["n"] and s["left"] > 1 else END)
    graph = builder.compile(InMemorySaver())
    graph.invoke({"n": 0}, thread())
    assert graph.get_state(graph.update_state(thread(), {"n": 1})).next == ("b",)
