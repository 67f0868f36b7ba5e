"""A graph as nodes and edges, drawn offline as Mermaid, text, SVG or PNG."""

from stepgraph.drawing.graph import UNKNOWN, Edge, Graph, Node
from stepgraph.drawing.outline import graph_of

__all__ = ["UNKNOWN", "Edge", "Graph", "Node", "graph_of"]
