"""The plan: all that can be known before a run, worked out once at compile time.

Nodes point straight at their successors and routers, so a step never consults the whole graph.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

from stepgraph.constants import END, START
from stepgraph.engine.action import Action
from stepgraph.engine.boundary import Input, Output
from stepgraph.engine.spec import BranchSpec, GraphSpec, NodeSpec, Policies
from stepgraph.engine.state import State
from stepgraph.schema.context import ContextSchema
from stepgraph.schema.fields import attributes, fields_of
from stepgraph.schema.views import View, is_dict_shaped


class Node:
    successors: tuple[Node, ...] = ()
    """Where its static edges lead, END aside."""
    routers: tuple[Router, ...] = ()
    joins: tuple[Join, ...] = ()
    """The joins that wait for it."""
    handler: Node | None = None

    def __init__(self, name: str, order: int, spec: NodeSpec, view: View) -> None:
        self.name = name
        self.order = order
        self.spec = spec
        self.view = view
        self.action = spec.action
        self.policies = policies = spec.policies
        self.guarded = bool(policies.retry or policies.cache or policies.timeout)
        """Whether it runs under any policy, an error handler included."""
        if policies.timeout and spec.action.blocks:
            raise sync_timeout_error(name)

    def __repr__(self) -> str:
        return f"<node {self.name}>"


def sync_timeout_error(name: str) -> ValueError:
    return ValueError(
        f"Timeouts are only supported for async nodes, and '{name}' is sync: a thread cannot "
        "be stopped safely. Make it `async def`, or drop the timeout."
    )


by_order = attrgetter("order")


@dataclass(slots=True, eq=False)
class Router:
    spec: BranchSpec
    action: Action
    view: View
    snapshot: View | None
    """Copies the fields of a view, to find out afterwards whether the router assigned to one."""
    routes: Mapping[Hashable, tuple[Node, ...]]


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
        self.start = self._node(START, -1, NodeSpec(action=_IDENTITY), Policies())
        self.nodes = {
            name: self._node(name, order, node, spec.defaults)
            for order, (name, node) in enumerate(spec.nodes.items())
        }
        self.routes: dict[Hashable, tuple[Node, ...]] = {END: ()}
        """What a goto or a router schedules by naming each node."""
        self.routes.update((name, (node,)) for name, node in self.nodes.items())
        self._link()
        self.waits = bool(self.joins) or any(node.defer for node in spec.nodes.values())
        """Whether a node can be due and yet not run in the next step."""

    def node(self, name: str) -> Node:
        return self.start if name == START else self.nodes[name]

    @cached_property
    def subgraphs(self) -> dict[str, Plan]:
        """The plans of the nodes that are compiled graphs."""
        found = ((name, getattr(n.action.target, "plan", None)) for name, n in self.nodes.items())
        return {name: plan for name, plan in found if isinstance(plan, Plan)}

    @cached_property
    def inner_contexts(self) -> list[ContextSchema]:
        """The other context schemas that subgraph nodes will hold this run's context to."""
        inner = [c for p in self.subgraphs.values() for c in (p.context, *p.inner_contexts) if c]
        distinct = {c.annotation: c for c in inner if c.annotation != self.spec.context_schema}
        return list(distinct.values())

    def _node(self, name: str, order: int, spec: NodeSpec, defaults: Policies) -> Node:
        own = spec.policies
        policies = Policies(
            retry=defaults.retry if own.retry is None else own.retry,
            cache=own.cache or defaults.cache,
            timeout=own.timeout or defaults.timeout,
            error_handler=own.error_handler or defaults.error_handler,
        )
        view = self.state.view(spec.input_schema or self.spec.state_schema)
        node = Node(name, order, spec if policies == own else replace(spec, policies=policies), view)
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
        self.joins: dict[str, Join] = {}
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
        snapshot: Any = None
        if "router-write" in self.checks and fields_of(schema):
            snapshot = dict.copy if is_dict_shaped(schema) else attributes
        routes = self.routes
        if spec.ends is not None and spec.mapped:
            routes = {END: (), **{choice: self.routes[to] for choice, to in spec.ends.items()}}
        return Router(spec, spec.action, self.state.view(schema, *also), snapshot, routes)


def _identity(input: Any) -> Any:
    return input


_IDENTITY = Action(_identity)
