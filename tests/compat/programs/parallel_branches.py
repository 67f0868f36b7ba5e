from operator import add
from typing import Annotated, Any, Sequence, TypedDict

from langgraph.graph import END, START, StateGraph


def merge(left, right):
    return {**(left or {}), **(right or {})}


class State(TypedDict):
    trail: Annotated[list, add]
    signals: Annotated[dict[str, Any], merge]
    which: str


class Analyst:
    def __init__(self, name):
        self.name = name

    def __call__(self, state: State) -> Any:
        return {"trail": [self.name], "signals": {self.name: len(state["trail"])}}


def pick(state: State) -> Sequence[str]:
    return ["c", "d"] if state["which"] == "cd" else ["b", "c"]


builder = StateGraph(State)
for name in ["a", "b", "b2", "c", "d"]:
    builder.add_node(name, Analyst(name))
builder.add_node("e", Analyst("e"), defer=True)
builder.add_edge(START, "a")
builder.add_conditional_edges("a", pick, ["b", "c", "d"])
builder.add_edge("b", "b2")
for name in ["b2", "c", "d"]:
    builder.add_edge(name, "e")
builder.add_edge("e", END)
graph = builder.compile()

if __name__ == "__main__":
    for which in ("bc", "cd"):
        print(graph.invoke({"trail": [], "which": which}))
