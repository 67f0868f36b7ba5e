import asyncio
import contextvars
import threading
import time
import traceback

import pytest

from stepgraph import END, START, Command, Send, get_config, get_runtime
from stepgraph.engine.instant import is_instant
from stepgraph.errors import NodeCancelledError
from tests.support.graphs import Count, fan, line, mark


def test_writes_are_reduced_in_the_order_of_nodes_and_then_of_sends(via):
    def slow(label):
        return lambda state: time.sleep(0.01) or {"trail": [label]}

    builder = fan(zeta=slow("zeta"), alpha=mark("alpha")).add_node("sent", lambda n: {"trail": [n]})
    builder.add_conditional_edges(START, lambda state: [Send("sent", 2), Send("sent", 1)])
    assert via.invoke(builder.compile(), {}) == {"trail": ["zeta", "alpha", 2, 1]}


def test_a_router_sees_its_own_nodes_writes_and_no_siblings(via):
    seen = []
    builder = fan(a=mark("a"), b=mark("b"))
    builder.add_conditional_edges("b", lambda state: seen.append(state["trail"]) or END)
    via.invoke(builder.compile(), {"trail": ["in"]})
    assert seen == [["in", "b"]]


def test_a_deferred_node_waits_for_the_longest_branch(via):
    builder = line(a=mark("a"), b=mark("b"), c=mark("c")).add_node("end", mark("end"), defer=True)
    builder.add_edge("a", "end").add_edge("c", "end")
    assert via.invoke(builder.compile(), {}) == {"trail": ["a", "b", "c", "end"]}


def test_a_join_fires_again_in_a_loop(via):
    builder = (
        fan(a=mark("a"), b=mark("b")).add_node("join", mark("join")).add_edge(["a", "b"], "join")
    )
    builder.add_conditional_edges("join", lambda s: END if len(s["trail"]) > 3 else ["a", "b"])
    assert via.invoke(builder.compile(), {}) == {"trail": ["a", "b", "join"] * 2}


def test_sync_nodes_of_one_step_really_overlap(via):
    meeting = threading.Barrier(40, timeout=20)
    builder = line(spread=lambda state: Command(goto=[Send("meet", n) for n in range(40)]))
    builder.add_node("meet", lambda n: {"trail": [meeting.wait()]})
    assert sorted(via.invoke(builder.compile(), {})["trail"]) == list(range(40))


def test_a_lone_sync_node_runs_on_the_callers_thread():
    graph = line(where=lambda state: {"trail": [threading.get_ident()]}).compile()
    assert graph.invoke({}) == {"trail": [threading.get_ident()]}


async def test_a_sync_node_or_router_does_not_block_the_loop():
    loop = asyncio.get_running_loop()

    def needs_the_loop(state):
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(20)

    builder = line(wait=needs_the_loop)
    builder.add_conditional_edges("wait", lambda state: needs_the_loop(state) or END)
    assert await builder.compile().ainvoke({"trail": ["in"]}) == {"trail": ["in"]}


async def test_a_loop_of_nodes_that_never_wait_can_be_cancelled():
    graph = line(Count, spin=lambda state: None).add_edge("spin", "spin").compile()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(graph.ainvoke({"n": 0}, {"recursion_limit": 10**12}), 0.01)


@pytest.mark.parametrize(
    ("function", "instant"),
    [
        (lambda state: "a" if state["n"] < 3 else END, True),
        (lambda state: Command(goto="a", update={"n": len(state.get("items", ()))}), True),
        (lambda state: time.sleep(1), False),
        (lambda state: state["client"].get("url"), False),
        (lambda state: state["callback"](), False),
        (lambda state: [item for item in state["cursor"]], False),  # noqa: C416
        (lambda state: input(), False),
        (print, False),
    ],
)
def test_only_what_cannot_block_counts_as_instant(function, instant):
    assert is_instant(function) is instant


def test_max_concurrency_holds_across_subgraphs_without_deadlock(via):
    running, most, lock = set(), [], threading.Lock()

    def work(state):
        with lock:
            running.add(id(state))
            most.append(len(running))
        time.sleep(0.005)
        running.remove(id(state))
        return {"trail": ["x"]}

    inner = fan(a=work, b=work, c=work).compile()
    graph = fan(one=inner, two=inner, three=lambda state: inner.invoke({})).compile()
    assert via.invoke(graph, {}, {"max_concurrency": 2}) == {"trail": ["x"] * 9}
    assert max(most) <= 2


