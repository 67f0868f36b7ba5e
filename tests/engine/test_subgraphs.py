import asyncio
import operator
import threading
import time
from dataclasses import dataclass
from itertools import count
from typing import Annotated, TypedDict

import pytest
from pydantic import BaseModel

from stepgraph import (
    START,
    Command,
    MessagesState,
    Overwrite,
    RetryPolicy,
    Send,
    StateGraph,
    interrupt,
)
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import RuleError
from tests.support.graphs import Trail, fan, line, mark, thread


class Shared(Trail):
    total: Annotated[int, operator.add]
    topic: str
    left: str
    right: str


def test_parallel_subgraphs_hand_over_only_what_each_wrote(via):
    def side(name):
        return line(Shared, a=lambda state: {name: "done", "total": 1, "trail": [name]}).compile()

    graph = fan(Shared, left=side("left"), right=side("right")).compile()
    out = via.invoke(graph, {"topic": "t", "total": 10, "trail": ["in"]})
    assert out == {
        "topic": "t", "total": 12, "trail": ["in", "left", "right"], "left": "done", "right": "done"
    }  # fmt: skip


def append_in_place(state):
    state["trail"].append("in place")
    return state


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ({"a": lambda state: state, "b": mark("b")}, ["in", "b"]),
        ({"a": mark("a"), "edit": append_in_place, "b": mark("b")}, ["in", "a", "in place", "b"]),
        ({"a": lambda state: {"trail": Overwrite(["new"])}, "b": mark("b")}, ["new", "b"]),
        ({"deeper": line(a=mark("a"), b=mark("b")).compile(), "c": mark("c")}, ["in", *"abc"]),
    ],
)
def test_each_kind_of_write_reaches_the_parent_once(via, nodes, expected):
    graph = line(inner=line(**nodes).compile()).compile()
    assert via.invoke(graph, {"trail": ["in"]}) == {"trail": expected}


def test_a_list_that_the_subgraph_only_extended_is_not_repeated(via):
    class Plain(TypedDict):
        trail: list

    inner = line(Plain, extend=lambda state: {"trail": [*state["trail"], "more"]}).compile()
    assert via.invoke(line(inner=inner).compile(), {"trail": ["in"]}) == {"trail": ["in", "more"]}


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_writes_made_before_a_pause_are_still_handed_over(via, saver, durability):
    inner = line(a=mark("a"), ask=lambda state: {"trail": [interrupt("?")]}, b=mark("b")).compile()
    graph = line(inner=inner).compile(saver)
    via.invoke(graph, {"trail": ["in"]}, thread(), durability=durability)
    saver.recent.clear()
    out = via.invoke(graph, Command(resume="yes"), thread(), durability=durability)
    assert out == {"trail": ["in", "a", "yes", "b"]}


def test_sends_to_one_subgraph_pause_and_resume_apart(via):
    inner = line(ask=lambda state: {"trail": [interrupt(state["trail"][0])]}).compile()
    builder = StateGraph(Trail).add_node("inner", inner)
    builder.add_conditional_edges(START, lambda s: [Send("inner", {"trail": [n]}) for n in "xy"])
    graph = builder.compile(InMemorySaver())
    asked = via.invoke(graph, {}, thread())["__interrupt__"]
    answers = {question.id: question.value.upper() for question in asked}
    assert via.invoke(graph, Command(resume=answers), thread()) == {"trail": ["X", "Y"]}


@pytest.mark.parametrize(("mode", "sizes"), [(None, [1, 1]), (False, [1, 1]), (True, [1, 2])])
def test_only_a_stateful_subgraph_remembers_earlier_calls(via, mode, sizes):
    inner = line(a=mark("a")).compile(checkpointer=mode)
    graph = line(call=lambda s: {"trail": [len(inner.invoke({})["trail"])]}).compile(
        InMemorySaver()
    )
    via.invoke(graph, {}, thread())
    assert via.invoke(graph, {}, thread()) == {"trail": sizes}


def test_a_subgraph_that_stores_nothing_can_still_ask_twice(via):
    inner = line(ask=lambda s: {"trail": [interrupt(1), interrupt(2)]}).compile(checkpointer=False)
    graph = line(inner=inner).compile(InMemorySaver())
    via.invoke(graph, {}, thread())
    via.invoke(graph, Command(resume="a"), thread())
    assert via.invoke(graph, Command(resume="b"), thread()) == {"trail": ["a", "b"]}


