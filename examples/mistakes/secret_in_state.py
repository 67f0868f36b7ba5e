"""A secret is put in state, which the checkpointer would store."""

from typing import TypedDict

from pydantic import SecretStr

from stepgraph import START, InMemorySaver, StateGraph
from stepgraph.errors import InvalidUpdateError


class State(TypedDict):
    api_key: SecretStr  # Mistake: this belongs in the context.


def sign_in(state: State):
    return {"api_key": SecretStr("not-a-real-key")}


builder = StateGraph(State).add_node(sign_in).add_edge(START, "sign_in")

try:
    graph = builder.compile(checkpointer=InMemorySaver())
    print(graph.invoke({}, {"configurable": {"thread_id": "ticket-1"}}))
except InvalidUpdateError as error:
    print(error)
