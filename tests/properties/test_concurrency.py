"""Many callers, abandoned runs and `max_concurrency`, in seeded random mixes."""

import asyncio
import operator
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage

from stepgraph import _threads
from stepgraph.func import task
from stepgraph.graph import START, MessagesState, StateGraph
from stepgraph.prebuilt import ToolNode
from stepgraph.types import Command, Send, interrupt
from tests.support.effort import cases
from tests.support.graphs import fan

PATIENCE = 60
DURABILITIES = ["sync", "async", "exit"]


class State(TypedDict):
    who: str
    log: Annotated[list, operator.add]


class Gauge:
    """Counts the pieces of work that are running."""

    def __init__(self):
        self.now = self.most = self.begun = 0
        self._lock = threading.Lock()

    @contextmanager
    def busy(self):
        with self._lock:
            self.now += 1
            self.begun += 1
            self.most = max(self.most, self.now)
        try:
            yield
        finally:
            with self._lock:
                self.now -= 1


def build(gauge, *, awaits, saver=None, asks=False):
    """Sends, `@task`s and subgraphs (as nodes and called, side by side too), three deep."""

    def work(name):
        with gauge.busy():
            time.sleep(0.0005)
        return name

    async def awork(name):
        with gauge.busy():
            await asyncio.sleep(0.0005)
        return name

    recorded = task(awork if awaits else work)

    def plain(name):
        async def anode(state):
            return {"log": [await awork(f"{state['who']} {name}")]}

        return anode if awaits else lambda state: {"log": [work(f"{state['who']} {name}")]}

    def calls(state):
        futures = [recorded(f"{state['who']} call {n}") for n in range(3)]
        inputs = [{"who": f"{state['who']} {n}"} for n in range(2)]
        done = [future.result() for future in futures]
        done += [leaf.invoke(input)["log"] for input in inputs]
        return {"log": [*done, recorded("again").result(), work("after")]}

    async def acalls(state):
        done = await asyncio.gather(*(recorded(f"{state['who']} call {n}") for n in range(3)))
        runs = [leaf.ainvoke({"who": f"{state['who']} {n}"}) for n in range(2)]
        done += [result["log"] for result in await all_of(runs)]
        return {"log": [*done, await recorded("again"), await awork("after")]}

    def around(inner, **options):
        builder = StateGraph(State).add_node("a", plain("a")).add_node("inner", inner)
        builder.add_node("calls", acalls if awaits else calls).add_node("z", plain("z"))
        builder.add_edge(START, "a").add_edge("inner", "z").add_edge("calls", "z")
        builder.add_conditional_edges(
            "a", lambda s: ["inner", *(Send("calls", {"who": f"{s['who']}{n}"}) for n in "xy")]
        )
        if asks and options:
            builder.add_node("ask", lambda s: {"log": [interrupt(s["who"])]}).add_edge("z", "ask")
        return builder.compile(**options)

    leaf = StateGraph(State).add_sequence([(name, plain(name)) for name in "pq"])
    leaf = leaf.add_edge(START, "p").compile()
    return around(around(leaf), checkpointer=saver)


async def all_of(runs):
    async with asyncio.TaskGroup() as group:
        started = [group.create_task(run) for run in runs]
    return [one.result() for one in started]


def expected(who):
    return build(Gauge(), awaits=False).invoke({"who": who})["log"]


def thread(name, **more):
    return {"configurable": {"thread_id": name}, **more}


def in_time(call, *args):
    """A deadlock fails the test, rather than hanging it."""
    outcome = []
    worker = threading.Thread(target=lambda: outcome.append(call(*args)), daemon=True)
    worker.start()
    worker.join(PATIENCE)
    assert outcome
    return outcome[0]


def wait_for_idle_threads():
    def working():
        return sum(t.name == "stepgraph" for t in threading.enumerate()) - len(_threads._idle)

    deadline = time.monotonic() + PATIENCE
    while working() > 0:
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("limit", [1, 2, 5])
@pytest.mark.parametrize("driver", ["sync", "async", "async nodes"])
def test_max_concurrency_holds_across_subgraphs_and_tasks(driver, limit):
    gauge = Gauge()
    graph, config = build(gauge, awaits=driver == "async nodes"), {"max_concurrency": limit}
    for _ in range(cases(2)):
        if driver == "sync":
            result = in_time(graph.invoke, {"who": "w"}, config)
        else:
            result = in_time(asyncio.run, graph.ainvoke({"who": "w"}, config))
        assert result["log"] == expected("w")
    assert gauge.most <= limit


