"""Pause before each tool call, so that a person can accept it, edit it or answer instead."""

from typing import Literal

from langchain_core.messages import ToolMessage
from scripted import Scripted, call, show

from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.graph import END, START, MessagesState, StateGraph
from stepgraph.prebuilt import ToolNode, tools_condition
from stepgraph.types import Command, interrupt

model = Scripted(replies=[call("refund", amount=900), call("refund", amount=90), "Refunded."])


def refund(amount: int) -> str:
    """Pay a customer back."""
    return f"Paid {amount}"


def agent(state: MessagesState):
    return {"messages": [model.invoke(state["messages"])]}


def review(state: MessagesState) -> Command[Literal["agent", "tools"]]:
    message = state["messages"][-1]
    [request] = message.tool_calls
    match interrupt({"tool": request["name"], "args": request["args"]}):
        case {"args": args}:
            # It keeps its id, and so replaces the model's message.
            edited = message.model_copy(update={"tool_calls": [{**request, "args": args}]})
            return Command(goto="tools", update={"messages": [edited]})
        case {"feedback": text}:
            reply = ToolMessage(text, tool_call_id=request["id"])
            return Command(goto="agent", update={"messages": [reply]})
    return Command(goto="tools")


builder = StateGraph(MessagesState).add_node(agent).add_node(review).add_node(ToolNode([refund]))
builder.add_edge(START, "agent").add_edge("tools", "agent")
builder.add_conditional_edges("agent", tools_condition, {"tools": "review", END: END})
graph = builder.compile(checkpointer=InMemorySaver())

if __name__ == "__main__":
    thread = {"configurable": {"thread_id": "order-7"}}
    result = graph.invoke({"messages": [("user", "Refund my order")]}, thread)
    for answer in ({"feedback": "Too much"}, {"args": {"amount": 95}}):
        print("asked:", result["__interrupt__"][0].value)
        result = graph.invoke(Command(resume=answer), thread)
    show(result["messages"])
