"""A user's program, for mypy to read. It is never run.

Each `type: ignore` marks a mistake that mypy must find: an unused one is an error.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict, assert_type

from stepgraph import START, Command, Runtime, StateGraph, get_runtime, task


class Question(TypedDict):
    question: str


class Answer(TypedDict):
    answer: str


class State(Question, Answer):
    notes: list[str]


@dataclass
class Context:
    plan: str


@dataclass
class Other:
    colour: str


def classify(state: State, runtime: Runtime[Context]) -> Command[Literal["reply"]]:
    assert_type(runtime.context, Context)
    assert_type(get_runtime(Context).context, Context)
    return Command(goto="reply")


def reply(state: State) -> dict[str, Any]:
    return {"answer": "yes"}


builder = StateGraph(State, Context, input_schema=Question, output_schema=Answer)
assert_type(builder, StateGraph[State, Context, Question, Answer])
graph = builder.add_node(classify).add_node("reply", reply).add_edge(START, "classify").compile()
context = Context("pro")


def results() -> None:
    assert_type(graph.invoke({"question": "?"}, context=context), Answer)
    assert_type(graph.invoke(Command(resume=True), context=context), Answer)
    assert_type(graph.invoke(None, context={"plan": "pro"}), Answer)
    assert_type(graph.invoke({"question": "?"}, context=context, version="v2").value, Answer)
    assert_type(graph.with_config({"recursion_limit": 5}).invoke(None, context=context), Answer)
    for part in graph.stream({"question": "?"}, context=context, version="v2"):
        if part["type"] == "values":
            assert_type(part["data"], Answer)


async def results_awaited() -> None:
    assert_type(await graph.ainvoke({"question": "?"}, context=context), Answer)
    async for part in graph.astream({"question": "?"}, context=context, version="v2"):
        if part["type"] == "values":
            assert_type(part["data"], Answer)


def one_schema_serves_as_all_three() -> None:
    plain = StateGraph(Question)
    assert_type(plain, StateGraph[Question, None, Question, Question])
    assert_type(plain.compile().invoke({"question": "?"}), Question)


def tasks() -> None:
    @task
    def double(number: int) -> int:
        return number * 2

    assert_type(double(2).result(), int)
    double("two")  # type: ignore


async def mistakes() -> None:
    graph.invoke({"question": 1}, context=context)  # type: ignore
    graph.invoke({"questoin": "?"}, context=context)  # type: ignore
    graph.invoke({"question": "?", "notes": []}, context=context)  # type: ignore
    graph.invoke("?", context=context)  # type: ignore
    graph.invoke({"question": "?"}, context=Other("red"))  # type: ignore
    graph.invoke({"question": "?"}, context=context)["notes"]  # type: ignore
    graph.invoke({"question": "?"}, context=context, durability="never")  # type: ignore
    graph.stream({"question": 1}, context=context)  # type: ignore
    graph.stream({"question": "?"}, context=Other("red"))  # type: ignore
    graph.stream({"question": "?"}, context=context, stream_mode="value")  # type: ignore
    graph.batch([{"question": 1}], context=context)  # type: ignore
    await graph.ainvoke({"question": 1}, context=context)  # type: ignore
    await graph.ainvoke({"question": "?"}, context=Other("red"))  # type: ignore
    graph.astream({"question": 1}, context=context)  # type: ignore
