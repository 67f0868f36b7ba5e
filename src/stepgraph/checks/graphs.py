"""Recognising graphs from below the layer that defines them."""

from __future__ import annotations

from typing import Any

from stepgraph.engine.graph import Graph
from stepgraph.engine.spec import GraphSpec


def is_compiled(value: Any) -> bool:
    # `type(value)`, because `isinstance` would wake a lazy proxy among a module's globals.
    return issubclass(type(value), Graph)


def is_graph(value: Any) -> bool:
    """Whether `value` is a builder or a compiled graph."""
    return issubclass(type(value), GraphSpec) or is_compiled(value)


def spec_of(graph: Any) -> GraphSpec:
    spec: GraphSpec = graph if isinstance(graph, GraphSpec) else graph.builder
    return spec
