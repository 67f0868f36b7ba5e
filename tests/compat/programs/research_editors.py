"""Interviews run as a batch of one compiled graph, inside a node of another."""

import asyncio
from typing import Annotated, List, Optional

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables import chain as as_runnable
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import RetryPolicy
from pydantic import BaseModel
from typing_extensions import TypedDict


class Editor(BaseModel):
    name: str


def concatenate(left, right):
    return (left if isinstance(left, list) else [left]) + (
        right if isinstance(right, list) else [right]
    )


def merge(known, found):
    known = known or {}
    known.update(found)
    return known


def first(editor, other):
    return editor or other


class Interview(TypedDict):
    messages: Annotated[List[AnyMessage], concatenate]
    sources: Annotated[Optional[dict], merge]
    editor: Annotated[Optional[Editor], first]


@as_runnable
async def ask(state: Interview):
    return {"messages": AIMessage(f"Question {len(state['messages'])}", name=state["editor"].name)}


async def answer(state: Interview, config=None, name: str = "expert"):
    number = len(state["messages"])
    return {"messages": [AIMessage("Answer", name=name)], "sources": {f"page-{number}": "text"}}


def enough(state: Interview, name: str = "expert"):
    return END if sum(m.name == name for m in state["messages"]) > 2 else "ask"


builder = StateGraph(Interview)
builder.add_node("ask", ask, retry_policy=RetryPolicy(max_attempts=5))
builder.add_node("answer", answer)
builder.add_edge(START, "ask").add_edge("ask", "answer").add_conditional_edges("answer", enough)
interview = builder.compile(checkpointer=False).with_config(run_name="Interview")


class Research(TypedDict):
    topic: str
    editors: List[Editor]
    interviews: List[Interview]
    article: str


async def appoint(state: Research):
    return {**state, "editors": [Editor(name="history"), Editor(name="biology")]}


async def conduct(state: Research):
    opening = [AIMessage(f"About {state['topic']}?", name="expert")]
    starts = [{"editor": editor, "messages": opening} for editor in state["editors"]]
    return {**state, "interviews": await interview.abatch(starts)}


async def write(state: Research):
    count = RunnableLambda(lambda one: f"{one['editor'].name}: {sorted(one['sources'])}").map()
    return {**state, "article": "; ".join(await count.ainvoke(state["interviews"]))}


research = StateGraph(Research).add_sequence([appoint, conduct, write])
graph = research.add_edge(START, "appoint").compile(checkpointer=MemorySaver())


async def main():
    config = {"configurable": {"thread_id": "article-1"}}
    async for step in graph.astream({"topic": "tides"}, config):
        print({name: sorted(update) for name, update in step.items()})
    print((await graph.aget_state(config)).values["article"])


if __name__ == "__main__":
    asyncio.run(main())
