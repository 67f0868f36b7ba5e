import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from pydantic import BaseModel

from stepgraph.checks import check
from stepgraph.prebuilt import create_react_agent
from stepgraph.prebuilt.chat_agent_executor import AgentState, AgentStatePydantic
from tests.support.agents import Scripted, call, calling, on_both_drivers, said

HI = {"messages": ["hi"]}


@tool
def ping() -> str:
    """Ping."""
    return "pong"


@on_both_drivers
@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("schema", [AgentState, AgentStatePydantic])
def test_the_loop_with_both_hooks(run, version, schema):
    model = Scripted(calling(call("ping"), call("ping")), "done")
    agent = create_react_agent(
        model,
        [ping],
        prompt="Be brief.",
        pre_model_hook=lambda state: {"llm_input_messages": [HumanMessage("short")]},
        post_model_hook=lambda state: None,
        state_schema=schema,
        version=version,
    )
    assert said(run(agent, HI)) == ["pong", "pong", "done"]
    assert [message.text for message in model.requests[1]] == ["Be brief.", "short"]
    assert check(agent) == []


@on_both_drivers
def test_a_model_and_a_prompt_chosen_for_each_call(run):
    models = {"a": Scripted("from a"), "b": Scripted("from b")}
    agent = create_react_agent(lambda state, rt: models[rt.context], [], prompt=lambda state: "P")
    assert said(run(agent, HI, context="b")) == ["from b"]
    assert models["b"].requests[0][0].text == "P"


def test_a_call_that_the_hook_answers_does_not_run():
    def veto(state):
        calls = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage("no", tool_call_id=each["id"]) for each in calls]}

    agent = create_react_agent(Scripted(calling(call("ping")), "ok"), [ping], post_model_hook=veto)
    assert said(agent.invoke(HI)) == ["no", "ok"]


def test_it_stops_before_the_recursion_limit():
    agent = create_react_agent(Scripted(*(calling(call("ping")) for _ in range(9))), [ping])
    assert said(agent.invoke(HI, {"recursion_limit": 4}))[-1].startswith("Sorry, need more steps")


def test_return_direct():
    direct = ping.model_copy(update={"return_direct": True})
    assert said(create_react_agent(Scripted(calling(call("ping"))), [direct]).invoke(HI)) == [
        "pong"
    ]


def test_a_structured_response():
    class Verdict(BaseModel):
        good: bool

    class Judge(Scripted):
        def with_structured_output(self, schema):
            return RunnableLambda(lambda messages: schema(good=messages[0].text == "Judge."))

    agent = create_react_agent(Judge("done"), [], response_format=("Judge.", Verdict))
    assert agent.invoke(HI)["structured_response"] == Verdict(good=True)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="corresponding ToolMessage"):
        create_react_agent(Scripted(), [ping]).invoke({"messages": [calling(call("ping"))]})
    with pytest.raises(ValueError, match=r"Missing tools: \['ping'\]"):
        create_react_agent(Scripted().bind(tools=[]), [ping])
