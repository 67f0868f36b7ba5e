"""Two agents pass a customer between them: python examples/handover.py [provider:name]

With no model named, a script plays both parts.
"""

import sys
from typing import Literal, NotRequired

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool

from stepgraph import START, Command, InMemorySaver, StateGraph
from stepgraph.agents import create_agent
from stepgraph.graph import MessagesState
from stepgraph.prebuilt import ToolRuntime

Agent = Literal["sales", "support"]


class Desk(MessagesState):
    active: NotRequired[Agent]


def hand_over_to(agent: Agent):
    @tool(f"transfer_to_{agent}", description=f"Pass the customer to {agent}.")
    def transfer(runtime: ToolRuntime) -> Command:
        # This agent stops here, so the tool carries up what it has said, with the call's answer.
        done = ToolMessage(f"Now with {agent}.", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], done], "active": agent}
        return Command(graph=Command.PARENT, goto=agent, update=update)

    return transfer


def whoever_is_active(state: Desk) -> Agent:
    return state.get("active", "sales")


def build(model):
    builder = StateGraph(Desk)
    for name, other, job in ("sales", "support", "prices"), ("support", "sales", "faults"):
        prompt = f"You are {name}, and deal with {job}. Pass anything else to {other}."
        agent = create_agent(model, [hand_over_to(other)], system_prompt=prompt, name=name)
        builder.add_node(name, agent, destinations=[other])
    builder.add_conditional_edges(START, whoever_is_active)
    return builder.compile(checkpointer=InMemorySaver())


class Script(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def scripted():
    transfer = AIMessage("", tool_calls=[{"name": "transfer_to_support", "args": {}, "id": "1"}])
    replies = ["Team is $240 a month.", transfer, "Please update the app.", "You're welcome."]
    return Script(messages=iter(replies))


def main(model):
    desk, thread = build(model), {"configurable": {"thread_id": "customer"}}
    for question in "What does Team cost?", "The app crashes.", "That fixed it, thanks.":
        reply = desk.invoke({"messages": [question]}, thread)["messages"][-1]
        print(f"customer: {question}\n{reply.name}: {reply.text}")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else scripted())
