import asyncio
from typing import TypedDict

from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy
from scripted import Scripted

joker = Scripted(replies=["Why so blue"], repeat=True, tags=["joke"])
attempts = []


class State(TypedDict):
    topic: str
    joke: str


def refine(state: State):
    attempts.append(1)
    if len(attempts) == 1:
        raise ConnectionError
    get_stream_writer()({"progress": 50})
    return {"topic": state["topic"] + " and cats"}


async def write(state: State, config):
    return {"joke": (await joker.ainvoke(state["topic"], config)).content}


graph = (
    StateGraph(State)
    .add_node(refine, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    .add_node(write)
    .add_edge(START, "refine")
    .add_edge("refine", "write")
    .compile()
)


async def main():
    async for mode, chunk in graph.astream({"topic": "sky"}, stream_mode=["messages", "custom"]):
        print(
            (chunk[0].content, chunk[1]["langgraph_node"], chunk[1]["tags"])
            if mode == "messages"
            else chunk
        )
    async for event in graph.astream_events({"topic": "sky"}, version="v2"):
        print(event["event"], event["name"], event["metadata"].get("langgraph_node"))


if __name__ == "__main__":
    asyncio.run(main())
