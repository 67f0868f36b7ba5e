from unittest.mock import MagicMock

import langsmith
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.context import collect_runs, tracing_v2_enabled

from stepgraph import Command, InMemorySaver, RetryPolicy, interrupt, task
from stepgraph.callbacks import GraphCallbackHandler
from stepgraph.graph import START, StateGraph
from stepgraph.types import TracePolicy, omit_payload
from tests.bridge.helpers import THREAD, Count, Recorder, echo, increment, model, single, tree

ONE = {"count": 1}


@task
def ask(question):
    return model().invoke(question)


def work(state):
    ask("?").result()
    echo.invoke({"text": "x"})
    return increment(state)


def choose(_):
    model().invoke("Where to?")
    return "inner"


def nested():
    builder = StateGraph(Count).add_node(work).add_node("inner", single(increment))
    return builder.add_edge(START, "work").add_conditional_edges("work", choose).compile()


MODEL = ["GenericFakeChatModel"]
TREE = {
    "LangGraph": [
        {"work": [{"ask": MODEL}, "echo", {"choose": MODEL}]},
        {"inner": [{"LangGraph": ["node"]}]},
    ]
}


def sent(client):
    return [call.kwargs for call in client.create_run.call_args_list]


async def test_runs_nest_on_either_driver():
    recorder = Recorder()
    nested().invoke(ONE, recorder.config)
    await nested().ainvoke(ONE, recorder.config)
    list(nested().stream(ONE, recorder.config, stream_mode="messages"))
    assert recorder.trees() == [TREE] * 3


def test_a_nodes_payloads_and_labels():
    recorder = Recorder()
    graph = single(increment, metadata={"team": "a"})
    graph.invoke(ONE, recorder.config | THREAD | {"tags": ["mine"], "run_name": "job"})
    [root] = recorder.traced_runs
    [node] = root.child_runs
    assert (root.name, root.outputs) == ("job", {"count": 2})
    assert (node.inputs, node.outputs, node.tags) == (ONE, {"count": 2}, ["graph:step:1", "mine"])
    labels = {"langgraph_node": "node", "langgraph_step": 1, "thread_id": "1", "team": "a"}
    assert labels.items() <= node.metadata.items()


