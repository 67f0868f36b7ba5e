from typing import Annotated

from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import StateGraph
from langgraph.graph.message import add_messages
from scripted import Scripted, show
from typing_extensions import TypedDict

llm = Scripted(replies=["Hi Will", "You are Will", "No idea"])


class State(TypedDict):
    messages: Annotated[list, add_messages]


def chatbot(state: State):
    return {"messages": [llm.invoke(state["messages"])]}


graph_builder = StateGraph(State)
graph_builder.add_node("chatbot", chatbot)
graph_builder.set_entry_point("chatbot")
graph_builder.set_finish_point("chatbot")
graph = graph_builder.compile(checkpointer=MemorySaver())

if __name__ == "__main__":
    for thread, text in [(1, "I am Will"), (1, "Who am I?"), (2, "Who am I?")]:
        config = {"configurable": {"thread_id": thread}}
        for event in graph.stream({"messages": ("user", text)}, config, stream_mode="values"):
            show(event["messages"][-1:])
    snapshot = graph.get_state({"configurable": {"thread_id": 1}})
    print(len(snapshot.values["messages"]), snapshot.next, snapshot.metadata["step"])
