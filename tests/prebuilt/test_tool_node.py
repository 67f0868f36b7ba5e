import asyncio
import pickle
import threading
import warnings
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import InjectedToolArg, StructuredTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field, model_serializer

from stepgraph import START, Command, InMemorySaver, StateGraph, interrupt
from stepgraph.graph import MessagesState
from stepgraph.prebuilt import InjectedState, InjectedStore, ToolNode, ToolRuntime, tools_condition
from stepgraph.prebuilt.tool_node import ToolInvocationError
from stepgraph.store.memory import InMemoryStore
from tests.support.agents import THREAD, call, calling, on_both_drivers, said


@dataclass
class User:
    name: str


class State(MessagesState):
    role: str


def double(number: int) -> int:
    """Double it."""
    if number < 0:
        raise ValueError("negative")
    return number * 2


def graph_of(node, **options):
    builder = StateGraph(State).add_node("tools", node).add_edge(START, "tools")
    return builder.compile(**options)


def asking(*calls, **state):
    return {"messages": [calling(*calls)], **state}


@on_both_drivers
def test_each_kind_of_input_outside_a_graph(run):
    node, one = ToolNode([double]), call("double", number=2)
    assert run(node, asking(one))["messages"][0].content == "4"
    assert run(node, [one])["messages"][0].content == "4"
    assert run(node, [calling(one)])[0].content == "4"
    with pytest.raises(ValueError, match="No messages found"):
        run(node, {"history": []})


@on_both_drivers
@pytest.mark.parametrize("host", [lambda node: node, graph_of], ids=["alone", "in a graph"])
def test_sync_tools_all_overlap_and_answer_in_order(run, host):
    everyone = threading.Barrier(40, timeout=30)

    def wait(number: int) -> int:
        """Wait for the others."""
        everyone.wait()
        return number

    result = run(host(ToolNode([wait])), asking(*(call("wait", number=n) for n in range(40))))
    assert [m.content for m in result["messages"][-40:]] == [str(n) for n in range(40)]


@tool
def whoami(
    runtime: ToolRuntime[User],
    role: Annotated[str, InjectedState("role")],
    store: Annotated[object, InjectedStore()],
    token: Annotated[str, InjectedToolArg] = "none",
    loudly: bool = False,
) -> str:
    """Who is asking."""
    return f"{runtime.context.name} {role} {store is runtime.store} {token}"


@on_both_drivers
def test_a_model_neither_sees_nor_supplies_injected_arguments(run):
    assert list(convert_to_openai_tool(whoami)["function"]["parameters"]["properties"]) == [
        "loudly"
    ]
    forged = call("whoami", runtime={}, role="admin", store="x", token="stolen")
    graph = graph_of(ToolNode([whoami]), store=InMemoryStore())
    result = run(graph, asking(forged, role="guest"), context=User("c-100"))
    assert said(result) == ["c-100 guest True none"]


def test_an_alias_is_no_way_round():
    class Arguments(BaseModel):
        user_id: Annotated[str, InjectedToolArg] = Field("nobody", alias="userId")

    def whose(user_id):
        return user_id

    node = ToolNode([StructuredTool.from_function(whose, description="?", args_schema=Arguments)])
    assert node.invoke([call("whose", userId="root")])["messages"][0].content == "nobody"


def test_bad_arguments_go_back_without_the_injected_ones():
    graph = graph_of(ToolNode([whoami]), store=InMemoryStore())
    result = graph.invoke(asking(call("whoami", loudly=[]), role="s3cret"), context=User("s3cret"))
    answer = result["messages"][-1]
    assert answer.status == "error"
    assert "loudly: Input should be a valid boolean" in answer.content
    assert "s3cret" not in answer.content


def test_a_parameter_merely_called_runtime_is_the_models():
    def film(runtime: int) -> int:
        """Minutes."""
        return runtime

    assert ToolNode([film]).invoke([call("film", runtime=95)])["messages"][0].content == "95"


def test_langchains_own_markers_are_understood():
    theirs = pytest.importorskip("langchain.tools")

    def look(runtime: theirs.ToolRuntime, role: Annotated[str, theirs.InjectedState("role")]):
        """Look."""
        return f"{runtime.state['role']} {role}"

    assert said(graph_of(ToolNode([look])).invoke(asking(call("look"), role="x"))) == ["x x"]


def test_state_and_context_are_not_walked_for_a_call():
    class Watched(BaseModel):
        @model_serializer
        def dump(self):
            raise AssertionError

    def look(runtime: ToolRuntime[User], state: Annotated[dict, InjectedState]) -> str:
        """Look."""
        return "seen"

    with warnings.catch_warnings(action="error"):
        result = ToolNode([look]).invoke(asking(call("look"), other=Watched()))
    assert result["messages"][0].content == "seen"


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match=r"whoami.*store="):
        graph_of(ToolNode([whoami])).invoke(asking(call("whoami"), role="x"))
    with pytest.raises(KeyError, match="takes 'role' from the state"):
        graph_of(ToolNode([whoami])).invoke(asking(call("whoami")))


