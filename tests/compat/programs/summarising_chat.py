import sqlite3

from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from scripted import Scripted, show

model = Scripted(replies=[lambda seen: f"Saw {len(seen)}"], repeat=True)


class State(MessagesState):
    summary: str


def call_model(state: State):
    summary = state.get("summary", "")
    messages = [("system", summary)] + state["messages"] if summary else state["messages"]
    return {"messages": model.invoke(messages)}


def summarize_conversation(state: State):
    response = model.invoke(state["messages"] + [HumanMessage("Summarise")])
    return {
        "summary": response.content,
        "messages": [RemoveMessage(id=m.id) for m in state["messages"][:-2]],
    }


def should_continue(state: State):
    if len(state["messages"]) > 4:
        return "summarize_conversation"
    return END


workflow = StateGraph(State)
workflow.add_node("conversation", call_model)
workflow.add_node(summarize_conversation)
workflow.add_edge(START, "conversation")
workflow.add_conditional_edges("conversation", should_continue)
workflow.add_edge("summarize_conversation", END)
graph = workflow.compile(
    checkpointer=SqliteSaver(sqlite3.connect(":memory:", check_same_thread=False))
)

if __name__ == "__main__":
    config = {"configurable": {"thread_id": "1"}}
    for text in "abcd":
        graph.invoke({"messages": [HumanMessage(text)]}, config)
    values = graph.get_state(config).values
    show(values["messages"])
    print(values["summary"])
