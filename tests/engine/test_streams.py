import asyncio
import threading
from typing import TypedDict

import pytest
from pydantic import BaseModel

from stepgraph import START, StateGraph, get_stream_writer, interrupt
from stepgraph.checkpoint.memory import InMemorySaver
from tests.support.graphs import Count, fan, line, mark, thread


def test_a_stream_runs_only_as_far_as_it_is_read():
    ran = []
    stream = line(a=lambda s: ran.append("a"), b=lambda s: ran.append("b")).compile().stream({})
    assert ran == []
    assert (next(stream), ran) == ({"a": None}, ["a"])
    stream.close()
    assert ran == ["a"]


async def test_an_async_stream_runs_only_as_far_as_it_is_read():
    ran = []
    stream = line(a=lambda s: ran.append("a"), b=lambda s: ran.append("b")).compile().astream({})
    assert await anext(stream) == {"a": None}
    await asyncio.sleep(0.01)
    await stream.aclose()
    assert ran == ["a"]


def waits_for_its_reader(read):
    def node(state, writer):
        writer("early")
        return {"trail": [read.wait(20)]}

    return node


@pytest.mark.parametrize("nested", [False, True])
def test_a_custom_event_arrives_while_its_node_runs(nested):
    read = threading.Event()
    graph = line(node=waits_for_its_reader(read)).compile()
    graph = line(inner=graph).compile() if nested else graph
    for part in graph.stream({}, stream_mode=["custom", "values"], subgraphs=True, version="v2"):
        if part["type"] == "custom":
            read.set()
    assert part["data"] == {"trail": [True]}


async def test_a_fast_nodes_update_does_not_wait_for_a_slow_sibling():
    read = threading.Event()
    graph = fan(slow=lambda state: {"trail": [read.wait(20)]}, fast=mark("fast")).compile()
    async for update in graph.astream({}):
        read.set()
        last = update
    assert last == {"slow": {"trail": [True]}}


def test_events_before_a_failure_are_delivered():
    def fail(state):
        get_stream_writer()("last words")
        raise OSError

    seen = []
    with pytest.raises(OSError):  # noqa: PT011
        seen.extend(
            line(a=mark("a"), fail=fail).compile().stream({}, stream_mode=["updates", "custom"])
        )
    assert seen == [("updates", {"a": {"trail": ["a"]}}), ("custom", "last words")]


def test_tasks_are_reported_as_they_start_and_end(via):
    start, end = via.stream(line(a=mark("a")).compile(), {"trail": []}, stream_mode="tasks")
    id = start["id"]
    assert start == {"id": id, "name": "a", "input": {"trail": []}, "triggers": ("branch:to:a",)}
    assert end == {
        "id": id,
        "name": "a",
        "error": None,
        "result": {"trail": ["a"]},
        "interrupts": [],
    }


def test_checkpoint_events_match_the_history(via):
    graph = line(a=mark("a"), b=mark("b")).compile(InMemorySaver())
    events = via.stream(graph, {"trail": ["in"]}, thread(), stream_mode="checkpoints")
    history = list(graph.get_state_history(thread()))[::-1]
    assert [(e["config"], e["values"], tuple(e["next"])) for e in events] == [
        (snapshot.config, snapshot.values, snapshot.next) for snapshot in history
    ]


def test_v2_gives_typed_values(via):
    class Box(BaseModel):
        n: int

    graph = line(Box, a=lambda state: {"n": 2}).compile()
    parts = via.stream(graph, {"n": 1}, stream_mode="values", version="v2")
    assert parts[-1] == {"type": "values", "ns": (), "data": Box(n=2), "interrupts": ()}
    assert via.invoke(graph, {"n": 1}, version="v2").value == Box(n=2)


class Guarded(Count):
    secret: str


def guarded(**options):
    def leak(state):
        return {"n": 1, "secret": "marker"}

    inner = line(Guarded, leak=leak).compile()
    builder = StateGraph(Guarded, output_schema=TypedDict("Out", {"n": int}))
    nodes = [("leak", leak), ("inner", inner), ("ask", lambda state: interrupt("go?"))]
    return builder.add_sequence(nodes).add_edge(START, "leak").compile(InMemorySaver(), **options)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_private_keys_stay_out_of_every_namespace(via, version):
    options = {"stream_mode": ["values", "updates"], "subgraphs": True, "version": version}
    seen = repr(via.stream(guarded(), {"secret": "marker"}, thread(), **options))
    assert "go?" in seen
    assert "marker" not in seen


def test_the_owner_can_ask_for_private_keys(via):
    assert "marker" in repr(via.stream(guarded(), {}, thread(), output_keys=["secret"]))
    assert "marker" in repr(via.stream(guarded(), {}, thread(), stream_mode="debug"))
    assert "marker" in repr(via.stream(guarded(allow={"private-stream"}), {}, thread()))


def test_a_subgraph_cannot_run_far_ahead_of_the_reader():
    steps = []
    inner = line(Count, spin=lambda state: steps.append(1)).add_edge("spin", "spin").compile()
    stream = line(Count, inner=inner).compile().stream({"n": 0}, subgraphs=True)
    next(stream)
    threading.Event().wait(0.1)
    stream.close()
    assert len(steps) < 2000


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="'value'"):
        line(a=mark("a")).compile().stream({}, stream_mode="value")


def test_print_mode_prints_without_changing_the_result(via, capsys):
    assert via.invoke(line(a=mark("a")).compile(), {}, print_mode="updates") == {"trail": ["a"]}
    assert capsys.readouterr().out == "[updates] {'a': {'trail': ['a']}}\n"
