"""The boundary: all that a caller writes to a graph, or reads from one, passes through here.

What may be read is listed, never what may not, so a field that the engine gains stays inside.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from stepgraph.server.boundary.reading import View
from stepgraph.server.boundary.streams import StreamFilter
from stepgraph.server.boundary.voices import Voices
from stepgraph.server.boundary.writing import Gate, holds_messages


class Boundary:
    """One graph, as a client or as the operator meets it."""

    def __init__(self, graph: Any, stream_nodes: Collection[str] | None, *, operator: bool) -> None:
        plan = graph.plan
        self.view = View(graph, operator=operator)
        self.gate = Gate(graph, operator=operator)
        heard = None if operator else stream_nodes
        output = (plan.state.keys[name] for name in plan.output.names)
        if heard is None and self.view.closed and not any(map(holds_messages, output)):
            heard = ()
        self._voices = Voices(graph, heard)

    def stream(self, modes: Collection[str], *, subgraphs: bool) -> StreamFilter:
        return StreamFilter(self.view, self._voices, modes, subgraphs=subgraphs)
