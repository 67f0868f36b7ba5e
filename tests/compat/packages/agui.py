import asyncio

from ag_ui.core import RunAgentInput, UserMessage
from ag_ui_langgraph import LangGraphAgent
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from scripted import Scripted, call

SHOWN = ("step_name", "delta", "tool_call_name", "content", "name", "message")


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sun in {city}"


class State(MessagesState):
    verdict: str


def review(state):
    return {"verdict": interrupt("Publish?")}


async def run(agent, messages, **props):
    request = RunAgentInput(
        thread_id="1",
        run_id="r",
        state={},
        messages=messages,
        tools=[],
        context=[],
        forwarded_props=props,
    )
    state = None
    async for event in agent.clone().run(request):
        kind = event.type.value
        if kind == "STATE_SNAPSHOT":
            state = event.snapshot
        elif kind == "MESSAGES_SNAPSHOT":
            messages = event.messages
            print(kind, [(message.role, message.content) for message in messages])
        elif kind != "RAW":
            print(kind, *(getattr(event, name) for name in SHOWN if getattr(event, name, None)))
    print("state:", sorted(state), state.get("verdict"))
    return messages


async def main():
    ask = [UserMessage(id="m1", content="Weather?")]
    model = Scripted(replies=[call("weather", city="Oslo"), "Sunny in Oslo", "Once more"])
    agent = LangGraphAgent(
        name="a", graph=create_agent(model, [weather], checkpointer=InMemorySaver())
    )
    await run(agent, ask)
    print("# regenerated")
    await run(agent, ask)

    print("# a subgraph, then a question")
    builder = StateGraph(State)
    builder.add_sequence([("write", create_agent(Scripted(replies=["A draft"]))), review])
    agent = LangGraphAgent(
        name="b", graph=builder.add_edge(START, "write").compile(InMemorySaver())
    )
    await run(agent, await run(agent, ask), command={"resume": "yes"})


asyncio.run(main())
