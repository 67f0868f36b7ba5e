import pickle

import pytest
from langchain_core.exceptions import ContextOverflowError, ModelAuthenticationError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from stepgraph import Command, InMemorySaver, interrupt
from stepgraph.agents import create_agent
from stepgraph.agents.middleware import (
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
    after_model,
)
from stepgraph.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from stepgraph.engine.driver import ThreadDriver
from tests.support.agents import THREAD, Scripted, call, calling, on_both_drivers, said

HI = {"messages": ["hi"]}


@tool
def ping() -> str:
    """Ping."""
    return "pong"


def agent_of(model, *middleware, tools=(ping,)):
    return create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())


@on_both_drivers
def test_model_calls_are_limited_by_run_and_by_thread(run):
    model = Scripted(*(calling(call("ping")) for _ in range(9)))
    agent = agent_of(model, ModelCallLimitMiddleware(run_limit=2, thread_limit=3))
    assert said(run(agent, HI, THREAD))[-1].endswith("run limit (2/2)")
    forged = HI | {"thread_model_call_count": 0}
    assert said(run(agent, forged, THREAD))[-1].endswith("thread limit (3/3)")
    assert len(model.requests) == 3


def test_a_hook_that_keeps_jumping_back_is_limited_too():
    again = after_model(lambda state, runtime: {"jump_to": "model"}, can_jump_to=["model"])
    agent = agent_of(Scripted(*"abcd"), ModelCallLimitMiddleware(run_limit=2), again)
    assert said(agent.invoke(HI, THREAD))[:-1] == ["a", "b"]


@on_both_drivers
def test_tool_calls_beyond_the_limit(run):
    def outcome(behavior):
        limit = ToolCallLimitMiddleware(tool_name="ping", run_limit=1, exit_behavior=behavior)
        model = Scripted(calling(call("ping"), call("ping")), "done")
        return said(run(agent_of(model, limit), HI, THREAD))

    refusal = "Tool call limit exceeded. Do not call 'ping' again."
    reached = "'ping' tool call limit reached: run limit exceeded (2/1 calls)."
    assert outcome("continue") == [refusal, "pong", "done"]
    assert outcome("end")[::2] == [refusal, reached]
    with pytest.raises(ToolCallLimitExceededError) as caught:
        outcome("error")
    assert str(pickle.loads(pickle.dumps(caught.value))) == reached


@on_both_drivers
def test_model_retry_inside_fallback(run):
    first, second = Scripted(OSError(), OSError()), Scripted(OSError(), "second")
    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0, on_failure="error")
    assert said(run(agent_of(first, ModelFallbackMiddleware(second), retry), HI, THREAD)) == [
        "second"
    ]
    assert len(first.requests) == len(second.requests) == 2


def test_backoff_and_giving_up(monkeypatch):
    waits = []

    async def sleep(self, seconds):
        waits.append(seconds)

    monkeypatch.setattr(ThreadDriver, "sleep", sleep)
    retry = ModelRetryMiddleware(max_retries=4, max_delay=5, jitter=False)
    result = agent_of(Scripted(*[OSError("down")] * 5), retry).invoke(HI, THREAD)
    assert said(result) == ["Model call failed after 5 attempts with OSError: down"]
    with pytest.raises(ModelAuthenticationError):
        agent_of(Scripted(ModelAuthenticationError("no")), retry).invoke(HI, THREAD)
    assert waits == [1, 2, 4, 5]


@on_both_drivers
def test_a_tool_is_retried_but_its_pause_is_not(run):
    failures = [OSError(), OSError()]

    @tool
    def flaky() -> str:
        """Flaky."""
        if failures:
            raise failures.pop()
        return interrupt("Go on?")

    retry = ToolRetryMiddleware(tools=[flaky], initial_delay=0)
    agent = agent_of(Scripted(calling(call("flaky")), "done"), retry, tools=[flaky])
    assert len(run(agent, HI, THREAD)["__interrupt__"]) == 1
    assert said(run(agent, Command(resume="yes"), THREAD)) == ["yes", "done"]


def history():
    asked = calling(call("ping"), call("ping"))
    answers = [ToolMessage("pong", tool_call_id=each["id"]) for each in asked.tool_calls]
    return {"messages": [HumanMessage("first"), AIMessage("x " * 400), "second", asked, *answers]}


@on_both_drivers
@pytest.mark.parametrize("keep", [("messages", 1), ("tokens", 10), ("fraction", 0.01)])
def test_a_summary_keeps_a_call_with_its_answers(run, keep):
    writer = Scripted("gist", profile={"max_input_tokens": 1000})
    middleware = SummarizationMiddleware(
        writer, trigger={"messages": 6, "fraction": 0.1}, keep=keep
    )
    messages = run(agent_of(Scripted("done"), middleware), history(), THREAD)["messages"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "tool", "ai"]
    assert messages[0].text.endswith("gist")
    assert "Human: second" in writer.requests[0][0].text


def test_below_the_trigger_nothing_is_summarised():
    middleware = SummarizationMiddleware(Scripted(), trigger=("tokens", 999), keep=("messages", 1))
    assert len(agent_of(Scripted("done"), middleware).invoke(history(), THREAD)["messages"]) == 7


def summarising(writer, **options):
    sizes = {"trigger": ("messages", 2), "keep": ("messages", 1)}
    return agent_of(Scripted("ok"), SummarizationMiddleware(writer, **sizes, **options))


def test_trimming_keeps_the_first_message():
    def summarizer(messages):
        return "+".join(message.text for message in messages)

    agent = summarising(Scripted(), summarizer=summarizer, trim_tokens_to_summarize=30)
    assert agent.invoke(history(), THREAD)["messages"][0].text.endswith("first+second")


def test_a_summary_is_not_streamed_and_survives_an_overflow():
    writer = Scripted(ContextOverflowError("long"), "gist")
    pieces = summarising(writer).stream(history(), THREAD, stream_mode="messages")
    assert "".join(piece.text for piece, _ in pieces if piece.type == "AIMessageChunk") == "ok"
    assert len(writer.requests[1][0].text) < len(writer.requests[0][0].text)


def test_an_empty_summary_loses_nothing():
    agent = summarising(Scripted(" "))
    with pytest.raises(ValueError, match="came back empty"):
        agent.invoke(history(), THREAD)
    assert len(agent.get_state(THREAD).values["messages"]) == 6