def test_each_attempt_is_a_run():
    recorder, answers = Recorder(), iter([0, 1])
    retry = RetryPolicy(initial_interval=0, retry_on=ZeroDivisionError)
    single(lambda _: {"count": 1 // next(answers)}, retry_policy=retry).invoke(ONE, recorder.config)
    assert [bool(run.error) for run in recorder.traced_runs[0].child_runs] == [True, False]


def test_closing_a_stream_ends_its_runs():
    recorder = Recorder()
    stream = nested().stream(ONE, recorder.config)
    next(stream)
    stream.close()
    assert [run.name for run in recorder.traced_runs] == ["LangGraph"]
    assert not recorder.run_map


def test_bound_and_given_callbacks_each_hear_once():
    bound, given = Recorder(), Recorder()
    graph = single(increment).with_config(bound.config)
    graph.invoke(ONE, {"callbacks": [given, bound]})
    assert bound.trees() == given.trees() == [{"LangGraph": ["node"]}]


def test_collect_runs():
    with collect_runs() as collected:
        nested().invoke(ONE)
    assert [tree(run) for run in collected.traced_runs] == [TREE]


@pytest.mark.parametrize(
    "tracing",
    [
        lambda client: tracing_v2_enabled(client=client),
        lambda client: langsmith.tracing_context(enabled=True, client=client),
    ],
)
def test_a_context_manager_turns_langsmith_on_and_traceables_nest(tracing):
    client = MagicMock()
    helper = langsmith.traceable(name="helper")(increment)
    with tracing(client):
        single(lambda state: helper(state)).invoke(ONE)
    root, node, inner = sent(client)
    assert (inner["name"], inner["parent_run_id"]) == ("helper", node["id"])
    assert node["parent_run_id"] == root["id"]


def test_a_trace_policy_applies_to_tracers_only():
    class Watcher(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, **kwargs):
            seen.append(inputs)

    recorder, seen = Recorder(), []
    policy = TracePolicy(process_inputs=omit_payload, process_outputs=lambda _: {"kept": 0})
    single(increment, trace_policy=policy).invoke(ONE, {"callbacks": [recorder, Watcher()]})
    [node] = recorder.traced_runs[0].child_runs
    assert (node.inputs, node.outputs, seen) == ({}, {"kept": 0}, [ONE, ONE])


async def test_pauses_and_resumes_are_announced():
    class Lifecycle(GraphCallbackHandler):
        async def on_interrupt(self, event):
            seen.append((event.status, [one.value for one in event.interrupts]))
            checkpoints.append(event.checkpoint_id)

        def on_resume(self, event):
            seen.append("resumed")

    seen, checkpoints, config = [], [], THREAD | {"callbacks": [Lifecycle()]}
    graph = single(lambda _: {"count": interrupt("?")}, checkpointer=InMemorySaver())
    await graph.ainvoke(ONE, config, interrupt_before=["node"])
    assert checkpoints == [graph.get_state(THREAD).config["configurable"]["checkpoint_id"]]
    await graph.ainvoke(None, config)
    await graph.ainvoke(Command(resume=1), config)
    assert seen == [("interrupt_before", []), "resumed", ("pending", ["?"]), "resumed"]


@pytest.mark.parametrize("in_a_chain", [False, True])
def test_settings_and_context_reach_neither_traces_nor_checkpoints(in_a_chain):
    def talk(state, config):
        assert config["configurable"]["model"] == "hush-1"
        chain = RunnableLambda(lambda _: "?") | model().with_config(tags=["bound"])
        chain.invoke(0)
        chain.invoke(0, {"metadata": {"label": "shown"}})
        model().invoke("?", {"metadata": {"label": "shown"}})
        return (RunnableLambda(dict) | single(increment)).invoke(state)

    client = MagicMock()
    graph = single(talk, checkpointer=InMemorySaver())
    config = {
        "configurable": {"thread_id": "1", "model": "hush-1", "token": "hush-2"},
        "metadata": {"label": "shown"},
        "callbacks": [LangChainTracer(client=client)],
    }
    bound = graph.bind(context={"key": "hush-3"})
    if in_a_chain:
        (RunnableLambda(dict) | bound).invoke(ONE, config)
    else:
        graph.invoke(ONE, config, **bound.kwargs)
    ours = sent(client)
    stored = [snapshot.metadata for snapshot in graph.get_state_history(THREAD)]
    assert len({run["id"] for run in ours}) == len(ours) > 6
    for labels in (*(run["extra"]["metadata"] for run in ours), *stored):
        assert labels["label"] == "shown"
        assert "hush" not in repr(labels)


def test_with_no_thread_only_a_chains_own_runs_have_its_settings():
    client = MagicMock()
    config = {"configurable": {"user": "shown"}, "callbacks": [LangChainTracer(client=client)]}
    (RunnableLambda(dict) | single(increment)).invoke(ONE, config)
    labelled = [run["name"] for run in sent(client) if "user" in run["extra"]["metadata"]]
    assert labelled == ["RunnableSequence", "dict"]


@pytest.mark.parametrize(
    "wrap", [lambda g: g.bind(), lambda g: g.with_retry(), lambda g: g.with_fallbacks([g])]
)
def test_a_wrapper_does_not_make_a_label_of_the_model(wrap):
    graph = single(increment, checkpointer=InMemorySaver())
    wrap(graph).invoke(ONE, {"configurable": {"thread_id": "1", "model": "hush"}})
    assert "model" not in graph.get_state(THREAD).metadata


def test_a_caller_can_make_a_label_of_the_model():
    graph, recorder = single(work, checkpointer=InMemorySaver()), Recorder()
    labels = {"model": "shown"}
    config = {"configurable": {"thread_id": "1", **labels}, "metadata": labels}
    graph.invoke(ONE, config | recorder.config)
    assert recorder.traced_runs[0].child_runs[0].child_runs[-1].metadata["model"] == "shown"
    assert graph.get_state(THREAD).metadata["model"] == "shown"
