"""What `compile()` checks. It looks only at declarations, never at source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from stepgraph import rules
from stepgraph.constants import END, START
from stepgraph.engine.spec import GraphSpec
from stepgraph.errors import UnknownNodeError


def check_links(spec: GraphSpec, breakpoints: Iterable[str]) -> None:
    """Every name is a node, and something follows START."""
    sources = {*spec.branches, *(source for source, _ in static_edges(spec))}
    for source in sorted(sources - spec.nodes.keys() - {START}):
        raise _unknown(spec, "Found edge starting at unknown node", source, None)
    if START not in sources:
        raise ValueError(
            "Graph must have an entrypoint: add at least one edge from START to another node."
        )
    for source, target in _declared_links(spec):
        if target not in spec.nodes and target != END:
            raise _unknown(spec, "Found edge ending at unknown node", target, source)
    for name in breakpoints:
        if name not in spec.nodes:
            raise ValueError(
                f"Interrupt node `{name}` not found{rules.did_you_mean(name, spec.nodes)}."
            )


def check_rules(spec: GraphSpec, checks: frozenset[str]) -> None:
    if "double-dispatch" in checks:
        for source, target in static_edges(spec):
            if target != END and source != START and spec.nodes[source].ends:
                raise rules.double_dispatch(source, target)


def static_edges(spec: GraphSpec) -> Iterator[tuple[str, str]]:
    """Each (source, target) of the plain edges and joins, in the order they were added."""
    for sources, target in spec.edge_places:
        for source in (sources,) if isinstance(sources, str) else sources:
            yield source, target


def _declared_links(spec: GraphSpec) -> Iterator[tuple[str, str]]:
    yield from static_edges(spec)
    for name, node in spec.nodes.items():
        yield from ((name, target) for target in node.ends or ())
    for source, branches in spec.branches.items():
        for branch in branches.values():
            yield from ((source, target) for target in (branch.ends or {}).values())


def _unknown(spec: GraphSpec, phrase: str, name: str, source: str | None) -> UnknownNodeError:
    origin = f", from '{source}'" if source else ""
    if source in spec.nodes and name in (spec.nodes[source].ends or ()):
        origin = f", which '{source}' declares as a goto"
    return UnknownNodeError(
        "dead-end",
        f"{phrase} '{name}'{origin}{rules.did_you_mean(name, spec.nodes)}. Add that node, or "
        "correct the name.",
        node=source,
        key=name,
    )