def test_a_paused_subgraph_can_be_read_and_edited(via):
    def ask(state):
        return {"trail": [interrupt("?"), len(state["trail"])]}

    graph = line(inner=line(a=mark("a"), ask=ask).compile()).compile(InMemorySaver())
    via.invoke(graph, {}, thread())
    inner = graph.get_state(thread(), subgraphs=True).tasks[0].state
    assert (inner.values, inner.next) == ({"trail": ["a"]}, ("ask",))
    graph.update_state(inner.config, {"trail": ["edit"]})
    out = via.invoke(graph, Command(resume="yes"), thread())
    assert out == {"trail": ["a", "edit", "yes", 2]}


def test_catching_a_subgraphs_question_is_named(via):
    inner = line(ask=lambda state: interrupt("?")).compile()

    def careless(state):
        try:
            return inner.invoke(state)
        except Exception:
            return None

    with pytest.raises(RuleError, match="swallowed-interrupt"):
        via.invoke(line(careless=careless).compile(InMemorySaver()), {}, thread())


def test_parallel_nodes_can_all_address_the_parent(via):
    def up(label):
        return lambda state: Command(graph=Command.PARENT, update={"trail": [label]})

    graph = line(inner=fan(a=up("a"), b=up("b")).compile()).compile()
    assert via.invoke(graph, {}) == {"trail": ["a", "b"]}


def test_a_graph_called_on_a_thread_of_its_own_keeps_it(via):
    saver = InMemorySaver()
    inner = line(a=mark("a")).compile(saver)
    graph = line(call=lambda state: inner.invoke({}, thread("own")) and None).compile(saver)
    via.invoke(graph, {}, thread("one"))
    via.invoke(graph, {}, thread("two"))
    assert inner.get_state(thread("own")).values == {"trail": ["a", "a"]}


def test_a_chat_whose_agent_is_a_subgraph_is_stored_in_linear_space():
    agent = line(MessagesState, reply=lambda state: {"messages": [("ai", "a" * 300)]}).compile()
    saver = InMemorySaver()
    graph = line(MessagesState, agent=agent).compile(saver)
    sizes = []
    for _ in range(3):
        for _ in range(30):
            graph.invoke({"messages": [("user", "q" * 300)]}, thread())
        rows = (saver.read_on("main", ns, 0, 10**6) for ns in saver.namespaces("main"))
        sizes.append(sum(len(row.data) for page in rows for row in page))
    assert sizes[2] - sizes[1] < 1.2 * sizes[0]


class Sums(Trail):
    total: Annotated[int, operator.add]
    pair: Annotated[tuple, operator.add]


@dataclass
class SumsRecord:
    trail: Annotated[list, operator.add]
    total: Annotated[int, operator.add]
    pair: Annotated[tuple, operator.add]


class SumsModel(BaseModel):
    trail: Annotated[list, operator.add]
    total: Annotated[int, operator.add]
    pair: Annotated[tuple, operator.add]


@pytest.mark.parametrize("schema", [Sums, SumsRecord, SumsModel])
def test_a_whole_state_that_is_sent_to_the_parent_adds_only_the_subgraphs_writes(via, schema):
    inner = line(
        schema,
        add=lambda state: {"trail": ["a"], "total": 1, "pair": (2,)},
        leave=lambda state: Command(graph=Command.PARENT, update=state),
    )
    graph = line(schema, inner=inner.compile()).compile()
    out = via.invoke(graph, {"trail": ["in"], "total": 10, "pair": (1,)})
    assert out == {"trail": ["in", "a"], "total": 11, "pair": (1, 2)}


def test_writes_that_only_the_subgraphs_reducer_reads_reach_the_parent_as_items(via):
    def add_any(held, write):
        return held + (write if isinstance(write, list) else [write])

    class Lenient(TypedDict):
        trail: Annotated[list, add_any]

    inner = line(Lenient, one=lambda state: {"trail": "one"}).compile()
    assert via.invoke(line(inner=inner).compile(), {"trail": ["in"]}) == {"trail": ["in", "one"]}


def test_a_stateful_subgraph_is_not_given_its_own_items_again(via):
    inner = line(count=lambda state: {"trail": [len(state["trail"])]}).compile(checkpointer=True)
    graph = line(inner=inner).compile(InMemorySaver())
    via.invoke(graph, {"trail": ["one"]}, thread())
    assert via.invoke(graph, {"trail": ["two"]}, thread()) == {"trail": ["one", 1, "two", 3]}


