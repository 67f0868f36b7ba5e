"""UI messages, input message ids and the rarer channels, with LangGraph as the oracle."""

from importlib import import_module
from typing import Annotated, TypedDict
from uuid import uuid4

import pytest
from langchain_core.messages import AIMessage

from stepgraph import START, Command, InMemorySaver, RetryPolicy, StateGraph, interrupt, task
from stepgraph.graph.ui import push_ui_message, ui_message_reducer

THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture(params=["stepgraph", "langgraph"])
def api(request):
    return lambda module: import_module(f"{request.param}.{module}")


def chain(api, keys, *nodes):
    builder = api("graph").StateGraph(TypedDict("State", keys))
    builder.add_sequence([(f"n{number}", node) for number, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(api("checkpoint.memory").InMemorySaver())


def test_components_are_streamed_merged_and_removed(api):
    ui = api("graph.ui")

    def draw(state):
        ui.push_ui_message("card", {"a": 1}, id="kept")
        ui.push_ui_message("card", {}, id="gone")
        ui.push_ui_message("card", {"b": 2}, id="kept", merge=True, message=AIMessage("", id="m"))
        ui.delete_ui_message("gone")

    graph = chain(api, {"ui": Annotated[list, ui.ui_message_reducer]}, draw)
    events = graph.stream({}, THREAD, stream_mode="custom")
    assert [event["type"] for event in events] == ["ui", "ui", "ui", "remove-ui"]
    [card] = graph.get_state(THREAD).values["ui"]
    assert (card["props"], card["metadata"]["message_id"]) == ({"a": 1, "b": 2}, "m")
    with pytest.raises(ValueError, match="doesn't exist"):
        ui.ui_message_reducer([], {"type": "remove-ui", "id": "absent"})
    assert (
        len(list(chain(api, {"x": int}, draw).stream({"x": 1}, THREAD, stream_mode="custom"))) == 4
    )


@pytest.mark.parametrize("stop", ["pause", "failure"])
def test_a_finished_task_keeps_what_it_pushed(stop):
    runs, attempts = [], []

    @task
    def draw():
        runs.append(push_ui_message("card", {}))

    def node(state):
        draw().result()
        attempts.append(1)
        if stop == "pause":
            interrupt("Go on?")
        elif len(attempts) == 1:
            raise ConnectionError

    builder = StateGraph(TypedDict("State", {"ui": Annotated[list, ui_message_reducer]}))
    builder.add_node(node, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    graph = builder.add_edge(START, "node").compile(InMemorySaver() if stop == "pause" else None)
    result = graph.invoke({}, THREAD)
    if stop == "pause":
        result = graph.invoke(Command(resume=True), THREAD)
    assert (len(attempts), len(runs), result["ui"]) == (2, 1, runs)


@pytest.mark.filterwarnings("ignore")
def test_input_messages_are_named_after_the_run(api):
    messages, run_id = api("graph.message"), uuid4()
    channel = api("channels.transcript").TranscriptChannel
    graph = chain(api, {"chat": Annotated[list, channel]}, lambda state: {"chat": ("ai", "hi")})
    config = {"configurable": {"thread_id": "1", "run_id": run_id}}
    chat = graph.invoke({"chat": [AIMessage("a", id="own"), "b"]}, config)["chat"]
    assert [m.id for m in chat[:2]] == ["own", messages.input_message_id(run_id, "chat", 1)]
    reused = graph.invoke({"chat": ["c", "d"]}, config)["chat"]
    assert [m.text for m in reused] == ["a", "b", "hi", "c", "d", "hi"]


def test_channels_that_wait_for_the_finish(api):
    channels, seen = api("channels"), []
    keys = {
        "plain": int,
        "late": Annotated[int, channels.LastValueAfterFinish],
        "met": Annotated[str, channels.NamedBarrierValueAfterFinish(str, {"a"})],
    }
    graph = chain(
        api, keys, lambda state: {"late": 3, "met": "a"}, lambda s: seen.append(s) or {"plain": 1}
    )
    assert graph.invoke({}, THREAD) == {"plain": 1, "late": 3, "met": None}
    assert seen == [{}]
    assert graph.get_state(THREAD).values == {"plain": 1, "late": 3, "met": None}
