"""The rest of the API. Each program is written once, and runs through the sync or the async API."""

import operator
from functools import wraps
from typing import Annotated

from typing_extensions import TypedDict

from benchmarks.harness.lane import without_a_loop
from benchmarks.programs.engine import UNLIMITED, Counter, chained, increment, looping
from benchmarks.programs.storage import new_thread
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.config import get_stream_writer
from stepgraph.func import entrypoint, task
from stepgraph.graph import START, StateGraph
from stepgraph.types import Command, interrupt


class Sync:
    @staticmethod
    def node(function):
        return function

    @staticmethod
    async def call(graph, method, *args, **kwargs):
        return getattr(graph, method)(*args, **kwargs)

    @staticmethod
    async def collect(graph, method, *args, **kwargs):
        return list(getattr(graph, method)(*args, **kwargs))


class Async:
    @staticmethod
    def node(function):
        @wraps(function)
        async def node(state):
            return function(state)

        return node

    @staticmethod
    def call(graph, method, *args, **kwargs):
        return getattr(graph, f"a{method}")(*args, **kwargs)

    @staticmethod
    async def collect(graph, method, *args, **kwargs):
        return [item async for item in getattr(graph, f"a{method}")(*args, **kwargs)]


def either_way(script):
    """Makes a program of a function that takes `Sync` or `Async`, and returns an async `run`."""

    def program(asynchronous, **arguments):
        run = script(Async if asynchronous else Sync, **arguments)
        return run if asynchronous else lambda: without_a_loop(run())

    return program


def _finished_thread(steps):
    graph, thread = looping(increment, steps).compile(checkpointer=InMemorySaver()), new_thread()
    graph.invoke({"count": 0}, thread)
    return graph, thread


@either_way
def get_state(api, size):
    graph, thread = _finished_thread(size)

    async def run():
        return (await api.call(graph, "get_state", thread)).values

    return run


@either_way
def history(api, size):
    graph, thread = _finished_thread(size)

    async def run():
        states = await api.collect(graph, "get_state_history", thread)
        return [(state.values, state.next) for state in states]

    return run


@either_way
def fork(api, size):
    """Edits a step in the middle of a thread, and runs on from there for five steps."""
    graph, thread = _finished_thread(size)
    middle = list(graph.get_state_history(thread))[size // 2].config

    async def run():
        branch = await api.call(graph, "update_state", middle, {"count": size - 5})
        return await api.call(graph, "invoke", None, branch)

    return run


@either_way
def update_state(api, size):
    graph = chained(2).compile(checkpointer=InMemorySaver())

    async def run():
        thread = new_thread()
        for count in range(size):
            await api.call(graph, "update_state", thread, {"count": count}, as_node="node0")
        state = await api.call(graph, "get_state", thread)
        return state.values, state.next

    return run


@either_way
def interrupts(api, size):
    def ask(state: Counter):
        return {"count": state["count"] + interrupt("How many more?")}

    graph = looping(api.node(ask), size).compile(checkpointer=InMemorySaver())

    async def run():
        thread = new_thread()
        state = await api.call(graph, "invoke", {"count": 0}, thread)
        while "__interrupt__" in state:
            state = await api.call(graph, "invoke", Command(resume=1), thread)
        return state

    return run


@either_way
def tasks(api, size, together):
    @task
    @api.node
    def square(number):
        return number**2

    def start(count):
        futures = map(square, range(count))
        return list(futures) if together else futures

    def squares(count):
        return [future.result() for future in start(count)]

    async def squares_async(count):
        return [await future for future in start(count)]

    workflow = entrypoint(checkpointer=InMemorySaver())(squares if api is Sync else squares_async)

    async def run():
        return await api.call(workflow, "invoke", size, new_thread())

    return run


@either_way
def stream(api, size, mode):
    def report(state: Counter):
        get_stream_writer()({"progress": state["count"]})
        return increment(state)

    def say(state: Counter):
        return {"count": state["count"] + 1, "said": AIMessage(f"Step {state['count']}")}

    if mode == "messages":
        from langchain_core.messages import AIMessage

        class Talk(Counter):
            said: AIMessage

        builder = looping(api.node(say), size, Talk)
    else:
        builder = looping(api.node(report if mode == "custom" else increment), size)
    stored = mode in ("checkpoints", "debug")
    graph = builder.compile(checkpointer=InMemorySaver() if stored else None)
    # Ids and times differ from run to run, so they are left out of the comparison.
    essence = {
        "tasks": operator.itemgetter("name"),
        "checkpoints": operator.itemgetter("values", "next"),
        "debug": operator.itemgetter("type", "step"),
        "messages": lambda part: part[0].content,
    }.get(mode)

    async def run():
        config = new_thread() if stored else UNLIMITED
        parts = await api.collect(graph, "stream", {"count": 0}, config, stream_mode=mode)
        return list(map(essence, parts)) if essence else parts

    return run


@either_way
def batch(api, size):
    graph = looping(api.node(increment), 5).compile()

    async def run():
        return await api.call(graph, "batch", [{"count": n % 5} for n in range(size)])

    return run


@either_way
def parallel(api, size):
    class Survey(TypedDict):
        findings: Annotated[list[str], operator.add]
        total: int

    def finder(name):
        return api.node(lambda state: {"findings": [name]})

    # Padded, so that the order of names is the order added, and both sides reduce alike.
    names = [f"find{n:04}" for n in range(size)]
    builder = StateGraph(Survey)
    for name in names:
        builder.add_node(name, finder(name)).add_edge(START, name)
    builder.add_node("sum", api.node(lambda state: {"total": len(state["findings"])}))
    graph = builder.add_edge(names, "sum").compile()

    async def run():
        return await api.call(graph, "invoke", {"findings": []})

    return run
