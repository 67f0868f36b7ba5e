"""A router changes the state, and the change would be lost."""

from typing import TypedDict

from stepgraph import END, START, StateGraph
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    amount: int
    reason: str


def route(state: State):
    state["reason"] = "small enough"  # Mistake: a router can only choose.
    return END


builder = StateGraph(State).add_node("price", lambda state: {"amount": 35})
builder.add_edge(START, "price").add_conditional_edges("price", route)

try:
    print(builder.compile().invoke({}))
except InvalidUpdateError as error:
    print(error)
