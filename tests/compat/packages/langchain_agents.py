import asyncio
from dataclasses import dataclass
from typing import NotRequired

from langchain.agents import AgentState, create_agent
from langchain.agents import middleware as m
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel
from scripted import Scripted, call, show

THREAD = {"configurable": {"thread_id": "1"}}
ASK = {"messages": [{"role": "user", "content": "Weather? I am c100@example.com"}]}


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun in {city}"


def run(title, replies, *middleware, tools=(weather,), **options):
    print("#", title)
    agent = create_agent(Scripted(replies=replies), tools, middleware=middleware, **options)
    result = agent.invoke(ASK, THREAD)
    show(result["messages"])
    print({key: result[key] for key in sorted(result) if key not in ("messages", "__interrupt__")})
    return agent, result


def oslo():
    return call("weather", city="Oslo")


def broken(messages):
    raise ConnectionError("down")


class Report(BaseModel):
    city: str


run("parallel tools", [oslo() + call("weather", city="Rome"), "Both sunny"])
run(
    "structured",
    [call("Report"), call("Report", city="Oslo")],
    response_format=ToolStrategy(Report),
)
run("pii", ["Noted"], m.PIIMiddleware("email"))
run("model limit", [oslo(), oslo()], m.ModelCallLimitMiddleware(run_limit=1))
run("tool limit", [oslo(), oslo(), "Enough"], m.ToolCallLimitMiddleware(run_limit=1))
run("fallback", [broken], m.ModelFallbackMiddleware(Scripted(replies=["From the spare"])))
run("model retry", [broken, "Second try"], m.ModelRetryMiddleware(initial_delay=0))
todos = [{"content": "look", "status": "pending"}]
run("todos", [call("write_todos", todos=todos), "Planned"], m.TodoListMiddleware())
run("emulator", [oslo(), "Fog"], m.LLMToolEmulator(model=Scripted(replies=["Pretend fog"])))
run(
    "summary",
    [oslo(), oslo(), "Done"],
    m.SummarizationMiddleware(
        Scripted(replies=["In short"], repeat=True), trigger=("messages", 4), keep=("messages", 2)
    ),
)
run(
    "context editing",
    [oslo(), oslo(), lambda seen: " / ".join(x.text for x in seen if x.type == "tool")],
    m.ContextEditingMiddleware(edits=[m.ClearToolUsesEdit(trigger=1, keep=1)]),
)
run(
    "shell",
    [call("shell", command="echo hello"), "Ran"],
    m.ShellToolMiddleware(),
    checkpointer=InMemorySaver(),
)

attempts = []


@tool
def flaky() -> str:
    """Fails once."""
    attempts.append(1)
    return f"{1 / (len(attempts) - 1)}"


run("tool retry", [call("flaky"), "Fine"], m.ToolRetryMiddleware(initial_delay=0), tools=[flaky])

approval = m.HumanInTheLoopMiddleware({"weather": True})
agent, paused = run("approval", [oslo(), "Done"], approval, checkpointer=InMemorySaver())
print(paused["__interrupt__"][0].value, agent.get_state(THREAD).next)
edit = {"type": "edit", "edited_action": {"name": "weather", "args": {"city": "Rome"}}}
show(agent.invoke(Command(resume={"decisions": [edit]}), THREAD)["messages"])


@m.before_model(can_jump_to=["end"])
def refuse(state, runtime):
    return {"messages": [AIMessage("Not today")], "jump_to": "end"}


run("jump", [], refuse)


class Sloppy(AgentState):
    user: str


run("a custom key that nothing writes", ["Hello"], state_schema=Sloppy)


@dataclass
class Context:
    user: str


class Counted(AgentState):
    visits: NotRequired[int]


@m.dynamic_prompt
def greet(request):
    return f"Help {request.runtime.context.user}"


@tool
def visit(runtime: ToolRuntime[Context]) -> Command:
    """Count a visit."""
    runtime.store.put(("visits",), runtime.context.user, {"seen": True})
    runtime.stream_writer("visiting")
    answer = ToolMessage("counted", tool_call_id=runtime.tool_call_id)
    return Command(update={"visits": runtime.state.get("visits", 0) + 1, "messages": [answer]})


async def streamed():
    print("# context, store and streams")
    store, model = InMemoryStore(), Scripted(replies=[call("visit"), lambda seen: seen[0].text])
    agent = create_agent(
        model,
        [visit],
        middleware=[greet],
        state_schema=Counted,
        context_schema=Context,
        store=store,
    )
    modes = ["messages", "updates", "custom"]
    async for mode, part in agent.astream(ASK, context=Context("c-100"), stream_mode=modes):
        if mode == "messages":
            part = part[0].text, part[1]["langgraph_node"]
        elif mode == "updates":
            part = {node: sorted(update) for node, update in part.items()}
        print(mode, part)
    print(store.get(("visits",), "c-100").value, sorted(agent.get_graph().nodes))


asyncio.run(streamed())
