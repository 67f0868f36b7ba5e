"""`unknown-key` passes the keys that a node hands along whole, and still names the rest."""

from typing import TypedDict

import pytest

from stepgraph import START, Command, RetryPolicy, Send, StateGraph
from stepgraph.errors import RuleError


class Outer(TypedDict):
    shared: int


class Inner(Outer):
    scratch: int


def single(node, schema=Outer, **schemas):
    return StateGraph(schema, **schemas).add_node("work", node).add_edge(START, "work").compile()


CHILD = single(lambda state: {"shared": 2, "scratch": 3}, Inner)
APART = single(lambda state: {"scratch": 3}, Inner, output_schema=TypedDict("O", {"scratch": int}))


def changed(state, **values):
    state.update(values)
    return state


def misspells(state):
    state["shraed"] = 2
    return state


def item_of(number):
    return {"item": number}


def sent_to(node, **options):
    builder = StateGraph(Outer).add_node("work", node, **options).add_node("twin", node)
    return builder.add_conditional_edges(START, lambda _: Send("work", item_of(2))).compile()


def handing_up(update):
    def leave(state):
        return Command(graph=Command.PARENT, update=update(state))

    builder = StateGraph(Inner).add_sequence([("note", lambda _: {"scratch": 3}), leave])
    return single(builder.add_edge(START, "note").compile())


@pytest.mark.parametrize(
    "graph",
    [
        single(lambda state: CHILD.invoke(state)),
        single(lambda state: Command(update={**CHILD.invoke(state), "shared": 2})),
        sent_to(lambda state: {**state, "shared": state["item"]}),
        sent_to(lambda state: changed(state, shared=2)),
        handing_up(lambda state: {**state, "shared": 2}),
    ],
)
def test_a_relayed_key_is_dropped(graph):
    assert graph.invoke({"shared": 1}) == {"shared": 2}


@pytest.mark.parametrize(
    "graph",
    [
        single(lambda state: {"scratch": CHILD.invoke(state)["scratch"]}),
        single(lambda state: {**CHILD.invoke(state), "scratch": 4}),
        single(lambda state: APART.invoke(state)),
        single(lambda state: changed(CHILD.invoke(state), shraed=2)),
        sent_to(lambda state: {**state, "item": 5}),
        sent_to(lambda state: changed(state, item=5)),
        sent_to(misspells),
        sent_to(lambda state: {**misspells(state)}),
        handing_up(lambda state: {"scratch": state["scratch"]}),
        handing_up(lambda state: {**state, "scratch": 4}),
    ],
)
def test_a_key_that_the_node_chose_is_named(graph):
    with pytest.raises(RuleError, match="unknown-key"):
        graph.invoke({"shared": 1})


def test_a_key_added_by_a_failed_attempt_is_named():
    outages = [ConnectionError()]

    def flaky(state):
        if outages:
            misspells(state)
            raise outages.pop()
        return state

    with pytest.raises(RuleError, match="shraed"):
        sent_to(flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False)).invoke({})
