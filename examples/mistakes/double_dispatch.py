"""A node routes itself, and also has an edge. Both targets would run."""

import operator
from typing import Annotated, Literal, TypedDict

from stepgraph import START, Command, StateGraph
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    done: Annotated[list[str], operator.add]


def review(state: State) -> Command[Literal["pay", "reject"]]:
    return Command(goto="reject")


builder = StateGraph(State).add_node(review).add_edge(START, "review")
builder.add_node("pay", lambda state: {"done": ["paid"]})
builder.add_node("reject", lambda state: {"done": ["rejected"]})
builder.add_edge("review", "pay")  # Mistake: an edge is no default. It always runs.

try:
    print(builder.compile().invoke({}))
except InvalidUpdateError as error:
    print(error)
