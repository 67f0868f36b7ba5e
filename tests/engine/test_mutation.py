"""Changes in place, by nodes, reducers and callers, take effect once or not at all."""

import operator
from collections import deque
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from pydantic import BaseModel

from stepgraph import END, START, Command, RetryPolicy, Send, StateGraph, interrupt
from stepgraph.checkpoint.memory import InMemorySaver
from tests.support.graphs import Trail, fan, line, thread

DURABILITIES = pytest.mark.parametrize("durability", ["sync", "async", "exit"])
QUICKLY = RetryPolicy(initial_interval=0.001, jitter=False)


@dataclass
class Ledger:
    entries: list


def merge_lists(held, write):
    for name, items in write.items():
        if name in held:
            held[name].extend(items)
        else:
            held[name] = items
    return held


def merge_ledgers(held, write):
    held.entries.extend(write.entries)
    return held


@pytest.fixture(
    params=[
        (Annotated[dict, merge_lists], lambda *items: {"key": list(items)}),
        (Annotated[Ledger, merge_ledgers], lambda *items: Ledger(list(items))),
        (Annotated[deque, operator.iadd], lambda *items: deque(items)),
    ],
    ids=["nested", "object", "deque"],
)
def box(request):
    """A state whose reducer works in place, and a function that makes its updates."""
    annotation, make = request.param
    return TypedDict("Box", {"box": annotation}), lambda *items: {"box": make(*items)}


def test_a_reducer_applies_once_before_a_siblings_router(via, box):
    schema, of = box
    builder = fan(schema, a=lambda state: of("a"), b=lambda state: of("b"))
    builder.add_conditional_edges("a", lambda state: END)
    assert via.invoke(builder.compile(), of("in")) == of("in", "a", "b")


def test_a_reducer_applies_once_when_its_router_is_retried(via, box):
    (schema, of), outages = box, [ConnectionError()]

    def route(state):
        if outages:
            raise outages.pop()
        return END

    builder = StateGraph(schema).add_node("a", lambda state: of("a"), retry_policy=QUICKLY)
    builder.add_edge(START, "a").add_conditional_edges("a", route)
    assert via.invoke(builder.compile(), of("in")) == of("in", "a")


def test_a_reducer_applies_once_across_a_pause(via, box):
    schema, of = box
    builder = fan(schema, a=lambda state: of("a"), ask=lambda state: of(interrupt("?")))
    graph = builder.add_conditional_edges("a", lambda state: END).compile(InMemorySaver())
    via.invoke(graph, of("in"), thread())
    assert via.invoke(graph, Command(resume="b"), thread()) == of("in", "a", "b")


def test_a_reducer_applies_once_through_a_subgraph(via, box):
    schema, of = box
    inner = line(schema, a=lambda state: of("a"), b=lambda state: of("b")).compile()
    assert via.invoke(line(schema, inner=inner).compile(), of("in")) == of("in", "a", "b")


@pytest.mark.parametrize("value", [("a",), frozenset("a")])
def test_a_frozen_container_is_added_when_written_and_not_when_handed_back(via, value):
    reduced = []

    def add(held, write):
        reduced.append(write)
        return write

    class Frozen(TypedDict):
        items: Annotated[type(value), add]

    def write(state):
        return {"items": value}

    via.invoke(line(Frozen, a=write, b=write, back=lambda state: {**state}).compile(), {})
    assert reduced == [value, value]


class Plain(TypedDict):
    items: list


def scribble(state):
    state["items"].append("unreturned")


@DURABILITIES
def test_what_a_node_changed_before_its_question_is_not_done_twice(via, durability):
    def converse(state):
        for question in ("one?", "two?"):
            state["items"].append(question)
            state["items"].append(interrupt(question))
        return state

    graph = line(Plain, scribble=scribble, converse=converse).compile(InMemorySaver())
    paused = via.invoke(graph, {"items": []}, thread(), durability=durability)
    assert paused["items"] == graph.get_state(thread()).values["items"] == ["unreturned"]
    via.invoke(graph, Command(resume=1), thread(), durability=durability)
    out = via.invoke(graph, Command(resume=2), thread(), durability=durability)
    assert out == {"items": ["unreturned", "one?", 1, "two?", 2]}


def test_what_a_node_changed_before_it_failed_is_not_done_twice(via):
    outages = [OSError("away")]

    def call(state):
        state["items"].append("asked")
        if outages:
            raise outages.pop()
        return state

    graph = line(Plain, call=call).compile(InMemorySaver())
    with pytest.raises(OSError, match="away"):
        via.invoke(graph, {"items": []}, thread())
    assert via.invoke(graph, None, thread()) == {"items": ["asked"]}


def test_a_finished_siblings_change_survives_a_pause(via):
    graph = fan(Plain, scribble=scribble, ask=lambda state: interrupt("?")).compile(InMemorySaver())
    via.invoke(graph, {"items": []}, thread())
    assert via.invoke(graph, Command(resume=None), thread()) == {"items": ["unreturned"]}


def test_a_retry_is_given_the_answer_as_it_came(via):
    outages = [ConnectionError()]

    def ask(state):
        (answer := interrupt("?")).append("seen")
        if outages:
            raise outages.pop()
        return {"trail": answer}

    builder = StateGraph(Trail).add_node(ask, retry_policy=QUICKLY).add_edge(START, "ask")
    graph = builder.compile(InMemorySaver())
    via.invoke(graph, {}, thread())
    assert via.invoke(graph, Command(resume=[]), thread()) == {"trail": ["seen"]}


class TrailModel(BaseModel):
    trail: Annotated[list, operator.add]


@pytest.mark.parametrize("schema", [Trail, TrailModel])
def test_a_state_that_was_sent_can_be_handed_back_after_a_pause(via, schema):
    builder = StateGraph(schema).add_node("ask", lambda state: interrupt("?") and state)
    builder.add_conditional_edges(START, lambda state: [Send("ask", state)])
    graph = builder.compile(InMemorySaver())
    via.invoke(graph, {"trail": ["in"]}, thread())
    assert via.invoke(graph, Command(resume=True), thread()) == {"trail": ["in"]}


@pytest.mark.parametrize("mode", ["values", "updates"])
def test_editing_the_last_event_does_not_change_the_thread(mode):
    graph = line(Plain, put=lambda state: {"items": ["put"]}).compile(InMemorySaver())
    for event in graph.stream({}, thread(), stream_mode=mode):
        event.get("put", event).get("items", []).clear()
    assert graph.get_state(thread()).values == {"items": ["put"]}
