"""Whose tokens a caller may hear."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from stepgraph.engine.graph import Graph

MODEL_LABELS = ("ls_model_type", "ls_provider")
"""The metadata that tells a model's call from a node's result. No client may supply it."""


class Voices:
    """Some nodes of a graph, with all that they call. None is every node."""

    def __init__(self, graph: Graph, nodes: Collection[str] | None) -> None:
        self._graph = graph
        self._nodes = None if nodes is None else frozenset(nodes)

    def include(self, metadata: Mapping[str, Any]) -> bool:
        """Follows the call's path down the graph: a `@task` or an inner agent may reuse a name."""
        if (wanted := self._nodes) is None:
            return True
        graph: Graph | None = self._graph
        for part in metadata.get("langgraph_checkpoint_ns", "").split("|"):
            name = part.partition(":")[0]
            if graph and name in graph.plan.nodes:
                if name in wanted:
                    return True
                wanted = frozenset(each for each in wanted if each not in graph.plan.nodes)
                graph = graph.subgraphs.get(name)
        return False


def is_from_model(metadata: Mapping[str, Any]) -> bool:
    return any(label in metadata for label in MODEL_LABELS)
