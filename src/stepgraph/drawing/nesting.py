"""Recovering the subgraphs of a drawing from its nodes' ids."""

from __future__ import annotations

from dataclasses import dataclass, field

from stepgraph.drawing.graph import Edge, Graph, Node


@dataclass
class Cluster:
    id: str = ""
    nodes: list[Node] = field(default_factory=list)
    children: dict[str, Cluster] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    """The edges that no smaller cluster holds whole."""
    entries: dict[str, None] = field(default_factory=dict)
    """The ids at which edges from outside end."""
    leavings: dict[str, None] = field(default_factory=dict)


def clusters_of(graph: Graph) -> Cluster:
    root, around = Cluster(), {}
    for id, node in graph.nodes.items():
        path = [root]
        for name in id.removesuffix(node.name).split(":")[:-1]:
            inner = Cluster(f"{path[-1].id}:{name}".removeprefix(":"))
            path.append(path[-1].children.setdefault(name, inner))
        path[-1].nodes.append(node)
        around[id] = path
    for edge in graph.edges:
        left, entered = around[edge.source], around[edge.target]
        shared = sum(a is b for a, b in zip(left, entered, strict=False))
        left[shared - 1].edges.append(edge)
        for cluster in left[shared:]:
            cluster.leavings[edge.source] = None
        for cluster in entered[shared:]:
            cluster.entries[edge.target] = None
    return root
