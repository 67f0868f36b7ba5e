"""Every way out of every node: as declared, and as read from source."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from stepgraph._lazy import lazy
from stepgraph.checks.graphs import is_compiled, spec_of
from stepgraph.checks.source.reading import Outcome, Reading, Target, read_node, read_router
from stepgraph.constants import END, START
from stepgraph.engine.spec import BranchSpec, GraphSpec, NodeSpec

ON_ERROR = "on error"
_NOTHING = Reading()


class Exit(NamedTuple):
    target: str
    label: str | None = None
    conditional: bool = True


@dataclass
class Router:
    spec: BranchSpec
    reading: Reading

    def node_for(self, target: Target) -> Any:
        """The node that a returned value stands for, or `None` if the path map lacks it."""
        if self.spec.mapped and self.spec.ends is not None and not target.sent:
            return self.spec.ends.get(target.name, END if target.name == END else None)
        return target.name


@dataclass
class Ways:
    """What is known about how one node carries on."""

    name: str
    spec: NodeSpec | None = None
    reading: Reading = _NOTHING
    handler: Reading = _NOTHING
    static: list[str] = field(default_factory=list)
    """Where its plain edges lead."""
    joined: list[str] = field(default_factory=list)
    """The targets of the joins that wait for it."""
    routers: list[Router] = field(default_factory=list)
    subgraphs: list[Routes] = field(default_factory=list)
    """The graphs that it is or calls."""
    is_graph: bool = False

    @lazy
    def declared(self) -> dict[str, str | None] | None:
        return None if self.spec is None or self.spec.ends is None else dict(self.spec.ends)

    @lazy
    def own(self) -> list[Outcome]:
        return [outcome for outcome in self.reading.outcomes if not outcome.upward]

    @lazy
    def recovered(self) -> list[Outcome]:
        return [outcome for outcome in self.handler.outcomes if not outcome.upward]

    @lazy
    def handed(self) -> list[Outcome]:
        """What its subgraphs address to this graph with `Command.PARENT`."""
        inner = [ways for graph in self.subgraphs for ways in graph.nodes.values()]
        outcomes = [o for ways in inner for o in ways.reading.outcomes + ways.handler.outcomes]
        return [replace(outcome, upward=False) for outcome in outcomes if outcome.upward]

    @property
    def goes_unnamed(self) -> bool:
        """Whether it is seen to route somewhere that neither source nor declaration names."""
        outcomes = self.recovered + ([] if self.declared is not None else self.own + self.handed)
        for router in self.routers:
            outcomes += router.reading.outcomes if router.spec.ends is None else []
        return any(outcome.unknown for outcome in outcomes)

    @property
    def may_hide_gotos(self) -> bool:
        """Whether it runs code that we cannot read, and that is free to route."""
        if self.handler.opaque:
            return True
        if self.declared is not None:
            return False
        if any(not ways.is_readable for graph in self.subgraphs for ways in graph.nodes.values()):
            return True
        # A function with an edge onward would be stopped by double-dispatch if it routed.
        tied = self.reading.is_function and any(to != END for to in self.static + self.joined)
        return self.reading.opaque and not tied

    @property
    def is_readable(self) -> bool:
        return self.is_graph or not self.reading.opaque

    @lazy
    def exits(self) -> list[Exit]:
        """Some of these may name no node."""
        found = [Exit(target, None, False) for target in self.static + self.joined]
        found += [Exit(target, label) for target, label in (self.declared or {}).items()]
        for outcomes, label in ((self.own + self.handed, None), (self.recovered, ON_ERROR)):
            found += [Exit(target.name, label) for one in outcomes for target in one.targets]
        for router in self.routers:
            found += [Exit(to, str(choice)) for choice, to in (router.spec.ends or {}).items()]
            for outcome in router.reading.outcomes:
                found += [Exit(router.node_for(target)) for target in outcome.targets]
        return found

    @lazy
    def dormant(self) -> set[str]:
        readings = (self.reading, self.handler, *(router.reading for router in self.routers))
        return {text for reading in readings for text in reading.notes.dormant}


class Routes:
    """The ways of START and of each node of one graph."""

    def __init__(self, graph: Any, seen: dict[int, Routes] | None = None) -> None:
        self.graph = graph
        self.spec: GraphSpec = spec_of(graph)
        self.nodes = {START: Ways(START)}
        self._seen = {} if seen is None else seen
        self._seen[id(graph)] = self
        self._readings: dict[int, Reading] = {}
        self.nodes |= {name: self._ways(name, node) for name, node in self.spec.nodes.items()}
        self._add_edges()

    def leads_somewhere(self, target: Any) -> bool:
        return target == END or target in self.spec.nodes

    @lazy
    def named_targets(self) -> set[str]:
        return {exit.target for ways in self.nodes.values() for exit in ways.exits}

    @lazy
    def reached(self) -> set[str]:
        """The nodes to which some named route leads from START.

        A misspelled route counts as leading where it was meant to, since it is a fault itself.
        """
        found, pending = {START}, [START]
        waiting = {join: set(join[0]) for join in self.spec.waiting_edges}
        joins: dict[str, list[Any]] = {}
        for join in waiting:
            for source in join[0]:
                joins.setdefault(source, []).append(join)
        while pending:
            ways = self.nodes[pending.pop()]
            targets = {exit.target for exit in ways.exits if exit.conditional}
            targets.update(ways.static)
            for typo in [to for to in targets if to and not self.leads_somewhere(to)]:
                targets.update(get_close_matches(str(typo), list(self.spec.nodes), n=1))
            targets |= ways.dormant
            for join in joins.get(ways.name, ()):
                waiting[join].discard(ways.name)
                if not waiting[join]:
                    targets.add(join[1])
            new = {target for target in targets if target in self.nodes and target not in found}
            found |= new
            pending += new
        return found

    def _ways(self, name: str, node: NodeSpec) -> Ways:
        target = node.action.target
        ways = Ways(name, node, is_graph=is_compiled(target))
        is_entrypoint = END in self.spec.keys  # what it returns is its value, never a route
        if not (ways.is_graph or is_entrypoint):
            if id(target) not in self._readings:
                self._readings[id(target)] = read_node(node.action)
            ways.reading = self._readings[id(target)]
        if handler := node.policies.error_handler or self.spec.defaults.error_handler:
            ways.handler = read_node(handler)
        graphs = [target] if ways.is_graph else ways.reading.notes.graphs.values()
        ways.subgraphs = [self._seen.get(id(g)) or Routes(g, self._seen) for g in graphs]
        return ways

    def _add_edges(self) -> None:
        for source, target in sorted(self.spec.edges):
            if source in self.nodes:
                self.nodes[source].static.append(target)
        for sources, target in sorted(self.spec.waiting_edges):
            for source in self.nodes.keys() & sources:
                self.nodes[source].joined.append(target)
        for source in self.nodes.keys() & self.spec.branches.keys():
            branches = self.spec.branches[source].values()
            self.nodes[source].routers = [Router(b, read_router(b.action)) for b in branches]
