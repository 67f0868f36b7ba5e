"""The graph declares a context, and the call gives none."""

from dataclasses import dataclass
from typing import TypedDict

from stepgraph import START, Runtime, StateGraph


@dataclass
class Context:
    customer_id: str


class State(TypedDict):
    greeting: str


def greet(state: State, runtime: Runtime[Context]):
    return {"greeting": f"Hello, {runtime.context.customer_id}."}


graph = StateGraph(State, Context).add_node(greet).add_edge(START, "greet").compile()

try:
    print(graph.invoke({}))  # Mistake: this needs context=Context("c-100").
except TypeError as error:
    print(error)
