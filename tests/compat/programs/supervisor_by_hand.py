import functools
from typing import Literal

from langchain_core.messages import HumanMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command
from pydantic import BaseModel
from scripted import Scripted, call, show

members = ["researcher", "coder"]


class Router(BaseModel):
    next: str


llm = Scripted(replies=[call("Router", next=n) for n in [*members, "FINISH"]])


class State(MessagesState):
    next: str


def supervisor_node(state: State) -> Command[Literal[*members, "__end__"]]:
    goto = llm.with_structured_output(Router).invoke(state["messages"]).next
    if goto == "FINISH":
        goto = END
    return Command(goto=goto, update={"next": goto})


def agent_node(state, agent, name) -> Command[Literal["supervisor"]]:
    result = agent.invoke(state)
    return Command(
        update={"messages": [HumanMessage(result["messages"][-1].content, name=name)]},
        goto="supervisor",
    )


builder = StateGraph(State)
builder.add_edge(START, "supervisor")
builder.add_node("supervisor", supervisor_node)
for member in members:
    agent = create_react_agent(Scripted(replies=[f"{member} done"]), tools=[])
    builder.add_node(member, functools.partial(agent_node, agent=agent, name=member))
graph = builder.compile()

if __name__ == "__main__":
    for ns, update in graph.stream({"messages": [("user", "sqrt 42")]}, subgraphs=True):
        for node, value in update.items():
            print([part.split(":")[0] for part in ns], node, value.get("next"))
            show(value.get("messages", []))
