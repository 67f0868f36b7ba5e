"""A node catches its own interrupt, so nobody is asked."""

from typing import TypedDict

from stepgraph import START, InMemorySaver, StateGraph, interrupt
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    approved: bool


def review(state: State):
    try:
        return {"approved": interrupt("Refund $240?")}
    except Exception:  # Mistake: interrupt() pauses the run by raising.
        return {"approved": False}


builder = StateGraph(State).add_node(review).add_edge(START, "review")
graph = builder.compile(checkpointer=InMemorySaver())

try:
    print(graph.invoke({}, {"configurable": {"thread_id": "ticket-1"}}))
except InvalidUpdateError as error:
    print(error)
