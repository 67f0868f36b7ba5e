"""A stream is passed on to a customer. This check raises nothing: it keeps private keys out."""

from typing import TypedDict

from stepgraph import START, StateGraph


class Output(TypedDict):
    answer: str


class State(Output):
    credit_risk: str


def reply(state: State):
    return {"answer": "Please pay in advance.", "credit_risk": "high"}


builder = StateGraph(State, output_schema=Output).add_node(reply).add_edge(START, "reply")
graph = builder.compile()

print("The customer sees", *graph.stream({}))
print("The owner asks for", *graph.stream({}, output_keys=["credit_risk"]))
