import subprocess
import sys
import threading
import time
from typing import Annotated, NotRequired

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool

from stepgraph import START, Command, InMemorySaver, StateGraph, interrupt
from stepgraph.agents import AgentState, create_agent
from stepgraph.agents.middleware import HumanInTheLoopMiddleware, ModelCallLimitMiddleware
from stepgraph.agents.middleware.types import PrivateStateAttr
from stepgraph.checks import check
from stepgraph.graph import MessagesState
from stepgraph.prebuilt import ToolNode, ToolRuntime
from tests.support.agents import THREAD, Scripted, call, calling, on_both_drivers, said

HI = {"messages": ["hi"]}


@tool
def double(number: int) -> int:
    """Double it."""
    return number * 2


@on_both_drivers
def test_the_loop(run):
    model = Scripted(calling(call("double", number=1), call("double", number=2)), "done")
    result = run(create_agent(model, [double], system_prompt="Be brief.", name="desk"), HI)
    assert said(result) == ["2", "4", "done"]
    assert [m.type for m in model.requests[1]] == ["system", "human", "ai", "tool", "tool"]
    assert result["messages"][-1].name == "desk"


@on_both_drivers
def test_bad_calls_go_back_to_the_model(run):
    garbled = AIMessage("", invalid_tool_calls=[{"name": "double", "args": "{nu", "id": "g"}])
    model = Scripted(calling(call("double", number="x"), call("triple")), garbled, "sorry")
    wrong_type, unknown, not_json, last = said(run(create_agent(model, [double]), HI))
    assert "valid integer" in wrong_type
    assert "not a valid tool" in unknown
    assert "not valid JSON" in not_json
    assert last == "sorry"


def test_a_direct_tool_ends_the_run_once_it_works():
    direct = double.model_copy(update={"return_direct": True})
    model = Scripted(calling(call("double")), calling(call("double", number=4)))
    assert said(create_agent(model, [direct]).invoke(HI))[1:] == ["8"]


def edges(agent):
    return {(edge.source, edge.target) for edge in agent.get_graph().edges}


def test_it_passes_the_checks_and_is_drawn_as_it_runs():
    plain = create_agent(Scripted(), [double], checkpointer=InMemorySaver())
    assert edges(plain) == {
        ("__start__", "model"), ("model", "tools"), ("tools", "model"), ("model", "__end__")
    }  # fmt: skip
    middleware = [ModelCallLimitMiddleware(run_limit=2), HumanInTheLoopMiddleware({"double": True})]
    full = create_agent(Scripted(), [double], middleware=middleware)
    limit, review = "ModelCallLimitMiddleware.before_model", "HumanInTheLoopMiddleware.after_model"
    assert edges(full) == {
        ("__start__", limit), (limit, "model"), (limit, "__end__"), ("model", review),
        (review, "tools"), (review, limit), (review, "__end__"), ("tools", limit),
    }  # fmt: skip
    assert check(plain) == check(full) == check(create_agent(Scripted())) == []


def test_private_keys_are_neither_taken_nor_shown():
    class State(AgentState):
        city: str
        never_written: int
        clearance: NotRequired[Annotated[str, PrivateStateAttr]]

    @tool
    def promote(runtime: ToolRuntime) -> Command:
        """Promote."""
        answer = ToolMessage(str(runtime.state.get("clearance")), tool_call_id=runtime.tool_call_id)
        return Command(update={"clearance": "top", "messages": [answer]})

    agent = create_agent(Scripted(calling(call("promote")), "ok"), [promote], state_schema=State)
    states = list(agent.stream(HI | {"city": "Oslo", "clearance": "x"}, stream_mode="values"))
    assert {key for state in states for key in state} == {"messages", "city"}
    assert said(states[-1]) == ["None", "ok"]


@on_both_drivers
def test_parallel_tools_all_reach_the_parent(run):
    class Trip(MessagesState):
        flight: str
        hotel: str

    @tool
    def book(what: str) -> Command:
        """Book it."""
        return Command(graph=Command.PARENT, update={what: "booked"})

    model = Scripted(calling(call("book", what="flight"), call("book", what="hotel")))
    builder = StateGraph(Trip).add_node("agent", create_agent(model, [book]))
    result = run(builder.add_edge(START, "agent").compile(), HI)
    assert (result["flight"], result["hotel"]) == ("booked", "booked")