def test_a_node_sees_the_callers_variables_and_cannot_change_them(via):
    variable = contextvars.ContextVar("variable")
    variable.set("caller")

    def change(state):
        seen = variable.get()
        variable.set("node")
        return {"trail": [seen]}

    graph = line(a=change, b=change).add_node("c", change).add_edge(START, "c").compile()
    assert via.invoke(graph, {}) == {"trail": ["caller"] * 3}
    assert variable.get() == "caller"


def test_config_and_runtime_are_found_without_parameters(via):
    def look(state):
        config = get_config()
        return {"trail": [config["configurable"]["tone"], config["tags"], get_runtime().context]}

    graph = line(look=look).compile().with_config(tone="dry", tags=["own"])
    out = via.invoke(graph, {}, {"tags": ["call"]}, context="ctx")
    assert out == {"trail": ["dry", ["own", "call"], "ctx"]}
    with pytest.raises(RuntimeError, match="outside"):
        get_config()


@pytest.mark.parametrize("parallel", [False, True])
def test_an_exception_arrives_as_itself_with_the_users_frames(via, parallel):
    raised = LookupError("no such plan")

    def look_up(state):
        raise raised

    inner = (fan if parallel else line)(fine=mark("fine"), look_up=look_up).compile()
    with pytest.raises(LookupError) as caught:
        via.invoke(line(outer=inner).compile(), {})
    assert caught.value is raised
    assert ["'look_up'" in raised.__notes__[0], "'outer'" in raised.__notes__[1]] == [True, True]
    frames = traceback.extract_tb(raised.__traceback__)
    assert frames[-1].name == "look_up"
    assert sum("src/stepgraph" in frame.filename for frame in frames) <= 1


def test_stop_iteration_is_not_mangled():
    with pytest.raises(StopIteration):
        line(a=lambda state: next(iter(()))).compile().invoke({})


def test_a_falsy_exception_is_still_a_failure(via):
    class Problems(Exception):
        def __len__(self):
            return 0

    def fail(state):
        raise Problems

    for shape in (line, fan):
        with pytest.raises(Problems):
            via.invoke(shape(a=mark("a"), fail=fail).compile(), {})


async def test_a_failure_cancels_its_async_siblings():
    cancelled = []

    async def wait(state):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.append(True)

    with pytest.raises(ZeroDivisionError):
        await fan(fail=lambda state: 1 / 0, wait=wait).compile().ainvoke({})
    assert cancelled == [True]


async def test_a_node_that_cancels_itself_has_failed():
    async def quit(state):
        raise asyncio.CancelledError

    with pytest.raises(NodeCancelledError, match="quit"):
        await line(quit=quit).compile().ainvoke({})


async def test_cancelling_stops_a_subgraph_that_runs_on_a_thread():
    started, stopped = threading.Event(), threading.Event()
    inner = line(Count, spin=lambda state: started.set()).add_edge("spin", "spin").compile()

    def call(state):
        try:
            inner.invoke({"n": 0}, {"recursion_limit": 10**12})
        finally:
            stopped.set()

    running = asyncio.create_task(line(call=call).compile().ainvoke({}))
    await asyncio.to_thread(started.wait, 20)
    running.cancel()
    assert await asyncio.to_thread(stopped.wait, 20)


def test_an_async_node_says_that_it_needs_ainvoke():
    async def fetch(state):
        await asyncio.sleep(0)

    for node in (fetch, lambda state: fetch(state)):
        with pytest.raises(TypeError, match="ainvoke"):
            line(fetch=node).compile().invoke({})


def test_batch_keeps_order_and_gives_each_input_its_config(via):
    def divide(state, config):
        return {"n": config["configurable"]["of"] // state["n"]}

    graph = line(Count, divide=divide).compile()
    inputs, configs = [{"n": 2}, {"n": 0}, {"n": 5}], [{"of": 10}, {"of": 1}, {"of": 50}]
    first, failure, last = via.batch(graph, inputs, configs, return_exceptions=True)
    assert (first, type(failure), last) == ({"n": 5}, ZeroDivisionError, {"n": 10})
    with pytest.raises(ZeroDivisionError):
        via.batch(graph, inputs, configs)
    assert via.batch(graph, []) == []


def test_a_misspelled_option_is_refused(via):
    with pytest.raises(TypeError, match="contxt"):
        via.invoke(line(a=mark("a")).compile(), {}, contxt=1)
