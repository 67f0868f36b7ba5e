"""A node goes somewhere that its annotation does not list."""

from typing import Literal, TypedDict

from stepgraph import START, Command, StateGraph
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    question: str
    answer: str


def classify(state: State) -> Command[Literal["billing"]]:  # Mistake: "refund" is left out.
    return Command(goto="refund" if "refund" in state["question"] else "billing")


builder = StateGraph(State).add_node(classify).add_edge(START, "classify")
builder.add_node("billing", lambda state: {"answer": "Your invoice is paid."})
builder.add_node("refund", lambda state: {"answer": "Refunded."})

try:
    print(builder.compile().invoke({"question": "I want a refund."}))
except InvalidUpdateError as error:
    print(error)