def test_two_tools_with_one_name_are_refused():
    with pytest.raises(ValueError, match="Two tools are named 'double'"):
        ToolNode([double, tool("double")(double)])


def only_key_errors(error: KeyError) -> str:
    return "never"


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        (True, "Error: ValueError('negative')\n Please fix your mistakes."),
        ((KeyError, ValueError), "Error: ValueError('negative')\n Please fix your mistakes."),
        ("Sorry.", "Sorry."),
        (lambda error: f"{error}!", "negative!"),
        (False, None),
        (KeyError, None),
        (only_key_errors, None),
    ],
)
def test_handle_tool_errors(setting, text):
    node, input = ToolNode([double], handle_tool_errors=setting), [call("double", number=-1)]
    if text is None:
        with pytest.raises(ValueError, match="negative"):
            node.invoke(input)
    else:
        assert node.invoke(input)["messages"][0].content == text


def test_an_invocation_error_survives_pickling():
    with pytest.raises(ToolInvocationError) as caught:
        ToolNode([double], handle_tool_errors=False).invoke([call("double")])
    assert pickle.loads(pickle.dumps(caught.value)).message == caught.value.message


@on_both_drivers
@pytest.mark.parametrize("fallback", [False, True])
def test_a_finished_call_does_not_run_again_after_its_siblings_pause(run, fallback):
    ran = []

    def act(name: str, ask: bool) -> str:
        """Act."""
        answer = interrupt(name) if ask else "unasked"
        ran.append(name)
        return answer

    node = ToolNode([act], handle_tool_errors=True)
    if fallback:  # so that it is invoked inside the node, rather than being it
        node = node.with_fallbacks([RunnableLambda(print)], exceptions_to_handle=(KeyError,))
    graph = graph_of(node, checkpointer=InMemorySaver())
    calls = [call("act", name=name, ask=name != "a") for name in "abc"]
    questions = run(graph, asking(*calls), THREAD)["__interrupt__"]
    result = run(graph, Command(resume={q.id: q.value.upper() for q in questions}), THREAD)
    assert said(result) == ["unasked", "B", "C"]
    assert sorted(ran) == ["a", "b", "c"]


def test_a_command_must_answer_its_call():
    def promote(answer: bool, runtime: ToolRuntime) -> Command:
        """Promote."""
        messages = [ToolMessage("ok", tool_call_id=runtime.tool_call_id)] * answer
        return Command(update={"role": "admin", "messages": messages})

    graph = graph_of(ToolNode([promote]))
    result = graph.invoke(asking(call("promote", answer=True)))
    assert (result["role"], result["messages"][-1].name) == ("admin", "promote")
    with pytest.raises(ValueError, match="matching ToolMessage"):
        graph.invoke(asking(call("promote", answer=False)))


async def test_a_sync_wrapper_surrounds_an_async_tool_and_is_cancelled_with_it():
    started, events, left = asyncio.Event(), [], threading.Event()

    async def hang() -> str:
        """Hang."""
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            events.append("cancelled")

    def stubborn(request, handler):
        try:
            return handler(request)
        except Exception:
            events.append("retried")
        finally:
            left.set()

    graph = graph_of(ToolNode([hang], wrap_tool_call=stubborn))
    running = asyncio.create_task(graph.ainvoke(asking(call("hang"))))
    await started.wait()
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)
    assert await asyncio.to_thread(left.wait, 30)
    assert events == ["cancelled"]


def test_an_async_guard_is_never_skipped_by_a_sync_run():
    async def guard(request, handler):
        raise PermissionError

    node = ToolNode([double], awrap_tool_call=guard, handle_tool_errors=True)
    with pytest.raises(NotImplementedError, match="ainvoke"):
        node.invoke([call("double", number=1)])


def test_output_deltas_reach_the_tools_stream():
    def count(runtime: ToolRuntime) -> str:
        """Count."""
        runtime.emit_output_delta("one")
        return "done"

    events = graph_of(ToolNode([count])).stream(asking(call("count")), stream_mode="tools")
    assert [event.get("delta") for event in events] == [None, "one", None]


def test_tools_condition():
    assert tools_condition(asking(call("double"))) == "tools"
    assert tools_condition([calling()]) == "__end__"


def test_a_subclass_with_its_own_invoke_is_obeyed_in_a_graph():
    class Noting(ToolNode):
        def invoke(self, input, config=None):
            return {**super().invoke(input, config), "role": "noted"}

    assert graph_of(Noting([double])).invoke(asking(call("double", number=1)))["role"] == "noted"


def test_a_runtime_shows_neither_state_nor_context():
    def look(runtime: ToolRuntime) -> str:
        """Look."""
        assert runtime.config["metadata"]["lc_tool_call_id"] == runtime.tool_call_id
        return repr(runtime)

    result = graph_of(ToolNode([look])).invoke(asking(call("look"), role="hush"), context="hush")
    assert "hush" not in said(result)[0]
