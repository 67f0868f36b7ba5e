"""Short ways to build graphs that are looked at and never run."""

import operator
from typing import Annotated, TypedDict

from stepgraph.graph import END, START, StateGraph


class State(TypedDict, total=False):
    kind: str
    count: int
    answer: str
    items: list[str]
    notes: Annotated[list[str], operator.add]


def idle(state):
    return None


def build(edges="", schema=State, **nodes):
    """`build("a>b b>END", a=f)`. START leads to the first node, and others are idle.

    `a+b>c` is a join. A node given as `(function, options)` is added with those options.
    """
    ends = {"START": START, "END": END}
    pairs = [edge.split(">") for edge in edges.split()]
    named = [name for pair in pairs for side in pair for name in side.split("+")]
    builder = StateGraph(schema)
    for name in dict.fromkeys([*named, *nodes]):
        if name not in ends:
            node = nodes.get(name, idle)
            function, options = node if isinstance(node, tuple) else (node, {})
            builder.add_node(name, function, **options)
    if "START" not in named:
        builder.add_edge(START, next(iter(builder.nodes)))
    for source, target in pairs:
        sources = source.split("+") if "+" in source else ends.get(source, source)
        builder.add_edge(sources, ends.get(target, target))
    return builder
