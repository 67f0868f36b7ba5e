import operator
from typing import Annotated, NotRequired

import pytest
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, ensure_config
from pydantic import ValidationError
from typing_extensions import TypedDict

from stepgraph import Command, InMemorySaver, get_config, get_runtime, interrupt
from stepgraph.errors import GraphRecursionError
from stepgraph.graph import END, START, MessagesState, StateGraph
from tests.bridge.helpers import THREAD, Count, increment, model, single

ONE = {"count": 1}


def counting_to(limit):
    builder = StateGraph(Count).add_node("add", increment).add_edge(START, "add")
    return builder.add_conditional_edges("add", lambda s: END if s["count"] >= limit else "add")


async def test_a_graph_between_a_prompt_and_a_parser():
    graph = single(lambda s: {"messages": model().invoke(s["messages"])}, MessagesState)
    prompt = ChatPromptTemplate([("user", "{question}")]) | (lambda p: {"messages": p.messages})
    chain = prompt | graph | (lambda state: state["messages"][-1]) | StrOutputParser()
    assert chain.invoke({"question": "?"}) == await chain.ainvoke({"question": "?"}) == "one two"
    assert chain.batch([{"question": "?"}] * 2) == ["one two"] * 2


def test_the_combinators():
    graph = single(increment)
    assert graph.pipe(graph).invoke(ONE) == ({"count": len} | graph).invoke("ab") == {"count": 3}
    assert graph.pick("count").invoke(ONE) == 2
    assert graph.assign(other=len).invoke(ONE) == {"count": 2, "other": 1}
    assert graph.map().invoke([ONE]) == [{"count": 2}]
    assert graph.bind(stream_mode="updates").invoke(ONE) == [{"node": {"count": 2}}]
    assert list(graph.transform(iter([ONE]))) == [{"node": {"count": 2}}]
    assert single(lambda _: 1 / 0).with_fallbacks([graph]).invoke(ONE) == {"count": 2}


def test_with_retry():
    answers = iter([0, 1])
    graph = single(lambda _: {"count": 1 // next(answers)})
    assert graph.with_retry(wait_exponential_jitter=False).invoke(ONE) == ONE


def test_as_tool_checks_arguments_and_passes_only_those_given():
    class Query(TypedDict):
        count: int
        notes: NotRequired[Annotated[list[str], operator.add]]
        label: NotRequired[str]

    tool = single(increment, Query).as_tool(name="add", description="Add one.")
    assert list(tool.args) == ["count", "notes", "label"]
    assert tool.invoke(ONE) == {"count": 2, "notes": []}
    with pytest.raises(ValidationError):
        tool.invoke({"count": "many"})


async def test_its_own_methods_keep_the_graphs_recursion_limit():
    graph = counting_to(40).compile()
    assert list(graph.batch_as_completed([ONE])) == [(0, {"count": 40})]
    assert [pair async for pair in graph.abatch_as_completed([ONE])] == [(0, {"count": 40})]
    events = [event async for event in graph.astream_events(ONE)]
    assert events[-1]["data"] == {"output": {"count": 40}}
    with pytest.raises(GraphRecursionError):
        [event async for event in graph.with_config(recursion_limit=30).astream_events(ONE)]


async def test_runnables_as_nodes_and_routers():
    def work(state, config):
        return {"count": get_runtime().context["step"] + config["configurable"]["more"]}

    builder = StateGraph(Count).add_node(RunnableLambda(work))
    graph = builder.add_conditional_edges(START, RunnableLambda(lambda _: "work")).compile()
    call = {"config": {"configurable": {"more": 2}}, "context": {"step": 3}}
    assert graph.invoke(ONE, **call) == await graph.ainvoke(ONE, **call) == {"count": 5}


def test_a_question_passes_through_a_chain():
    inner = single(lambda _: {"count": interrupt("How many?")})
    graph = single(RunnableLambda(dict) | inner, checkpointer=InMemorySaver())
    assert graph.invoke(ONE, THREAD)["__interrupt__"][0].value == "How many?"
    assert graph.invoke(Command(resume=7), THREAD) == {"count": 7}


def test_each_node_finds_its_own_config_and_none_is_left_behind():
    found = []

    def look(_):
        found.append(ensure_config()["metadata"]["langgraph_node"])
        RunnableLambda(lambda _: found.append(get_config()["tags"])).invoke(0, {"tags": ["in"]})

    builder = StateGraph(Count).add_sequence([("a", look), ("b", look)])
    builder.add_edge(START, "a").compile().invoke(ONE)
    assert found == ["a", ["in"], "b", ["in"]]
    assert ensure_config()["metadata"] == {}
