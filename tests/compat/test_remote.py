"""`RemoteGraph` against a real server."""

from uuid import uuid4

import pytest

from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.graph import START, MessagesState, StateGraph
from stepgraph.pregel import remote as remote_module
from stepgraph.pregel.remote import RemoteException, RemoteGraph
from stepgraph.types import Command
from tests.support.command import write
from tests.support.server import ServerProcess

GRAPH = """
    from stepgraph.graph import MessagesState
    class Chat(MessagesState):
        turns: int
    def reply(state, config):
        text = state["messages"][-1].text
        if text == "fail":
            raise ValueError
        if text == "ask":
            text = interrupt("Who?") + interrupt("Who else?")
        return {"messages": ("ai", f"hi {text}"), "turns": state.get("turns", 0) + 1}
    graph = StateGraph(Chat).add_node(reply).add_edge(START, "reply").compile()
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    write(folder / "chat.py", GRAPH)
    with ServerProcess(folder, {"graphs": {"chat": "./chat.py:graph"}}) as server:
        yield server.url


@pytest.fixture
def remote(url):
    return RemoteGraph("chat", url=url)


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": str(uuid4())}}


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def texts(values):
    return [m["content"] if isinstance(m, dict) else m.text for m in values["messages"]]


def test_calls_and_streams_have_the_local_shapes(remote):
    assert texts(remote.invoke(say("a"))) == ["a", "hi a"]
    assert remote.invoke(say("a"), version="v2").value["turns"] == 1
    assert [list(update) for update in remote.stream(say("a"))] == [["reply"]]
    parts = remote.stream(say("a"), stream_mode=["values", "updates"], subgraphs=True)
    assert [part[:2] for part in parts] == [((), "values"), ((), "updates"), ((), "values")]
    assert "reply" in remote.get_graph().draw_mermaid()
    with pytest.raises(RemoteException):
        remote.invoke(say("fail"))


def test_a_thread_is_paused_read_edited_and_resumed(remote, thread, monkeypatch):
    assert remote.invoke(say("ask"), thread)["__interrupt__"][0].value == "Who?"
    state = remote.get_state(thread)
    assert (state.next, state.interrupts[0].value) == (("reply",), "Who?")
    remote.invoke(Command(resume="a"), thread)
    assert texts(remote.invoke(Command(resume="b"), thread)) == ["ask", "hi ab"]
    edited = remote.update_state(thread, {"turns": 9})
    assert remote.get_state(edited).values["turns"] == 9
    assert texts(remote.get_state(state.config).values) == ["ask"]
    monkeypatch.setattr(remote_module, "_PAGE", 2)
    assert [s.metadata["step"] for s in remote.get_state_history(thread)] == [2, 1, 0, -1]
    assert len(list(remote.get_state_history(thread, limit=3))) == 3


@pytest.mark.anyio
async def test_the_async_methods(remote, thread):
    assert texts(await remote.ainvoke(say("a"), thread)) == ["a", "hi a"]
    assert [list(update) async for update in remote.astream(say("b"), thread)] == [["reply"]]
    await remote.aupdate_state(thread, {"turns": 9})
    assert (await remote.aget_state(thread)).values["turns"] == 9
    assert [s.values["turns"] async for s in remote.aget_state_history(thread, limit=2)] == [9, 2]
    assert "reply" in (await remote.aget_graph()).nodes


def test_as_a_node_it_passes_questions_up_and_answers_down(remote, thread):
    builder = StateGraph(MessagesState).add_node(remote).add_edge(START, "chat")
    graph = builder.compile(InMemorySaver())
    assert graph.invoke(say("ask"), thread)["__interrupt__"][0].value == "Who?"
    assert graph.invoke(None, thread)["__interrupt__"][0].value == "Who?"
    assert graph.invoke(Command(resume="a"), thread)["__interrupt__"][0].value == "Who else?"
    assert texts(graph.invoke(Command(resume="b"), thread)) == ["ask", "hi ab"]
