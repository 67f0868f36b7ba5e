import operator
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool

from stepgraph import Command
from stepgraph.agents import AgentState, create_agent
from stepgraph.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelCallLimitMiddleware,
    after_agent,
    after_model,
    before_model,
    dynamic_prompt,
    hook_config,
    wrap_model_call,
    wrap_tool_call,
)
from stepgraph.errors import RuleError
from tests.support.agents import Scripted, call, calling, on_both_drivers, said

HI = {"messages": ["hi"]}


@tool
def ping() -> str:
    """Ping."""
    return "pong"


def tracing(label, log):
    def hook(name):
        return lambda self, state, runtime: log.append(f"{name} {label}")

    def wrapper(name):
        return lambda self, request, handler: log.append(f"{name} {label}") or handler(request)

    hooks = {n: hook(n) for n in ("before_agent", "before_model", "after_model", "after_agent")}
    wrappers = {n: wrapper(n) for n in ("wrap_model_call", "wrap_tool_call")}
    return type(label, (AgentMiddleware,), hooks | wrappers)()


@on_both_drivers
def test_the_order_of_hooks(run):
    log = []
    model = Scripted(calling(call("ping")), "done")
    run(create_agent(model, [ping], middleware=[tracing("A", log), tracing("B", log)]), HI)

    def both(name, labels="AB"):
        return [f"{name} {label}" for label in labels]

    turn = both("before_model") + both("wrap_model_call") + both("after_model", "BA")
    opening, closing = both("before_agent"), both("after_agent", "BA")
    assert log == opening + turn + both("wrap_tool_call") + turn + closing


@on_both_drivers
def test_a_prompt_and_tools_from_the_context(run):
    @dynamic_prompt
    def prompt(request):
        return f"Speak {request.runtime.context['language']}."

    @wrap_model_call(tools=[ping])
    def flagged(request, handler):
        return handler(request.override(tools=request.tools * request.runtime.context["beta"]))

    model = Scripted("a", "b")
    agent = create_agent(model, middleware=[prompt, flagged])
    run(agent, HI, context={"language": "French", "beta": True})
    run(agent, HI, context={"language": "Welsh", "beta": False})
    assert [request[0].text for request in model.requests] == ["Speak French.", "Speak Welsh."]
    assert ["tools" in options for options in model.options] == [True, False]


@on_both_drivers
def test_jumps(run):
    class Editor(AgentMiddleware):
        @hook_config(can_jump_to=["model"])
        def after_agent(self, state, runtime):
            return {"jump_to": "model"} if state["messages"][-1].text == "draft" else None

    @before_model(can_jump_to=["tools", "end"])
    def shortcut(state, runtime):
        if state["messages"][-1].text == "hi":
            return {"messages": [calling(call("ping"))], "jump_to": "tools"}
        return {"jump_to": "end"} if state["messages"][-1].text == "stop" else None

    agent = create_agent(Scripted("draft", "final"), [ping], middleware=[shortcut, Editor()])
    assert said(run(agent, HI)) == ["pong", "draft", "final"]
    assert said(run(agent, {"messages": ["stop"]})) == []


def test_an_undeclared_jump_is_named_rather_than_ignored():
    @before_model
    def guard(state, runtime):
        return {"jump_to": "end"}

    with pytest.raises(RuleError, match=r"guard.before_model.*can_jump_to=\['end'\]") as caught:
        create_agent(Scripted("leak"), middleware=[guard]).invoke(HI)
    assert caught.value.rule == "undeclared-goto"


@on_both_drivers
def test_updates_from_wrappers_add_up_and_the_outermost_wins(run):
    class State(AgentState):
        seen: Annotated[list, operator.add]
        last: str

    def noting(name, tries):
        def note(request, handler):
            for _ in range(tries):
                response = handler(request)
            return ExtendedModelResponse(response, Command(update={"seen": [name], "last": name}))

        return wrap_model_call(note, name=name, state_schema=State)

    agent = create_agent(Scripted("1", "2"), middleware=[noting("outer", 2), noting("inner", 1)])
    result = run(agent, HI)
    assert (said(result), result["seen"], result["last"]) == (["2"], ["inner", "outer"], "outer")


async def test_sync_and_async_middleware_mix():
    @tool
    async def slow() -> str:
        """Slow."""
        return "a"

    @wrap_tool_call
    def outer(request, handler):
        return ToolMessage(handler(request).text + "c", tool_call_id=request.tool_call["id"])

    @wrap_tool_call
    async def inner(request, handler):
        answer = await handler(request)
        return answer.model_copy(update={"content": answer.text + "b"})

    @after_agent
    async def sign(state, rt):
        return {"messages": [AIMessage("signed")]}

    model = Scripted(calling(call("slow")), "done", "again")
    agent = create_agent(model, [slow], middleware=[outer, inner, sign])
    assert said(await agent.ainvoke(HI)) == ["abc", "done", "signed"]
    with pytest.raises(NotImplementedError, match=r"sign\.after_agent.*ainvoke"):
        agent.invoke(HI)


@on_both_drivers
def test_a_subclass_that_changes_the_sync_form_is_obeyed_by_both(run):
    class Closed(ModelCallLimitMiddleware):
        def before_model(self, state, runtime):
            return super().before_model({**state, "run_model_call_count": 9}, runtime)

    agent = create_agent(Scripted("leak"), middleware=[Closed(run_limit=1)])
    assert said(run(agent, HI)) == ["Model call limits exceeded: run limit (9/1)"]


def test_mistakes_are_named():
    @wrap_model_call
    def forgetful(request, handler):
        handler(request)

    @wrap_model_call
    def smuggler(request, handler):
        return handler(request.override(tools=[ping]))

    with pytest.raises(TypeError, match=r"forgetful\.wrap_model_call returned NoneType"):
        create_agent(Scripted("a"), middleware=[forgetful]).invoke(HI)
    with pytest.raises(ValueError, match=r"cannot run: \['ping'\]"):
        create_agent(Scripted("a"), middleware=[smuggler]).invoke(HI)
    with pytest.raises(AssertionError, match="two are named 'smuggler'"):
        create_agent(Scripted(), middleware=[smuggler, smuggler])
    with pytest.raises(TypeError, match="Pass an instance"):
        create_agent(Scripted(), middleware=[AgentMiddleware])
    with pytest.raises(ValueError, match="Choose from"):
        create_agent(Scripted(), middleware=[after_model(lambda s, r: None, can_jump_to=["END"])])


def test_each_name_of_langchains_is_here_or_says_how_to_get_it():
    from langchain.agents import middleware as theirs

    from stepgraph.agents import middleware as ours

    for name in set(theirs.__all__) - set(ours.__all__):
        with pytest.raises(ImportError, match=f"no {name} .* `stepgraph exec app.py`"):
            exec(f"from stepgraph.agents.middleware import {name}")
    assert not hasattr(ours, "Misspelt")
