from typing import Annotated, Literal, Optional, TypedDict

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import AnyMessage, add_messages
from langgraph.prebuilt import tools_condition
from scripted import Scripted, call, show


def update_dialog_stack(left: list[str], right: Optional[str]) -> list[str]:
    if right is None:
        return left
    if right == "pop":
        return left[:-1]
    return left + [right]


class State(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    user_info: str
    dialog_state: Annotated[list[Literal["assistant", "hotel"]], update_dialog_stack]


class Assistant:
    def __init__(self, runnable):
        self.runnable = runnable

    def __call__(self, state: State, config: RunnableConfig):
        while True:
            result = self.runnable.invoke(state["messages"])
            if result.tool_calls or result.content:
                break
            state = {**state, "messages": state["messages"] + [("user", "Say something")]}
        return {"messages": result}


def switch(to):
    def node(state: State) -> dict:
        reply = ToolMessage(f"Now: {to}", tool_call_id=state["messages"][-1].tool_calls[0]["id"])
        return {"messages": [reply], "dialog_state": to}

    return node


def route_primary(state: State):
    if tools_condition(state) == END:
        return END
    if state["messages"][-1].tool_calls[0]["name"] == "ToHotel":
        return "enter_hotel"
    raise ValueError("Invalid route")


def route_to_workflow(state: State) -> Literal["primary", "hotel"]:
    stack = state.get("dialog_state")
    return stack[-1] if stack else "primary"


builder = StateGraph(State)
builder.add_node(
    "fetch_user", lambda state, config: {"user_info": config["configurable"]["passenger_id"]}
)
builder.add_node("primary", Assistant(Scripted(replies=["", call("ToHotel"), "Anything else?"])))
builder.add_node("hotel", Assistant(Scripted(replies=["Which city?", call("Escalate")])))
builder.add_node("enter_hotel", switch("hotel"))
builder.add_node("leave", switch("pop"))
builder.add_edge(START, "fetch_user")
builder.add_conditional_edges("fetch_user", route_to_workflow)
builder.add_conditional_edges("primary", route_primary, ["enter_hotel", END])
builder.add_edge("enter_hotel", "hotel")
builder.add_conditional_edges("hotel", tools_condition, {"tools": "leave", END: END})
builder.add_edge("leave", "primary")
graph = builder.compile(checkpointer=MemorySaver())

if __name__ == "__main__":
    config = {"configurable": {"thread_id": "1", "passenger_id": "3442"}}
    for question in ("A hotel", "Never mind"):
        result = graph.invoke({"messages": ("user", question)}, config)
        print(result["dialog_state"], result["user_info"])
    show(result["messages"])
