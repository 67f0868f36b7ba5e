"""A goto names no node."""

from typing import TypedDict

from stepgraph import START, Command, StateGraph
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    answer: str


def classify(state: State):
    return Command(goto="biling")  # Mistake: a misspelled name.


def billing(state: State):
    return {"answer": "Your invoice is paid."}


builder = StateGraph(State).add_node(classify).add_node(billing).add_edge(START, "classify")

try:
    print(builder.compile().invoke({}))
except InvalidUpdateError as error:
    print(error)
