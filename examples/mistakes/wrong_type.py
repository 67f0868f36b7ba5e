"""A node writes a value of the wrong type."""

from typing import TypedDict

from stepgraph import START, StateGraph
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    question: str
    amount: int


def parse(state: State):
    return {"amount": state["question"].split()[-1]}  # Mistake: this is still text.


graph = StateGraph(State).add_node(parse).add_edge(START, "parse").compile()

try:
    print(graph.invoke({"question": "Refund 240"}))
except InvalidUpdateError as error:
    print(error)
