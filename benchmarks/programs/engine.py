"""Graphs with no checkpointer."""

import operator
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass
from typing import Annotated, Literal

from typing_extensions import TypedDict

from stepgraph.graph import END, START, StateGraph
from stepgraph.runtime import Runtime
from stepgraph.types import Command, Send

UNLIMITED = {"recursion_limit": 10_000_000}


class Counter(TypedDict):
    count: int


def increment(state: Counter):
    return {"count": state["count"] + 1}


async def increment_async(state: Counter):
    return {"count": state["count"] + 1}


def looping(node, steps, schema=Counter):
    """A builder whose one node repeats until `count` reaches `steps`."""

    def again(state):
        return "work" if state["count"] < steps else END

    builder = StateGraph(schema).add_node("work", node).add_edge(START, "work")
    return builder.add_conditional_edges("work", again)


def chained(nodes):
    builder = StateGraph(Counter)
    builder.add_sequence([(f"node{n}", increment) for n in range(nodes)])
    return builder.add_edge(START, "node0")


def loop(steps):
    graph = looping(increment, steps).compile()
    return lambda: graph.invoke({"count": 0}, UNLIMITED)


def loop_async(steps):
    async def again(state):
        return "work" if state["count"] < steps else END

    builder = StateGraph(Counter).add_node("work", increment_async).add_edge(START, "work")
    graph = builder.add_conditional_edges("work", again).compile()
    return lambda: graph.ainvoke({"count": 0}, UNLIMITED)


def loop_async_with_plain_router(steps):
    graph = looping(increment_async, steps).compile()
    return lambda: graph.ainvoke({"count": 0}, UNLIMITED)


def loop_with_langchain(steps):
    import langchain_core.language_models.chat_models  # noqa: F401

    return loop(steps)


def streamed_chain(nodes):
    graph = chained(nodes).compile()
    return lambda: list(graph.stream({"count": 0}, UNLIMITED))


def wide_state(steps, keys):
    others = {f"key{n}": f"value {n}" for n in range(keys - 1)}
    Wide = TypedDict("Wide", {"count": int} | dict.fromkeys(others, str))

    def work(state: Wide):
        return {"count": state["count"] + 1, "key7": state["key8"]}

    graph = looping(work, steps, Wide).compile()
    return lambda: graph.invoke({"count": 0, **others}, UNLIMITED)


def one_call():
    @dataclass
    class Context:
        plan: str

    class Question(TypedDict):
        question: str

    class Answer(TypedDict):
        answer: str

    class State(Question, Answer):
        topic: str

    def classify(state: State, runtime: Runtime[Context]) -> Command[Literal["reply"]]:
        topic = "billing" if "invoice" in state["question"] else "other"
        return Command(update={"topic": f"{topic}/{runtime.context.plan}"}, goto="reply")

    def reply(state: State):
        return {"answer": f"Passed to {state['topic']}"}

    builder = StateGraph(State, Context, input_schema=Question, output_schema=Answer)
    graph = builder.add_node(classify).add_node(reply).add_edge(START, "classify").compile()
    return lambda: graph.invoke({"question": "Where is my invoice?"}, context=Context("pro"))


def subgraph_in_a_loop(calls):
    graph = looping(chained(2).compile(), calls * 2).compile()
    return lambda: graph.invoke({"count": 0}, UNLIMITED)


def pydantic_state(steps):
    from pydantic import BaseModel, Field

    class Order(BaseModel):
        count: int = Field(0, ge=0)
        customer: str
        total: float = 0.0
        tags: list[str] = []

    def work(state: Order):
        return {"count": state.count + 1, "total": state.total + 2.5}

    builder = StateGraph(Order).add_node(work).add_edge(START, "work")
    builder.add_conditional_edges("work", lambda state: "work" if state.count < steps else END)
    graph = builder.compile()
    return lambda: graph.invoke({"customer": "c-17", "tags": ["new", "eu"]}, UNLIMITED)


def fan_out(sends, asynchronous=False):
    class Job(TypedDict):
        numbers: list[int]
        squares: Annotated[list[int], operator.add]

    class Item(TypedDict):
        number: int

    def square(item: Item):
        return {"squares": [item["number"] ** 2]}

    async def square_async(item: Item):
        return {"squares": [item["number"] ** 2]}

    def scatter(job: Job):
        return [Send("square", {"number": number}) for number in job["numbers"]]

    builder = StateGraph(Job).add_node("square", square_async if asynchronous else square)
    graph = builder.add_conditional_edges(START, scatter, ["square"]).compile()
    invoke = graph.ainvoke if asynchronous else graph.invoke
    return lambda: invoke({"numbers": list(range(sends))})


def importing():
    """A whole process, so the interpreter's own start counts on both sides."""
    command = [sys.executable, "-c", "from stepgraph.graph import END, START, StateGraph"]
    return lambda: subprocess.run(command, check=True).returncode


def building(nodes):
    return lambda: len(chained(nodes).compile().builder.nodes)


def ring(nodes, steps):
    """The same number of steps, around a graph of any size."""
    builder = chained(nodes)
    builder.add_conditional_edges(
        f"node{nodes - 1}", lambda state: "node0" if state["count"] < steps else END
    )
    graph = builder.compile()
    return lambda: graph.invoke({"count": 0}, UNLIMITED)


def peak_memory(steps):
    run = loop(steps)
    run()

    def traced():
        tracemalloc.start()
        try:
            result = run()
            return tracemalloc.get_traced_memory()[1], result
        finally:
            tracemalloc.stop()

    return traced
