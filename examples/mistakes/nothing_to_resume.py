"""An answer is sent to a thread that asked nothing."""

from typing import TypedDict

from stepgraph import START, Command, InMemorySaver, StateGraph, interrupt
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    approved: bool


def review(state: State):
    return {"approved": interrupt("Refund $240?")}


builder = StateGraph(State).add_node(review).add_edge(START, "review")
graph = builder.compile(checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "ticket-1"}}
graph.invoke({}, thread)
graph.invoke(Command(resume=True), thread)

try:
    print(graph.invoke(Command(resume=False), thread))  # Mistake: it is already answered.
except InvalidUpdateError as error:
    print(error)