async def test_many_callers_share_a_graph_and_a_saver(saver):
    graph = build(Gauge(), awaits=False, saver=saver, asks=True)

    def talk(who, durability):
        asked = graph.invoke({"who": who}, thread(who), durability=durability)["__interrupt__"]
        return graph.invoke(Command(resume=asked[0].value), thread(who), durability=durability)

    async def atalk(who, durability):
        asked = await graph.ainvoke({"who": who}, thread(who), durability=durability)
        resume = Command(resume=asked["__interrupt__"][0].value)
        return await graph.ainvoke(resume, thread(who), durability=durability)

    callers = [(f"caller {n}", DURABILITIES[n % 3]) for n in range(24)]
    with ThreadPoolExecutor(12) as pool:
        on_threads = [asyncio.wrap_future(pool.submit(talk, *one)) for one in callers[:12]]
        results = await asyncio.gather(*on_threads, *(atalk(*one) for one in callers[12:]))
    saver.recent.clear()
    for (who, _), result in zip(callers, results, strict=True):
        assert result == {"who": who, "log": [*expected(who), who]}
        assert graph.get_state(thread(who)).values == result


def stream_options(chance):
    return {
        "stream_mode": chance.choice(["updates", "values", "debug", ["updates", "custom"]]),
        "subgraphs": chance.random() < 0.7,
        "durability": chance.choice(DURABILITIES),
    }


def test_a_closed_stream_leaves_nothing_running(saver):
    gauge = Gauge()
    graph, whole = build(gauge, awaits=False, saver=saver), expected("w")
    for seed in range(cases(12)):
        chance = random.Random(seed)
        config = thread(str(seed), max_concurrency=chance.choice([None, 2]))
        stream = graph.stream({"who": "w"}, config, **stream_options(chance))
        list(islice(stream, chance.randint(1, chance.choice([4, 30]))))
        stream.close()
        left = gauge.now, gauge.begun, saver.head(str(seed))
        wait_for_idle_threads()
        assert left == (0, gauge.begun, saver.head(str(seed)))
        assert graph.invoke(None, config)["log"] == whole


@pytest.mark.parametrize("awaits", [True, False])
async def test_a_cancelled_run_leaves_nothing_running(saver, awaits):
    gauge = Gauge()
    graph, whole = build(gauge, awaits=awaits, saver=saver), expected("w")
    others = asyncio.all_tasks()

    async def read(stream, parts):
        async for _ in stream:
            if not (parts := parts - 1):
                await stream.aclose()

    for seed in range(cases(15)):
        chance = random.Random(seed)
        config = thread(str(seed), max_concurrency=chance.choice([None, 2]))
        stream = graph.astream({"who": "w"}, config, **stream_options(chance))
        reader = asyncio.create_task(read(stream, chance.randint(1, 40)))
        await asyncio.sleep(chance.uniform(0, 0.015))
        for _ in range(chance.randint(1, 3)):
            reader.cancel()
            await asyncio.sleep(0)
        with suppress(asyncio.CancelledError):
            await asyncio.wait_for(reader, PATIENCE)
        head, left = saver.head(str(seed)), (gauge.now, gauge.begun)
        await asyncio.to_thread(wait_for_idle_threads)  # a sync node cannot be stopped midway
        await asyncio.sleep(0.03)
        assert asyncio.all_tasks() == others
        assert saver.head(str(seed)) == head
        assert not awaits or left == (0, gauge.begun)
        assert (await graph.ainvoke(None if head else {"who": "w"}, config))["log"] == whole


def test_max_concurrency_holds_across_the_tools_of_parallel_nodes(via):
    gauge = Gauge()

    def work() -> str:
        """Take a moment."""
        with gauge.busy():
            time.sleep(0.005)
        return "done"

    graph = fan(MessagesState, **{name: ToolNode([work]) for name in "abc"}).compile()
    asked = AIMessage("", tool_calls=[{"name": "work", "args": {}, "id": id} for id in "wxyz"])
    in_time(via.invoke, graph, {"messages": [asked]}, {"max_concurrency": 2})
    assert gauge.begun == 12
    assert gauge.most <= 2
