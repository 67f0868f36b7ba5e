"""Applying every static rule to a graph and its subgraphs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from stepgraph import rules
from stepgraph.checks import lockstep, routing, state_types, writes
from stepgraph.checks.findings import Finding
from stepgraph.checks.graphs import is_compiled
from stepgraph.checks.routes import Routes

_FINDERS = (
    routing.bad_gotos,
    routing.bad_router_choices,
    routing.double_dispatches,
    routing.unreachable_nodes,
    writes.bad_writes,
    writes.router_writes,
    lockstep.collisions,
    state_types.secrets_in_state,
)


def survey(graph: Any, allow: rules.Allow) -> list[Finding]:
    found = dict.fromkeys(_findings(Routes(graph), (), rules.enforced(allow), set()))
    return sorted(found, key=lambda finding: (finding.file, finding.line))


def _findings(
    routes: Routes, path: tuple[str, ...], enforced: frozenset[str], seen: set[Routes]
) -> Iterator[Finding]:
    seen.add(routes)
    kept = enforced & routes.graph.plan.checks if is_compiled(routes.graph) else enforced
    waived = rules.RULES - kept
    found = [f for finder in _FINDERS for f in finder(routes) if f.rule not in waived]
    found += routing.broken_edges(routes)  # compile() refuses these whatever is waived
    yield from (replace(finding, subgraph=path) for finding in found)
    for name, ways in routes.nodes.items():
        for subgraph in ways.subgraphs:
            if subgraph not in seen:
                yield from _findings(subgraph, (*path, name), enforced, seen)