@on_both_drivers
def test_an_agent_inside_a_tool_can_pause(run):
    @tool
    def confirm() -> str:
        """Confirm."""
        return interrupt("Sure?")

    inner = create_agent(Scripted(calling(call("confirm")), "confirmed"), [confirm])

    @tool
    def delegate() -> str:
        """Delegate."""
        return " ".join(said(inner.invoke(HI)))

    model = Scripted(calling(call("delegate"), call("double", number=1)), "done")
    agent = create_agent(model, [delegate, double], checkpointer=InMemorySaver())
    assert run(agent, HI, THREAD)["__interrupt__"][0].value == "Sure?"
    assert said(run(agent, Command(resume="yes"), THREAD)) == ["yes confirmed", "2", "done"]


def test_a_call_edited_at_a_breakpoint_runs_as_edited():
    model, saver = Scripted(calling(call("double", number=1)), "done"), InMemorySaver()
    agent = create_agent(model, [double], checkpointer=saver, interrupt_before=["tools"])
    asked = agent.invoke(HI, THREAD)["messages"][-1]
    asked.tool_calls[0]["args"] = {"number": 21}
    agent.update_state(THREAD, {"messages": [asked]})
    assert said(agent.invoke(None, THREAD)) == ["42", "done"]


def test_tokens_stream_with_the_agents_name():
    pieces = list(create_agent(Scripted("ok"), name="desk").stream(HI, stream_mode="messages"))
    assert [piece.text for piece, _ in pieces if piece.text] == ["o", "k"]
    assert {(m["langgraph_node"], m["lc_agent_name"]) for _, m in pieces} == {("model", "desk")}


def test_a_missing_provider_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_anthropic", None)
    with pytest.raises(ImportError, match="pip install langchain-anthropic"):
        create_agent("anthropic:some-model")


def test_it_needs_neither_langchain_nor_langgraph():
    code = """
import sys
import threading
import time
sys.modules["langchain"] = sys.modules["langgraph"] = None
from stepgraph.agents import create_agent
create_agent("nonsense")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert 'Write "provider:name"' in done.stderr


@on_both_drivers
@pytest.mark.parametrize("as_one_task", [False, True])
def test_a_sync_tool_is_not_repeated_because_its_sibling_failed(run, as_one_task):
    paying, failed, payments = threading.Event(), threading.Event(), []

    def pay() -> str:
        """Pay."""
        paying.set()
        failed.wait(30)
        time.sleep(0.05)  # for the failure to be noticed
        payments.append(1)
        return "paid"

    def flaky() -> str:
        """Fail once."""
        if failed.is_set():
            return "fine"
        paying.wait(30)
        failed.set()
        raise OSError("down")

    asked, saver = calling(call("pay"), call("flaky")), InMemorySaver()
    graph, input = create_agent(Scripted(asked, ""), [pay, flaky], checkpointer=saver), HI
    if as_one_task:
        builder = StateGraph(MessagesState).add_node(ToolNode([pay, flaky]))
        graph, input = builder.add_edge(START, "tools").compile(saver), {"messages": [asked]}
    with pytest.raises(OSError, match="down"):
        run(graph, input, THREAD)
    assert said(run(graph, None, THREAD)) == ["paid", "fine"]
    assert payments == [1]


def test_its_schemas_hold_only_public_keys():
    agent = create_agent(Scripted(), middleware=[ModelCallLimitMiddleware(run_limit=1)])
    assert list(agent.get_input_jsonschema()["properties"]) == ["messages"]
    assert list(agent.get_output_jsonschema()["properties"]) == ["messages", "structured_response"]


@pytest.mark.filterwarnings("ignore:This API is in beta")
def test_as_a_tool_it_takes_messages_with_roles():
    helper = create_agent(Scripted("done")).as_tool(name="helper", description="Help.")
    assert said(helper.invoke({"messages": [{"role": "user", "content": "hi"}]})) == ["done"]
