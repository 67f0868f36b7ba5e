import asyncio
import operator
from dataclasses import dataclass, field
from typing import Annotated

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from scripted import Scripted

llm = Scripted(replies=["first query", "second query"])


@dataclass(kw_only=True)
class SummaryState:
    topic: str = field(default=None)
    query: str = field(default=None)
    sources: Annotated[list, operator.add] = field(default_factory=list)
    loops: int = field(default=0)
    summary: str = field(default=None)


@dataclass(kw_only=True)
class SummaryInput:
    topic: str = field(default=None)


@dataclass(kw_only=True)
class SummaryOutput:
    summary: str = field(default=None)


@dataclass
class Configuration:
    max_loops: int = 1


async def generate_query(state: SummaryState):
    return {"query": (await llm.ainvoke(state.topic)).content}


def web_research(state: SummaryState):
    return {"sources": [f"page for {state.query}"], "loops": state.loops + 1}


def route(state: SummaryState, config: RunnableConfig):
    return (
        "generate_query" if state.loops < config["configurable"].get("max_loops", 1) else "finalize"
    )


def finalize(state: SummaryState):
    state.summary = ", ".join(state.sources)
    return {"summary": state.summary}


builder = StateGraph(
    SummaryState,
    input_schema=SummaryInput,
    output_schema=SummaryOutput,
    context_schema=Configuration,
)
builder.add_sequence([generate_query, web_research]).add_node(finalize)
builder.add_edge(START, "generate_query")
builder.add_conditional_edges("web_research", route)
builder.add_edge("finalize", END)
graph = builder.compile()

if __name__ == "__main__":
    print(
        asyncio.run(graph.ainvoke(SummaryInput(topic="owls"), {"configurable": {"max_loops": 2}}))
    )
