from typing import TypedDict

import numpy as np
from langgraph.graph import END, START, StateGraph

ROUTES = {"physics": [1, 0], "maths": [0, 1]}


class State(TypedDict):
    embedding: list
    best: int
    score: float
    confident: bool
    answer: str


def match(state):
    scores = np.array(list(ROUTES.values()), dtype="float32") @ np.float32(state["embedding"])
    return {"best": scores.argmax(), "score": scores.max(), "confident": scores.max() > 0.5}


def route(state):
    return list(ROUTES)[state["best"]] if state["confident"] else END


builder = StateGraph(State).add_node(match).add_edge(START, "match")
for name in ROUTES:
    builder.add_node(name, lambda state, name=name: {"answer": f"Ask the {name} tutor"})
graph = builder.add_conditional_edges("match", route).compile()

if __name__ == "__main__":
    print(graph.invoke({"embedding": [0.25, 0.75]}))
