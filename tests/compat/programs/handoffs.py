from typing import Annotated

from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, create_react_agent
from langgraph.types import Command
from scripted import Scripted, call, show


def make_handoff_tool(agent_name):
    @tool(f"transfer_to_{agent_name}")
    def handoff(
        state: Annotated[dict, InjectedState], tool_call_id: Annotated[str, InjectedToolCallId]
    ):
        """Ask another agent."""
        message = {
            "role": "tool",
            "name": f"transfer_to_{agent_name}",
            "content": "Transferred",
            "tool_call_id": tool_call_id,
        }
        return Command(
            goto=agent_name,
            graph=Command.PARENT,
            update={**state, "messages": state["messages"] + [message]},
        )

    return handoff


flights = create_react_agent(
    Scripted(replies=[call("transfer_to_hotels")]), [make_handoff_tool("hotels")], name="flights"
)
hotels = create_react_agent(
    Scripted(replies=["Booked"]), [make_handoff_tool("flights")], name="hotels"
)
graph = (
    StateGraph(MessagesState)
    .add_node(flights)
    .add_node(hotels)
    .add_edge(START, "flights")
    .compile()
)

if __name__ == "__main__":
    show(graph.invoke({"messages": [{"role": "user", "content": "A hotel"}]})["messages"])
