from collections import deque
from typing import NamedTuple, Set, Tuple, TypedDict

from langgraph.graph import END, START, StateGraph


class Node:
    def __init__(self, value, parent=None):
        self.value, self.parent, self.children = value, parent, []


class Best(NamedTuple):
    value: int
    depth: int


class TreeState(TypedDict):
    root: Node
    frontier: deque
    seen: Set[int]
    best: Tuple[int, int]
    target: int


def start(state: TreeState) -> dict:
    root = Node(1)
    return {"root": root, "frontier": deque([(root, 0)]), "seen": {1}, "best": Best(1, 0)}


def expand(state: TreeState) -> dict:
    node, depth = state["frontier"].popleft()
    for value in (node.value + 3, node.value * 2):
        if value not in state["seen"]:
            state["seen"].add(value)
            node.children.append(Node(value, node))
            state["frontier"].append((node.children[-1], depth + 1))
            if value == state["target"]:
                return {"best": Best(value, depth + 1)}
    return {}


def should_loop(state: TreeState):
    return END if state["best"][0] == state["target"] else "expand"


builder = StateGraph(TreeState)
builder.add_node(start).add_node(expand).add_edge(START, "start")
for name in ("start", "expand"):
    builder.add_conditional_edges(name, should_loop, ["expand", END])
graph = builder.compile()

if __name__ == "__main__":
    result = graph.invoke({"target": 10})
    print(result["best"], sorted(result["seen"]))
