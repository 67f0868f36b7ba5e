"""A node writes a key that the state does not have."""

from typing import TypedDict

from stepgraph import START, StateGraph
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    question: str
    answer: str


def reply(state: State):
    return {"anwser": "Your invoice is paid."}  # Mistake: a misspelled key.


graph = StateGraph(State).add_node(reply).add_edge(START, "reply").compile()

try:
    print(graph.invoke({"question": "Is my invoice paid?"}))
except InvalidUpdateError as error:
    print(error)
