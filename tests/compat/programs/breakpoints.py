from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted import Scripted, call, show


def play(song: str):
    """Play a song."""
    return f"Playing {song}"


def answer(seen):
    return f"Heard: {seen[-1].content}" if seen[-1].type == "tool" else call("play", song="Help")


llm = Scripted(replies=[answer], repeat=True)


def human_feedback(state):
    pass


builder = StateGraph(MessagesState)
builder.add_node("assistant", lambda state: {"messages": [llm.invoke(state["messages"])]})
builder.add_node("tools", ToolNode([play]))
builder.add_node(human_feedback)
builder.add_edge(START, "human_feedback")
builder.add_edge("human_feedback", "assistant")
builder.add_conditional_edges("assistant", tools_condition)
builder.add_edge("tools", "assistant")
graph = builder.compile(checkpointer=MemorySaver(), interrupt_before=["tools", "human_feedback"])

if __name__ == "__main__":
    thread = {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": "Music"}, thread)
    graph.update_state(thread, {"messages": "Beatles, please"}, as_node="human_feedback")
    graph.invoke(None, thread)
    paused = graph.get_state(thread)
    last = paused.values["messages"][-1]
    last.tool_calls[0]["args"] = {"song": "Yesterday"}
    graph.update_state(thread, {"messages": last})
    show(graph.invoke(None, thread)["messages"])
    skipped = ToolMessage("No speakers", tool_call_id=last.tool_calls[0]["id"])
    fork = graph.update_state(paused.config, {"messages": [skipped]}, as_node="tools")
    show(graph.invoke(None, fork)["messages"])
    for state in graph.get_state_history(thread):
        print(len(state.values["messages"]), state.next, state.metadata["source"])
