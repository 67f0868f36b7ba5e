"""Faults in where a graph goes."""

from __future__ import annotations

from collections.abc import Iterator

from stepgraph import rules
from stepgraph.checks.findings import Finding
from stepgraph.checks.routes import Routes
from stepgraph.checks.source.reading import Outcome, Target
from stepgraph.constants import END, START
from stepgraph.engine.spec import Place


def broken_edges(routes: Routes) -> Iterator[Finding]:
    """Edges and declarations that name no node. No graph compiles with one."""
    spec = routes.spec
    for (sources, target), place in spec.edge_places.items():
        sources = (sources,) if isinstance(sources, str) else sources
        for source in sources:
            if source not in routes.nodes:
                yield _no_node(routes, "An edge starts at", source, None, place)
        if not routes.leads_somewhere(target):
            yield _no_node(routes, "An edge leads to", target, sources[0], place)
    for source, branches in spec.branches.items():
        for branch in branches.values():
            if source not in routes.nodes:
                yield _no_node(routes, "A router follows", source, None, branch.place)
            for target in (branch.ends or {}).values():
                if not routes.leads_somewhere(target):
                    says = f"The router after '{source}' declares"
                    yield _no_node(routes, says, target, source, branch.place)
    for name, node in spec.nodes.items():
        for target in node.ends or ():
            if not routes.leads_somewhere(target):
                yield _no_node(routes, f"Node '{name}' declares", target, name, node.place)
    for when in ("before", "after"):
        stops = getattr(routes.graph, f"interrupt_{when}_nodes", ())
        for name in () if stops == "*" else stops:
            if name not in spec.nodes:
                yield _no_node(routes, f"interrupt_{when} names", name, None, spec.place)
    if not _has_entry(routes):
        message, fix = "No edge leaves START.", "Add one, as in add_edge(START, 'first')."
        yield Finding.at(spec.place, "dead-end", message, fix, START)


def _has_entry(routes: Routes) -> bool:
    start = routes.nodes[START]
    return bool(start.static or start.joined or start.routers)


def _no_node(routes: Routes, says: str, name: str, node: str | None, at: Place | None) -> Finding:
    message = f"{says} '{name}', which is no node{rules.did_you_mean(name, routes.spec.nodes)}."
    return Finding.at(at, "dead-end", message, "Correct the name, or add the node.", node, name)


def _sure_targets(outcomes: list[Outcome]) -> Iterator[Target]:
    return (target for outcome in outcomes for target in outcome.targets if not target.guarded)


def bad_gotos(routes: Routes) -> Iterator[Finding]:
    for name, ways in routes.nodes.items():
        declared = ways.declared
        for target in _sure_targets(ways.own + ways.handed + ways.recovered):
            if not routes.leads_somewhere(target.name) and target.name not in (declared or ()):
                how = "sends to" if target.sent else "goes to"
                error = rules.dead_end(name, target.name, routes.spec.nodes, how=how)
                yield Finding.of(error, target.place)
        for target in _sure_targets(ways.own + ways.handed):
            if declared and target.name in routes.spec.nodes and target.name not in declared:
                yield Finding.of(rules.undeclared_goto(name, target.name, declared), target.place)


def bad_router_choices(routes: Routes) -> Iterator[Finding]:
    for name, ways in routes.nodes.items():
        for router in ways.routers:
            for target in _sure_targets(router.reading.outcomes):
                node, ends = router.node_for(target), router.spec.ends or {}
                declared = not target.sent and target.name in ends
                if not (declared or routes.leads_somewhere(node)):
                    choices = ends if node is None else routes.spec.nodes
                    error = rules.dead_end(
                        name, target.name, choices, how="has a router that returns"
                    )
                    yield Finding.of(error, target.place)


def double_dispatches(routes: Routes) -> Iterator[Finding]:
    for name, ways in routes.nodes.items():
        goes = any(outcome.targets or outcome.unknown for outcome in ways.own)
        if goes or ways.declared:
            for target in dict.fromkeys(ways.static + ways.joined):
                if target != END:
                    place = routes.spec.edge_places.get((name, target))
                    place = place or routes.spec.nodes[name].place
                    yield Finding.of(rules.double_dispatch(name, target), place)


def unreachable_nodes(routes: Routes) -> Iterator[Finding]:
    reached = [routes.nodes[name] for name in routes.reached]
    if not _has_entry(routes) or any(w.goes_unnamed or w.may_hide_gotos for w in reached):
        return
    for name, node in routes.spec.nodes.items():
        if name not in routes.reached:
            message = f"Node '{name}' can never run: nothing leads to it from START."
            fix = "Add an edge or a goto to it, or remove it."
            yield Finding.at(node.place, "unreachable-node", message, fix, name)
