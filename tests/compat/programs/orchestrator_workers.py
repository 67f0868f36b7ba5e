import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    topic: str
    sections: list[str]
    completed: Annotated[list, operator.add]
    report: str


def orchestrator(state):
    return {"sections": [f"{state['topic']} {part}" for part in ("past", "future")]}


def worker(state):
    state["completed"] = [state["section"].upper()]
    return state  # with "section", which came in the Send and is no key of the state


def synthesizer(state):
    return {"report": " / ".join(state["completed"])}


builder = StateGraph(State)
builder.add_node(orchestrator).add_node(worker).add_node(synthesizer)
builder.add_edge(START, "orchestrator")
builder.add_conditional_edges(
    "orchestrator", lambda s: [Send("worker", {"section": x}) for x in s["sections"]], ["worker"]
)
builder.add_edge("worker", "synthesizer")
builder.add_edge("synthesizer", END)
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke({"topic": "rail"}))
