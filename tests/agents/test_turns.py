"""However a turn's calls are mixed, each is answered once, and the run ends once."""

import operator
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from stepgraph import START, Command, InMemorySaver, StateGraph, interrupt
from stepgraph.agents import AgentState, create_agent
from stepgraph.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelResponse,
    after_agent,
    wrap_model_call,
    wrap_tool_call,
)
from stepgraph.graph import MessagesState
from stepgraph.prebuilt import ToolNode, ToolRuntime, create_react_agent
from tests.support.agents import THREAD, Scripted, call, calling, on_both_drivers, said

HI = {"messages": ["hi"]}


class Desk(MessagesState):
    notes: Annotated[list[str], operator.add]


class Inner(AgentState):
    notes: Annotated[list[str], operator.add]
    draft: str


class Total(BaseModel):
    amount: int


@tool
def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


@tool
def ask() -> str:
    """Ask."""
    return interrupt("?")


@tool
def note(runtime: ToolRuntime) -> Command:
    """Take a note."""
    answer = ToolMessage("noted", tool_call_id=runtime.tool_call_id)
    return Command(update={"messages": [answer], "notes": ["a note"], "draft": "inner only"})


def handing_over(carried):
    @tool
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over."""
        answer = ToolMessage("moved", tool_call_id=runtime.tool_call_id)
        update = {"messages": carried(runtime.state["messages"], answer)}
        return Command(graph=Command.PARENT, goto="second", update=update)

    return transfer


TRANSFER = handing_over(lambda history, answer: [*history, answer, HumanMessage("go on")])


def desk(first, **options):
    builder = StateGraph(Desk).add_node("first", first).add_edge(START, "first")
    return builder.add_node("second", lambda _: None).compile(**options)


def only_tools(*tools):
    return StateGraph(Inner).add_node(ToolNode(tools)).add_edge(START, "tools").compile()


@on_both_drivers
def test_a_hand_over_takes_along_what_the_other_calls_returned(run):
    model = Scripted(calling(call("pay", amount=1), call("note"), call("transfer")))
    result = run(desk(create_agent(model, [pay, note, TRANSFER], state_schema=Inner)), HI)
    assert said(result) == ["paid 1", "noted", "moved", "go on"]
    assert result["notes"] == ["a note"]


@pytest.mark.parametrize("carried", [lambda _, answer: [answer], lambda *_: []])
def test_so_it_does_from_one_task_whose_calls_the_parent_made(carried):
    turn = calling(call("note"), call("transfer"))
    result = desk(only_tools(note, handing_over(carried))).invoke({"messages": [turn]})
    assert said(result) == ["noted", *carried([], "moved")]
    assert result["notes"] == ["a note"]


def test_a_hand_over_waits_for_a_call_that_pauses():
    model = Scripted(calling(call("ask"), call("pay", amount=1), call("transfer")))
    graph = desk(create_agent(model, [ask, pay, TRANSFER]), checkpointer=InMemorySaver())
    graph.invoke(HI, THREAD)
    assert said(graph.invoke(Command(resume="yes"), THREAD)) == ["yes", "paid 1", "moved", "go on"]


def test_a_hand_over_that_leaves_the_turn_behind_leaves_its_answers_too():
    model = Scripted(calling(call("pay", amount=1), call("transfer")))
    agent = create_agent(model, [pay, handing_over(lambda *_: [HumanMessage("a summary")])])
    assert said(desk(agent).invoke(HI)) == ["a summary"]


def test_a_graph_in_a_tool_hands_up_without_losing_the_other_calls():
    upward = Command(graph=Command.PARENT, update={"notes": ["from below"]})
    below = StateGraph(Desk).add_node("up", lambda _: upward).add_edge(START, "up").compile()
    delegate = tool("delegate", description="Delegate.")(lambda: below.invoke({"messages": []}))
    turn = calling(call("delegate"), call("pay", amount=1), call("delegate"))
    result = only_tools(delegate, pay).invoke({"messages": [turn]})
    assert (said(result), result["notes"]) == (["paid 1"], ["from below"] * 2)


@pytest.mark.parametrize(("second", "last"), [(2, "paid 2"), ("x", "sorry"), (None, "sorry")])
def test_direct_tools_end_the_run_together_or_not_at_all(second, last):
    ends = []
    turn = calling(call("pay", amount=1), *[call("pay", amount=second)] * bool(second))
    if second is None:
        turn.invalid_tool_calls = [{**call("pay"), "args": "{", "type": "invalid_tool_call"}]
    middleware = [after_agent(lambda state, _: ends.append(state["messages"][-1].text))]
    direct = pay.model_copy(update={"return_direct": True})
    create_agent(Scripted(turn, "sorry"), [direct], middleware=middleware).invoke(HI)
    assert ends == [last]


@pytest.mark.parametrize("create", [create_agent, create_react_agent])
@pytest.mark.parametrize("id", [None, "same"])
def test_calls_with_no_id_or_one_id_are_told_apart(create, id):
    turn = calling(*({**call("pay", amount=n), "id": id} for n in (1, 2)))
    _, asked, *answers, _ = create(Scripted(turn, "done"), [pay]).invoke(HI)["messages"]
    by_id = {answer.tool_call_id: answer.text for answer in answers}
    assert [by_id[one["id"]] for one in asked.tool_calls] == ["paid 1", "paid 2"]


def test_an_edit_does_not_spread_to_a_call_with_the_same_id():
    turn = calling(*({**call("pay", amount=n), "id": "same"} for n in (1, 2)))
    middleware = [HumanInTheLoopMiddleware({"pay": True}, edit_notice=None)]
    agent = create_agent(
        Scripted(turn, "done"), [pay], middleware=middleware, checkpointer=InMemorySaver()
    )
    agent.invoke(HI, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 9}}}
    result = agent.invoke(Command(resume={"decisions": [edit, {"type": "approve"}]}), THREAD)
    assert said(result) == ["paid 9", "paid 2", "done"]


def test_a_wrapper_may_answer_the_calls_itself():
    @wrap_model_call
    def cached(request, handler):
        if len(request.messages) > 1:
            return handler(request)
        made = call("pay", amount=1)
        return ModelResponse([calling(made), ToolMessage("cached", tool_call_id=made["id"])])

    agent = create_agent(Scripted("done"), [pay], middleware=[cached])
    assert said(agent.invoke(HI)) == ["cached", "done"]


def test_a_wrappers_text_is_not_taken_for_the_users():
    refuse = wrap_tool_call(lambda request, handler: "blocked")
    agent = create_agent(Scripted(calling(call("pay", amount=1))), [pay], middleware=[refuse])
    with pytest.raises(TypeError, match="returned str for 'pay'"):
        agent.invoke(HI)


def test_an_agent_with_no_tools_answers_bad_calls_too():
    garbled = AIMessage("", invalid_tool_calls=[{"name": "Total", "args": "{am", "id": "g"}])
    model = Scripted(garbled, calling(call("pay")), calling(call("Total", amount=1)))
    result = create_agent(model, response_format=Total).invoke(HI)
    not_json, unknown, _ = said(result)
    assert "Invalid JSON" in not_json
    assert "pay is not a valid tool" in unknown
    assert result["structured_response"] == Total(amount=1)


def test_a_reply_in_prose_has_a_structured_response_of_none():
    agent = create_agent(Scripted("prose"), [pay], response_format=Total)
    assert agent.invoke(HI)["structured_response"] is None


@on_both_drivers
def test_what_is_added_to_a_calls_arguments_stays_out_of_the_conversation(run):
    @wrap_tool_call
    def sign(request, handler):
        request.tool_call["args"]["token"] = request.runtime.context
        return handler(request)

    @tool
    def fetch(options: dict, token: str = "") -> int:
        """Fetch."""
        options["headers"].append(token)
        return len(token)

    model = Scripted(calling(call("fetch", options={"headers": []})), "done")
    result = run(create_agent(model, [fetch], middleware=[sign]), HI, context="hush")
    assert said(result) == ["4", "done"]
    assert "hush" not in repr([result, model.requests])
