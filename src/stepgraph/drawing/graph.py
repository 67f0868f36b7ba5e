"""What `get_graph()` returns."""

from __future__ import annotations

import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, NamedTuple

from stepgraph.constants import END

UNKNOWN: Final = "__unknown__"
"""Stands for the targets of a route that cannot be known before a run."""


class Node(NamedTuple):
    id: str
    """The node's name, after those of the subgraphs around it, joined by colons."""
    name: str
    data: Any
    """What was passed to `add_node`."""
    metadata: dict[str, Any] | None

    def copy(self, **changes: Any) -> Node:
        return self._replace(**changes)


class Edge(NamedTuple):
    source: str
    target: str
    data: Any = None
    """Its label."""
    conditional: bool = False

    def copy(self, **changes: Any) -> Edge:
        return self._replace(**changes)


@dataclass
class Graph:
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.nodes)

    def first_node(self) -> Node | None:
        """The node to which no edge leads, if there is just one."""
        return self._only(self.nodes.keys() - {edge.target for edge in self.edges})

    def last_node(self) -> Node | None:
        """The node that no edge leaves, if there is just one."""
        return self._only(self.nodes.keys() - {edge.source for edge in self.edges})

    def _only(self, ids: set[str]) -> Node | None:
        return self.nodes[ids.pop()] if len(ids) == 1 else None

    def add_node(
        self, data: Any, id: str | None = None, *, metadata: dict[str, Any] | None = None
    ) -> Node:
        if id in self.nodes:
            raise ValueError(f"The drawing already has a node '{id}'.")
        name = id or getattr(data, "__name__", type(data).__name__)
        node = Node(id or uuid.uuid4().hex, name, data, metadata)
        self.nodes[node.id] = node
        return node

    def add_edge(
        self, source: Node, target: Node, data: Any = None, conditional: bool = False
    ) -> Edge:
        for node in (source, target):
            if node.id not in self.nodes:
                raise ValueError(f"The drawing has no node '{node.id}'.")
        self.edges.append(Edge(source.id, target.id, data, conditional))
        return self.edges[-1]

    def remove_node(self, node: Node) -> None:
        del self.nodes[node.id]
        self.edges = [edge for edge in self.edges if node.id not in edge[:2]]

    def trim_first_node(self) -> None:
        """Remove the first node, if one edge leaves it and another node can then be first."""
        self._trim(self.first_node(), 0)

    def trim_last_node(self) -> None:
        """Remove the last node, if one edge reaches it and another node can then be last."""
        self._trim(self.last_node(), 1)

    def _trim(self, node: Node | None, side: int) -> None:
        neighbours = [edge[1 - side] for edge in self.edges if node and edge[side] == node.id]
        links = sum(edge[1 - side] in neighbours for edge in self.edges)
        if node and len(neighbours) == links == 1:
            self.remove_node(node)

    def to_json(self, *, with_schemas: bool = False) -> dict[str, list[dict[str, Any]]]:
        """Nodes and edges as plain data. No node carries a schema, so `with_schemas` adds none."""
        return {
            "nodes": list(map(_node_json, self.nodes.values())),
            "edges": list(map(_edge_json, self.edges)),
        }

    def draw_mermaid(
        self,
        *,
        with_styles: bool = True,
        curve_style: Any = "linear",
        node_colors: Any = None,
        wrap_label_n_words: int = 9,
        frontmatter_config: Mapping[str, Any] | None = None,
    ) -> str:
        from stepgraph.drawing import mermaid

        body = mermaid.flowchart(self, with_styles, wrap_label_n_words)
        if not with_styles:
            return body
        return mermaid.front(curve_style, frontmatter_config) + body + mermaid.styles(node_colors)

    def draw_text(self, *, width: int | None = None) -> str:
        """Boxes and arrows for a terminal, or a list of edges if those need more than `width`."""
        from stepgraph.drawing import text

        return text.draw(self, text.UNICODE, width)

    def draw_ascii(self) -> str:
        """As `draw_text`, with ASCII lines."""
        from stepgraph.drawing import text

        return text.draw(self, text.ASCII, None)

    def print_ascii(self) -> None:
        print(self.draw_ascii())

    def draw_svg(self, *, node_colors: Any = None, background_color: str = "white") -> str:
        from stepgraph.drawing import svg

        return svg.draw(self, node_colors, background_color)

    def draw_mermaid_png(
        self,
        *,
        output_file_path: str | os.PathLike[str] | None = None,
        node_colors: Any = None,
        background_color: str = "white",
        **renderer_options: Any,
    ) -> bytes:
        """The SVG drawing as a PNG. Options for Mermaid and its web service are ignored."""
        from stepgraph.drawing.png import png_of

        data = png_of(self.draw_svg(node_colors=node_colors, background_color=background_color))
        if output_file_path is not None:
            Path(output_file_path).write_bytes(data)
        return data

    def draw_png(
        self, output_file_path: str | os.PathLike[str] | None = None, **renderer_options: Any
    ) -> bytes | None:
        """As `draw_mermaid_png`, but returns nothing when it writes a file."""
        data = self.draw_mermaid_png(output_file_path=output_file_path)
        return data if output_file_path is None else None

    def _repr_svg_(self) -> str:
        return self.draw_svg()


def _node_json(node: Node) -> dict[str, Any]:
    found: dict[str, Any] = {"id": node.id}
    if node.data is not None or node.name not in (END, UNKNOWN):
        kind = type(node.data)
        path = [*kind.__module__.split("."), kind.__name__]
        found |= {"type": "runnable", "data": {"id": path, "name": node.id}}
    return found | ({"metadata": node.metadata} if node.metadata else {})


def _edge_json(edge: Edge) -> dict[str, Any]:
    found: dict[str, Any] = {"source": edge.source, "target": edge.target}
    if edge.data is not None:
        found["data"] = edge.data
    return found | ({"conditional": True} if edge.conditional else {})
