import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from pydantic import BaseModel

from stepgraph import Command, InMemorySaver, interrupt, task
from stepgraph.bridge.tools import emit_output_delta
from stepgraph.errors import NodeTimeoutError
from stepgraph.graph import START, MessagesState, StateGraph
from stepgraph.graph.message import push_message
from stepgraph.types import TimeoutPolicy
from tests.bridge.helpers import THREAD, Count, echo, increment, model, single

TOKENS = ["one", " ", "two"]


def chat(action, **options):
    return single(action, MessagesState, **options)


def heard(graph):
    parts = graph.stream({"messages": [HumanMessage("hi")]}, stream_mode="messages")
    return [message.content for message, _ in parts]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (lambda _: {"messages": model().invoke("?")}, TOKENS),
        (lambda s: {"messages": [*s["messages"], AIMessage("new")]}, ["new"]),
        (lambda s: s["messages"].append(AIMessage("new")) or s, ["new"]),
        (lambda _: [Command(update={"messages": AIMessage("new")})], ["new"]),
        (lambda _: model().invoke("?", {"tags": ["nostream"]}) and None, []),
        (lambda _: {"messages": task(model().invoke)("?").result()}, TOKENS),
        (lambda _: push_message(AIMessage("early", id="1")) and None, ["early"]),
        (RunnableLambda(lambda _: "?") | model() | (lambda reply: {"messages": reply}), TOKENS),
    ],
)
def test_each_message_is_sent_once(action, expected):
    assert heard(chat(action)) == expected


def test_messages_in_a_model_state():
    class State(BaseModel):
        messages: list

    assert heard(single(lambda s: State(messages=[AIMessage("new")]), State)) == ["new"]


def test_a_pushed_message_is_written_unless_told_otherwise():
    def push(_):
        push_message(AIMessage("kept", id="1"))
        push_message(AIMessage("only shown", id="2"), state_key=None)
        with pytest.raises(ValueError, match="ID is required"):
            push_message(AIMessage("nameless", id=None))

    assert [m.content for m in chat(push).invoke({"messages": []})["messages"]] == ["kept"]


def test_labels_outlast_a_calls_own_config():
    graph = chat(lambda _: model().invoke("?", {"tags": ["b"], "metadata": {"k": 1}}) and None)
    (_, about), *_ = graph.stream({"messages": []}, {"tags": ["a"]}, stream_mode="messages")
    assert (about["langgraph_node"], about["tags"], about["k"]) == ("node", ["a", "b"], 1)


def test_a_subgraphs_tokens_are_sent_only_when_asked_for():
    graph = chat(chat(lambda _: {"messages": model().invoke("?")}))
    assert heard(graph) == ["one two"]
    parts = graph.stream({"messages": []}, stream_mode="messages", subgraphs=True)
    assert [(len(ns), chunk.content) for ns, (chunk, _) in parts] == [(1, t) for t in TOKENS]


def test_tokens_from_a_thread_that_was_handed_the_config():
    def talk(_, config):
        with ThreadPoolExecutor() as pool:
            pool.submit(model().invoke, "?", config).result()

    assert heard(chat(talk)) == TOKENS


def test_tokens_arrive_while_the_node_runs():
    read = threading.Event()
    graph = single(lambda _: model().invoke("?") and {"count": int(read.wait(30))})
    for mode, part in graph.stream({"count": 0}, stream_mode=["messages", "updates"]):
        read.set()
        assert mode == "messages" or part == {"node": {"count": 1}}


async def test_concurrent_runs_hear_only_their_own():
    async def repeat(state):
        return {"messages": await model(state["messages"][0].content).ainvoke("?")}

    graph = chat(repeat)

    async def listen(text):
        parts = graph.astream({"messages": text}, stream_mode="messages")
        return "".join([chunk.content async for chunk, _ in parts])

    texts = [f"run {n} of many" for n in range(20)]
    assert await asyncio.gather(*map(listen, texts)) == texts


@tool
def relay(text: str) -> str:
    """Call another tool, and then report."""
    echo.invoke({"text": text})
    emit_output_delta("half")
    return "all"


async def test_a_delta_belongs_to_the_innermost_running_tool():
    async def work(_):
        await relay.ainvoke({"type": "tool_call", "name": "", "id": "r", "args": {"text": "x"}})
        emit_output_delta("from no tool")

    events = [e async for e in single(work).astream({"count": 0}, stream_mode="tools")]
    assert [(e["event"], e["tool_call_id"] == "r") for e in events] == [
        ("tool-started", True),
        ("tool-started", False),
        ("tool-finished", False),
        ("tool-output-delta", True),
        ("tool-finished", True),
    ]


def test_a_failure_is_a_tool_error_and_a_pause_is_not():
    def work(_):
        with pytest.raises(ZeroDivisionError):
            tool("fail", description="Fail.")(lambda: 1 / 0).invoke({})
        tool("ask", description="Ask.")(lambda: interrupt("?")).invoke({})

    graph = single(work, checkpointer=InMemorySaver())
    events = [e["event"] for e in graph.stream({"count": 0}, THREAD, stream_mode="tools")]
    assert events == ["tool-started", "tool-error", "tool-started"]


async def test_astream_events_from_a_sync_node():
    graph = single(lambda _: model("hi").invoke("?") and {"count": 1})
    events = [(e["event"], len(e["parent_ids"])) async for e in graph.astream_events({"count": 0})]
    assert events == [
        ("on_chain_start", 0),
        ("on_chain_start", 1),
        ("on_chat_model_start", 2),
        ("on_chat_model_stream", 2),
        ("on_chat_model_end", 2),
        ("on_chain_stream", 1),
        ("on_chain_end", 1),
        ("on_chain_stream", 0),
        ("on_chain_end", 0),
    ]


async def test_astream_events_raises_a_failure_that_comes_with_the_first_update():
    builder = StateGraph(Count).add_node("a", increment).add_node("b", lambda _: 1 / 0)
    graph = builder.add_edge(START, "a").add_edge(START, "b").compile()
    with pytest.raises(ZeroDivisionError):
        [event async for event in graph.astream_events({"count": 0})]


@pytest.mark.parametrize("nested", [False, True])
async def test_callbacks_count_as_progress_unless_only_heartbeats_do(nested):
    async def chatter(_):
        for _ in range(60):
            await adispatch_custom_event("tick", None)
            await asyncio.sleep(0.02)
        return {"count": 1}

    def timed(refresh_on):
        action = single(RunnableLambda(chatter)) if nested else RunnableLambda(chatter)
        graph = single(action, timeout=TimeoutPolicy(idle_timeout=1, refresh_on=refresh_on))
        return graph.ainvoke({"count": 0})

    auto, strict = await asyncio.gather(timed("auto"), timed("heartbeat"), return_exceptions=True)
    assert auto == {"count": 1}
    assert isinstance(strict, NodeTimeoutError)
