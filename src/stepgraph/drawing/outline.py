"""Turning a graph's routes into the nodes and edges that are drawn."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stepgraph.checks.graphs import is_compiled
from stepgraph.checks.routes import Exit, Routes, Ways
from stepgraph.constants import END, START
from stepgraph.drawing.graph import UNKNOWN, Edge, Graph, Node


def graph_of(graph: Any, xray: bool | int = False) -> Graph:
    """The drawing of a compiled graph or a builder. `xray` opens subgraphs: all, or that deep."""
    return _outline(graph, -1 if xray is True else int(xray), {}, ())


def _outline(graph: Any, depth: int, seen: dict[int, Routes], around: tuple[int, ...]) -> Graph:
    routes = seen.get(id(graph)) or Routes(graph, seen)
    edges = sorted(edge for ways in routes.nodes.values() for edge in _edges(routes, ways))
    edges.sort(key=lambda edge: _is_implied(routes, edge))  # last, where LangGraph lists them
    nodes = {
        name: Node(name, name, ways.spec and ways.spec.runnable, _metadata(graph, ways))
        for name, ways in routes.nodes.items()
    }
    targets = {edge.target for edge in edges}
    nodes |= {name: Node(name, name, None, None) for name in (UNKNOWN, END) if name in targets}
    drawing = Graph(nodes, edges)
    if depth:
        around += (id(graph),)
        inner = {n: sub for n, sub in _subgraphs(routes).items() if id(sub) not in around}
        _open(drawing, {n: _outline(sub, depth - 1, seen, around) for n, sub in inner.items()})
    return drawing


def _is_implied(routes: Routes, edge: Edge) -> bool:
    """Whether it leads to END only because its node has no other way on."""
    ways = routes.nodes[edge.source]
    return edge.target == END and not (edge.conditional or ways.static or ways.joined)


def _subgraphs(routes: Routes) -> dict[str, Any]:
    read = {name: ways.subgraphs[0].graph for name, ways in routes.nodes.items() if ways.subgraphs}
    return read | (routes.graph.subgraphs if is_compiled(routes.graph) else {})


def _edges(routes: Routes, ways: Ways) -> Iterator[Edge]:
    """One edge for each target, with all its labels."""
    by_target: dict[str, list[Exit]] = {}
    for exit in _exits(routes, ways):
        by_target.setdefault(exit.target, []).append(exit)
    for target, exits in by_target.items():
        conditional = all(exit.conditional for exit in exits)
        labels = list(dict.fromkeys(exit.label for exit in exits if exit.label is not None))
        label = ", ".join(labels) if conditional and labels not in ([], [target]) else None
        yield Edge(ways.name, target, label, conditional)


def _exits(routes: Routes, ways: Ways) -> list[Exit]:
    exits = [
        exit if routes.leads_somewhere(exit.target) else Exit(UNKNOWN, str(exit.target))
        for exit in ways.exits
        if exit.target is not None
    ]
    # A branch that a setting turns off is drawn only where it explains a node.
    dormant = (name for name in sorted(ways.dormant) if name in routes.spec.nodes)
    exits += [Exit(name) for name in dormant if name not in routes.named_targets]
    if ways.goes_unnamed:
        exits.append(Exit(UNKNOWN))
    if ways.static or ways.joined or ways.routers or ways.name not in routes.reached:
        return exits
    stranded = len(routes.reached) < len(routes.nodes)
    if ways.may_hide_gotos and (ways.reading.opaque or stranded):
        return [*exits, Exit(UNKNOWN)]
    routed = ways.declared or any(o.targets or o.unknown for o in ways.own + ways.handed)
    if not routed:
        return [*exits, Exit(END, conditional=False)]
    stops = any(not (o.targets or o.unknown) for o in ways.own) and not ways.subgraphs
    return [*exits, Exit(END)] if stops and ways.declared is None else exits


def _metadata(graph: Any, ways: Ways) -> dict[str, Any] | None:
    if ways.spec is None:
        return None
    metadata = dict(ways.spec.metadata or {})
    if ways.spec.defer:
        metadata["defer"] = True
    stops = [
        when
        for when in ("before", "after")
        if (names := getattr(graph, f"interrupt_{when}_nodes", None) or ()) == "*"
        or ways.name in names
    ]
    if stops:
        metadata["__interrupt"] = ",".join(stops)
    return metadata or None


def _open(drawing: Graph, subgraphs: dict[str, Graph]) -> None:
    """Put each subgraph's own nodes in the place of the node that runs it."""
    entries, leavings, inner_edges = {}, {}, list[Edge]()
    for name, inner in subgraphs.items():
        entry, leaving = _doors(inner)
        entries[name], leavings[name] = f"{name}:{entry}", f"{name}:{leaving}"
        del drawing.nodes[name]
        drawing.nodes |= {
            f"{name}:{id}": n.copy(id=f"{name}:{id}") for id, n in inner.nodes.items()
        }
        inner_edges += [Edge(f"{name}:{a}", f"{name}:{b}", *rest) for a, b, *rest in inner.edges]
    outer = [Edge(leavings.get(a, a), entries.get(b, b), *rest) for a, b, *rest in drawing.edges]
    drawing.edges = outer + inner_edges


def _doors(inner: Graph) -> tuple[str, str]:
    """Where edges enter and leave a subgraph. A START or END that adds nothing is removed."""
    entering = [edge for edge in inner.edges if edge.source == START]
    entry, leaving = START, END
    if len(entering) == 1 and not entering[0].conditional and entering[0].target != END:
        entry = entering[0].target
        inner.remove_node(inner.nodes[START])
    ending = [edge for edge in inner.edges if edge.target == END]
    if len(ending) == 1 and not ending[0].conditional:
        leaving = ending[0].source
        inner.remove_node(inner.nodes[END])
    elif not ending:  # it leaves only by `Command.PARENT`, or by a route that is not known
        sources = {edge.source for edge in inner.edges}
        leaving = next((id for id in inner.nodes if id not in sources), entry)
    return entry, leaving
