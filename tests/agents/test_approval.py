import pytest
from langchain_core.tools import tool

from stepgraph import Command, InMemorySaver
from stepgraph.agents import create_agent
from stepgraph.agents.middleware import HumanInTheLoopMiddleware, after_model
from tests.support.agents import THREAD, Scripted, call, calling, on_both_drivers, said

HI = {"messages": ["hi"]}
APPROVE = {"type": "approve"}


@tool
def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


def agent_of(amounts, gate=True, others=(), **options):
    model = Scripted(calling(*(call("pay", amount=amount) for amount in amounts)), "done")
    middleware = [HumanInTheLoopMiddleware({"pay": gate}, **options), *others]
    return create_agent(model, [pay], middleware=middleware, checkpointer=InMemorySaver())


def edit(amount, name="pay"):
    return {"type": "edit", "edited_action": {"name": name, "args": {"amount": amount}}}


def deciding(*decisions):
    return Command(resume={"decisions": list(decisions)})


@on_both_drivers
def test_each_decision(run):
    agent = agent_of([1, 2, 3, 4])
    (question,) = run(agent, HI, THREAD)["__interrupt__"]
    assert [action["args"]["amount"] for action in question.value["action_requests"]] == [
        1,
        2,
        3,
        4,
    ]
    reject, respond = {"type": "reject", "message": "no"}, {"type": "respond", "message": "by hand"}
    result = run(agent, deciding(APPROVE, edit(20), reject, respond), THREAD)
    rejected, answered, approved, edited, _ = said(result)
    assert (rejected[-10:], answered, approved) == ("reason: no", "by hand", "paid 1")
    assert edited.endswith('pay with {"amount": 20}.\n\npaid 20')


@pytest.mark.parametrize(
    "answer", [deciding(), deciding(edit(1)), deciding({"type": "yes"}), Command(resume=True)]
)
def test_a_bad_answer_leaves_the_question_open(answer):
    agent = agent_of([1], {"allowed_decisions": ["approve", "reject"]})
    questions = agent.invoke(HI, THREAD)["__interrupt__"]
    with pytest.raises(ValueError, match="validation error"):
        agent.invoke(answer, THREAD)
    assert list(agent.get_state(THREAD).interrupts) == list(questions)
    assert said(agent.invoke(deciding(APPROVE), THREAD)) == ["paid 1", "done"]


def test_when_and_description_read_the_context():
    gate = {
        "allowed_decisions": ["approve"],
        "when": lambda request: request.tool_call["args"]["amount"] > request.runtime.context,
        "description": lambda call, state, runtime: f"over {runtime.context}",
    }
    agent = agent_of([5, 500], gate)
    (question,) = agent.invoke(HI, THREAD, context=100)["__interrupt__"]
    assert [action["description"] for action in question.value["action_requests"]] == ["over 100"]
    assert said(agent.invoke(deciding(APPROVE), THREAD, context=100))[:2] == ["paid 5", "paid 500"]


def test_a_jump_to_the_tools_does_not_skip_the_review():
    hurry = after_model(lambda state, runtime: {"jump_to": "tools"}, can_jump_to=["tools"])
    agent = agent_of([1], others=[hurry])
    assert said(agent.invoke(HI, THREAD)) == []
    assert said(agent.invoke(deciding(APPROVE), THREAD)) == ["paid 1", "done"]


@on_both_drivers
def test_one_question_for_each_call(run):
    agent = agent_of([1, 2], interrupt_mode="per_call")
    first, second = run(agent, HI, THREAD)["__interrupt__"]
    assert (first.value["type"], second.value["args"]) == ("tool_approval", {"amount": 2})
    for wrong in edit("many"), edit(1, name="other"):
        with pytest.raises(ValueError, match="edited_action"):
            run(agent, Command(resume={first.id: wrong}), THREAD)
    result = run(agent, Command(resume={first.id: edit(7), second.id: APPROVE}), THREAD)
    assert [text[-6:] for text in said(result)] == ["paid 7", "paid 2", "done"]


@pytest.mark.parametrize(
    "gate", [{}, None, {"allowed": ["approve"]}, {"allowed_decisions": ["ok"]}]
)
def test_a_misspelt_gate_is_refused(gate):
    with pytest.raises(ValueError, match="allowed_decisions"):
        HumanInTheLoopMiddleware({"pay": gate})
