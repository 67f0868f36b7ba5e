"""What the page is told of a graph."""

from __future__ import annotations

from functools import cache
from typing import Any

from stepgraph.server.boundary.writing import holds_messages
from stepgraph.server.graphs import Served


@cache
def described(served: Served, *, with_context: bool) -> dict[str, Any]:
    graph = served.graph
    plan, drawing = graph.plan, graph.get_graph(xray=True)
    keys = {name: plan.state.keys[name] for name in plan.state.readable}
    chats = [name for name, key in keys.items() if name in plan.input.names and holds_messages(key)]
    return {
        "name": served.name,
        "description": served.assistant.description,
        "nodes": [{"id": node.id, "name": node.name} for node in drawing.nodes.values()],
        "edges": [edge._asdict() for edge in drawing.edges],
        "findings": [finding.to_json() for finding in graph.check()],
        "input_schema": graph.get_input_jsonschema(),
        "explicit_input": plan.spec.explicit_input,
        "context_schema": graph.get_context_jsonschema() if with_context else None,
        "chat_key": chats[0] if chats and not plan.state.wrap else None,
    }
