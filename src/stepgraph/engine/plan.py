"""The plan: all that can be known before a run, worked out once at compile time.

Nodes point straight at their successors and routers, so a step never consults the whole graph.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from stepgraph import rules
from stepgraph._lazy import lazy
from stepgraph.channels.base import MISSING
from stepgraph.constants import END, START
from stepgraph.engine.action import Action
from stepgraph.engine.boundary import Input, Output
from stepgraph.engine.driver import sync_timeout_error
from stepgraph.engine.spec import BranchSpec, GraphSpec, NodeSpec, Policies
from stepgraph.engine.state import State
from stepgraph.schema.context import ContextSchema
from stepgraph.schema.copies import only_reads
from stepgraph.schema.fields import attributes, fields_of
from stepgraph.schema.views import Values, View, is_dict_shaped

if TYPE_CHECKING:
    from stepgraph.engine.images import Imager


class Node:
    def __init__(
        self, name: str, order: int, spec: NodeSpec, view: View, policies: Policies
    ) -> None:
        self.name = name
        self.order = order
        self.spec = spec
        self.view = view
        self.action = spec.action
        self.successors: tuple[Node, ...] = ()
        """Where its static edges lead, END aside."""
        self.routers: tuple[Router, ...] = ()
        self.joins: tuple[Join, ...] = ()
        """The joins that wait for it."""
        self.handler: Node | None = None
        self.policies = policies
        self.guarded = bool(policies.retry or policies.cache or policies.timeout)
        """Whether it runs under any policy, an error handler included."""
        if policies.timeout and spec.action.blocks:
            raise sync_timeout_error(name)

    @lazy
    def instant(self) -> bool:
        """Whether it and its routers provably neither wait nor stream, so need no thread."""
        actions = (self.action, *(router.action for router in self.routers))
        return not self.guarded and all(action.instant for action in actions)

    def __repr__(self) -> str:
        return f"<node {self.name}>"


by_order = attrgetter("order")


@dataclass(slots=True, eq=False)
class Router:
    spec: BranchSpec
    action: Action
    view: View | None
    """`None` if it can be given the state itself."""
    snapshot: Callable[[Any], Values] | None
    """Copies the fields of a view, to find out afterwards whether the router assigned to one."""
    sees_all: bool
    """Whether its view is a copy of the whole state, which can then serve as that snapshot."""
    routes: Mapping[Hashable, tuple[Node, ...]]

    def refuse_write(self, node: Node, fields: Values, view: Any) -> None:
        """Raise if `view` no longer has the `fields` that the router was given."""
        assert self.snapshot
        now = view if type(view) is dict else self.snapshot(view)
        try:
            if now == fields:
                return
        except Exception:  # an array has no truth value, and is compared only if it was replaced
            pass
        for name in now | fields:
            if now.get(name, MISSING) is not fields.get(name, MISSING):
                raise rules.router_write(node.name, name)


@dataclass(slots=True, eq=False)
class Join:
    name: str
    sources: frozenset[str]
    target: Node


class Plan:
    def __init__(self, spec: GraphSpec, checks: frozenset[str]) -> None:
        self.spec = spec
        self.checks = checks
        self.state = State(spec.state_schema, spec.keys, checks)
        self.input = Input(spec.input_schema, self.state)
        self.output = Output(spec.output_schema, self.state, explicit=spec.explicit_output)
        self.context = None
        if spec.context_schema is not None:
            self.context = ContextSchema(spec.context_schema, checked="absent-context" in checks)
        self.start = Node(START, -1, NodeSpec(action=_PASS), _nothing, Policies())
        self.nodes = {
            name: self._node(name, order, node, spec.defaults)
            for order, (name, node) in enumerate(spec.nodes.items())
        }
        self.routes: dict[Hashable, tuple[Node, ...]] = {END: ()}
        """What a goto or a router schedules by naming each node."""
        self.routes.update((name, (node,)) for name, node in self.nodes.items())
        self.joins: dict[str, Join] = {}
        with suppress(*() if rules.COMPILE_CHECKS.get() else (KeyError,)):
            self._link()  # a graph that is loaded only to be checked may name missing nodes
        self.trails: WeakKeyDictionary[State, Any] = WeakKeyDictionary()
        """What it shares with each graph that has it as a node."""
        self.waits = bool(self.joins) or any(node.defer for node in spec.nodes.values())
        """Whether a node can be due and yet not run in the next step."""

    def node(self, name: str) -> Node:
        return self.start if name == START else self.nodes[name]

    @lazy
    def caller(self) -> Node:
        """Stands for whoever gives a `Command` as the input. Like START, but with no edges."""
        return Node(START, -1, NodeSpec(action=_PASS), _nothing, Policies())

    @lazy
    def imager(self) -> Imager:
        from stepgraph.engine.images import Imager

        return Imager(self)

    @lazy
    def inner_contexts(self) -> list[ContextSchema]:
        """The other context schemas that subgraph nodes will hold this run's context to."""
        plans = [getattr(node.action.target, "plan", None) for node in self.nodes.values()]
        inner = [c for p in plans if type(p) is Plan for c in (p.context, *p.inner_contexts) if c]
        distinct = {c.annotation: c for c in inner if c.annotation != self.spec.context_schema}
        return list(distinct.values())

    def _node(self, name: str, order: int, spec: NodeSpec, defaults: Policies) -> Node:
        policies = spec.policies.over(defaults)
        view = self.state.view(spec.input_schema or self.spec.state_schema)
        node = Node(name, order, spec, view, policies)
        if handler := policies.error_handler:
            handler_spec = NodeSpec(action=handler, input_schema=spec.input_schema)
            inherited = Policies(retry=defaults.retry, timeout=defaults.timeout)
            if handler.blocks:
                inherited.timeout = None
            node.handler = self._node(f"__error_handler__{name}", order, handler_spec, inherited)
            node.guarded = True
        return node

    def _link(self) -> None:
        successors: dict[str, list[Node]] = {}
        for source, target in self.spec.edges:
            successors.setdefault(source, []).extend(self.routes[target])
        for source, targets in successors.items():
            self.node(source).successors = tuple(sorted(targets, key=by_order))
        for sources, target in sorted(self.spec.waiting_edges):
            if target != END:
                name = f"join:{'+'.join(sources)}:{target}"
                self.joins[name] = join = Join(name, frozenset(sources), self.nodes[target])
                for source in join.sources:
                    self.node(source).joins += (join,)
        for source, branches in self.spec.branches.items():
            node = self.node(source)
            node.routers = tuple(self._router(node, branch) for branch in branches.values())

    def _router(self, source: Node, spec: BranchSpec) -> Router:
        schema = spec.input_schema or source.spec.input_schema or self.spec.state_schema
        # A router that names no schema may read its node's keys and the state's.
        also = () if spec.input_schema else (self.spec.state_schema,)
        view = self.state.view(schema, *also)
        reads = only_reads(spec.action.target)
        snapshot: Any = None
        if (
            "router-write" in self.checks
            and fields_of(schema)
            and not (reads or self.state.is_root)
        ):
            snapshot = dict.copy if is_dict_shaped(schema) else _fields
        routes = self.routes
        if spec.ends is not None and spec.mapped:
            routes = {END: (), **{choice: self.routes[to] for choice, to in spec.ends.items()}}
        sees_all = view is dict.copy
        return Router(
            spec, spec.action, None if sees_all and reads else view, snapshot, sees_all, routes
        )


def _fields(instance: Any) -> Values:
    return instance.__dict__.copy() if hasattr(instance, "__dict__") else attributes(instance)


def _nothing(_: Any) -> None:
    """START's view and its action: the input has been read already, and only routing is left."""


_PASS = Action(_nothing)
