"""The faults that can be found without running a node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepgraph.checks.findings import Finding
    from stepgraph.rules import Allow


def check(graph: Any, *, allow: Allow = ()) -> list[Finding]:
    """Every fault in a builder or a compiled graph and in its subgraphs, in the order of lines.

    `allow` waives rules beyond those that the graph was compiled to allow.
    """
    # `compile()` imports this package, and must not pay for reading source.
    from stepgraph.checks.survey import survey

    return survey(graph, allow)
