"""An async chat on SQLite, watched through events, then rewound, edited and replayed."""

import asyncio

from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted import Scripted, call, show


@tool
async def play(song: str) -> str:
    """Play a song."""
    return f"Playing {song}"


model = Scripted(
    replies=[call("play", song="A"), lambda seen: f"Now: {seen[-1].text}"], repeat=True
)


async def agent(state: MessagesState, config):
    return {"messages": await model.ainvoke(state["messages"], config)}


builder = StateGraph(MessagesState).add_node(agent).add_node("tools", ToolNode([play]))
builder.add_edge(START, "agent").add_edge("tools", "agent")
builder.add_conditional_edges("agent", tools_condition)


async def main():
    config = {"configurable": {"thread_id": 1}}
    async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
        graph = builder.compile(checkpointer=saver)
        async for event in graph.astream_events({"messages": "Play A"}, config, version="v2"):
            if not event["event"].startswith("on_chain"):
                print(event["event"], event["metadata"]["langgraph_node"])
        history = [snapshot async for snapshot in graph.aget_state_history(config)]
        print([(s.metadata["step"], s.metadata["source"], s.next) for s in history])

        past = next(snapshot for snapshot in history if snapshot.next == ("tools",))
        async for values in graph.astream(None, past.config, stream_mode="values"):
            print(len(values["messages"]))
        asked = past.values["messages"][-1]
        asked.tool_calls[0]["args"] = {"song": "B"}
        branch = await graph.aupdate_state(past.config, {"messages": [asked]})
        show((await graph.ainvoke(None, branch))["messages"])

        declined = {"messages": AIMessage("It is quiet hours.", id=asked.id)}
        branch = await graph.aupdate_state(past.config, declined)
        print((await graph.aget_state(branch)).next)
        await graph.aupdate_state(config, {"messages": RemoveMessage(id=asked.id)})
        show((await graph.aget_state(config)).values["messages"])


if __name__ == "__main__":
    asyncio.run(main())
