"""One path reaches the end without writing the output."""

from typing import TypedDict

from stepgraph import START, StateGraph
from stepgraph.errors import InvalidUpdateError


class Output(TypedDict):
    answer: str


class State(Output):
    question: str


def reply(state: State):
    if "invoice" in state["question"]:
        return {"answer": "Your invoice is paid."}
    return {}  # Mistake: any other question gets no answer.


builder = StateGraph(State, output_schema=Output).add_node(reply).add_edge(START, "reply")

try:
    print(builder.compile().invoke({"question": "Will it rain?"}))
except InvalidUpdateError as error:
    print(error)