def test_a_retry_runs_a_finished_subgraph_anew(via):
    drafts = iter(["poor", "good"])
    inner = line(draft=lambda state: {"trail": [next(drafts)]}).compile()

    def insist(state):
        if (out := inner.invoke({})) != {"trail": ["good"]}:
            raise ConnectionError
        return out

    quickly = RetryPolicy(initial_interval=0.001, jitter=False)
    builder = StateGraph(Trail).add_node(insist, retry_policy=quickly).add_edge(START, "insist")
    assert via.invoke(builder.compile(InMemorySaver()), {}, thread()) == {"trail": ["good"]}


def test_reading_a_wide_step_reads_its_parent_a_fixed_number_of_times():
    class Counting(InMemorySaver):
        reads = 0

        def read_back(self, thread_id, ns, *args):
            self.reads += ns == ""
            return super().read_back(thread_id, ns, *args)

    def reads_for(width):
        builder = StateGraph(Trail).add_node("inner", line(ask=lambda s: interrupt("?")).compile())
        builder.add_conditional_edges(START, lambda state: [Send("inner", state)] * width)
        graph = builder.compile(saver := Counting())
        graph.invoke({"trail": ["in"]}, thread())
        saver.reads = 0
        tasks = graph.get_state(thread(), subgraphs=True).tasks
        assert [task.state.values for task in tasks] == [{"trail": ["in"]}] * width
        return saver.reads

    assert reads_for(40) == reads_for(2)


@pytest.mark.parametrize("durability", ["sync", "exit"])
async def test_calls_that_arrive_in_another_order_each_go_on_with_their_own_run(durability):
    inner = line(ask=lambda state: {"trail": [interrupt(state["trail"][0])]}).compile()
    orders = iter(["xyz", "zxy"])

    async def call_all(state):
        calls = {name: inner.ainvoke({"trail": [name]}) for name in next(orders)}
        results = await asyncio.gather(*calls.values(), return_exceptions=True)
        if isinstance(results[0], Exception):
            raise results[0]
        return {"trail": sorted(zip(calls, (out["trail"] for out in results), strict=True))}

    graph = line(call_all=call_all).compile(saver := InMemorySaver())
    asked = (await graph.ainvoke({}, thread(), durability=durability))["__interrupt__"]
    saver.recent.clear()
    out = await graph.ainvoke(Command(resume={q.id: q.value.upper() for q in asked}), thread())
    assert out["trail"] == [(name, [name, name.upper()]) for name in "xyz"]


def test_calls_whose_inputs_differ_on_a_resume_are_known_by_their_order(via):
    inner, clock = line(ask=lambda state: {"trail": [interrupt("?")]}).compile(), count()

    def call_twice(state):
        return {"trail": [inner.invoke({"trail": [next(clock)]})["trail"][1] for _ in range(2)]}

    graph = line(call_twice=call_twice).compile(InMemorySaver())
    via.invoke(graph, {}, thread())
    via.invoke(graph, Command(resume="a"), thread())
    assert via.invoke(graph, Command(resume="b"), thread()) == {"trail": ["a", "b"]}


def test_a_sync_run_lets_a_subgraph_finish_when_its_sibling_fails():
    failed = threading.Event()

    def outlast(state):
        assert failed.wait(30)
        time.sleep(0.02)

    def fail(state):
        failed.set()
        raise OSError("away")

    inner = line(outlast=outlast, b=mark("b")).compile()
    graph = fan(fail=fail, inner=inner).compile(InMemorySaver())
    with pytest.raises(OSError, match="away"):
        graph.invoke({}, thread())
    assert graph.get_state(thread())[:2] == ({"trail": ["b"]}, ("fail",))


@pytest.mark.parametrize("checkpointer", [True, False])
def test_a_call_of_any_kind_of_subgraph_counts_in_the_next_ones_namespace(checkpointer):
    first, second = line(a=mark("a")).compile(checkpointer), line(b=mark("b")).compile()
    graph = line(both=lambda state: second.invoke(first.invoke({}))).compile(InMemorySaver())
    parts = graph.stream({}, thread(), subgraphs=True, stream_mode="updates")
    assert [ns[1:] for ns, _ in parts] == [(), ("1",), ()]
