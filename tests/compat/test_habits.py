"""What LangGraph's users do around a graph, in their tests and scripts."""

from dataclasses import dataclass
from typing import TypedDict
from unittest.mock import AsyncMock, MagicMock, Mock

import pytest
from langchain_core.messages import AIMessage

from stepgraph import START, InMemorySaver, StateGraph, task
from stepgraph.checkpoint.base import BaseCheckpointSaver
from stepgraph.prebuilt import ToolNode

THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict, total=False):
    count: int


@dataclass
class Context:
    step: int


def single(node, context_schema=None, **options):
    builder = StateGraph(State, context_schema).add_node("work", node)
    return builder.add_edge(START, "work").compile(**options)


def increment(state):
    return {"count": state["count"] + 1}


@pytest.mark.parametrize(
    "node",
    [
        increment,
        single(increment),
        lambda state: single(increment).invoke(state),
        lambda state: task(increment)(state).result(),
    ],
)
async def test_a_node_is_called_by_itself_with_no_thread_or_context(node):
    saver = InMemorySaver()
    alone = single(node, Context, checkpointer=saver).nodes["work"]
    assert alone.invoke({"count": 1}) == await alone.ainvoke({"count": 1}, THREAD) == {"count": 2}
    assert list(saver.threads()) == []


async def test_a_node_by_itself_gets_config_and_context():
    async def work(state, config, runtime):
        return {"count": config["configurable"]["base"] + runtime.context.step}

    alone = single(work, Context).nodes["work"]
    assert await alone.ainvoke({}, {"configurable": {"base": 10}}, context={"step": 2}) == {
        "count": 12
    }


def test_a_tool_node_is_called_by_itself():
    def double(number: int) -> int:
        """Double it."""
        return number * 2

    asked = AIMessage("", tool_calls=[{"name": "double", "args": {"number": 4}, "id": "1"}])
    answered = single(ToolNode([double])).nodes["work"].invoke({"messages": [asked]})
    assert answered["messages"][0].text == "8"


@pytest.mark.parametrize("mock", [Mock, MagicMock, AsyncMock])
async def test_a_mock_stands_in_for_a_node(mock):
    node = mock(return_value={"count": 2})
    graph = single(node, checkpointer=InMemorySaver())
    assert await graph.ainvoke({"count": 1}, THREAD) == {"count": 2}
    node.assert_called_once_with({"count": 1})
    assert (list(graph.get_subgraphs()), list(graph.check())) == ([], [])


def test_seeding_a_new_thread_does_not_skip_the_only_node():
    graph = single(increment, checkpointer=InMemorySaver())
    graph.update_state(THREAD, {"count": 1})
    assert graph.invoke(None, THREAD) == {"count": 2}


@pytest.mark.parametrize("name", ["get", "aget_tuple", "list", "put"])
def test_a_savers_raw_methods_say_what_to_use(name):
    with pytest.raises(AttributeError, match=f"no '{name}'.*get_state"):
        getattr(InMemorySaver(), name)


@pytest.mark.parametrize("base", [InMemorySaver, BaseCheckpointSaver])
def test_a_saver_whose_override_would_be_ignored_is_refused(base):
    class Redacting(base):
        def put(self, config, checkpoint, metadata, versions): ...

    with pytest.raises(TypeError, match="Redacting defines 'put'"):
        Redacting()
