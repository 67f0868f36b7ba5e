"""The builder: say what a graph is, then compile it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from enum import Enum
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeAlias

from stepgraph import rules
from stepgraph.checks import structure
from stepgraph.constants import END, START
from stepgraph.engine.action import Action, NativeNode
from stepgraph.engine.plan import Plan
from stepgraph.engine.spec import BranchSpec, GraphSpec, NodeSpec, Place, Policies
from stepgraph.engine.state import keys_of
from stepgraph.pregel import Pregel
from stepgraph.schema.hints import literal_names
from stepgraph.types import All, CachePolicy, Checkpointer, RetryPolicy, TimeoutPolicy, TracePolicy
from stepgraph.typing import ContextT, InputT, OutputT, StateT

if TYPE_CHECKING:
    from stepgraph.cache.base import BaseCache
    from stepgraph.store.base import BaseStore


class _Invokable(Protocol):
    @property
    def invoke(self) -> Callable[..., Any]: ...


StateNode: TypeAlias = Callable[..., Any] | _Invokable | NativeNode | NativeNode
PathMap: TypeAlias = Mapping[Any, str] | Sequence[str] | None


class StateGraph(GraphSpec, Generic[StateT, ContextT, InputT, OutputT]):
    """Nodes that read and write one typed state, and the edges between them.

    `input_schema` and `output_schema` say which keys a caller may give and gets back; the rest
    are private. `context_schema` describes what a run is given besides state.
    """

    def __init__(
        self,
        state_schema: type[StateT],
        context_schema: type[ContextT] | None = None,
        *,
        input_schema: type[InputT] | None = None,
        output_schema: type[OutputT] | None = None,
    ) -> None:
        self.state_schema = state_schema
        self.context_schema = context_schema
        self.input_schema = input_schema or state_schema
        self.output_schema = output_schema or state_schema
        self.explicit_input = input_schema is not None
        self.explicit_output = output_schema is not None
        self.schemas, self.keys, self.nodes, self.branches = {}, {}, {}, {}
        self.edges, self.waiting_edges, self.edge_places = set(), set(), {}
        self.defaults = Policies()
        self.place = _caller()
        self._schema_names: dict[str, Any] = {}
        for schema in (state_schema, self.input_schema, self.output_schema):
            self._add_schema(schema)
        self._know(context_schema)

    @property
    def channels(self) -> Mapping[str, Any]:
        """Every key of the graph's schemas, by name."""
        return self.keys

    def set_node_defaults(
        self,
        *,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        cache_policy: CachePolicy | None = None,
        error_handler: StateNode | None = None,
        timeout: float | timedelta | TimeoutPolicy | None = None,
    ) -> Self:
        """Set the policies of every node that has none of its own."""
        given = Policies.of(retry_policy, cache_policy, timeout, error_handler)
        self.defaults = given.over(self.defaults)
        return self

    def add_node(
        self,
        node: str | StateNode,
        action: StateNode | None = None,
        *,
        defer: bool = False,
        metadata: Mapping[str, Any] | None = None,
        input_schema: type[Any] | None = None,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        cache_policy: CachePolicy | None = None,
        error_handler: StateNode | None = None,
        destinations: Mapping[str, str] | Sequence[str] | None = None,
        timeout: float | timedelta | TimeoutPolicy | None = None,
        trace_policy: TracePolicy | None = None,
    ) -> Self:
        """Add a function, a compiled graph or a Runnable, under its own name or the one given.

        A node with `defer` runs only once nothing else can. `destinations` declares its gotos,
        as a `Command[Literal[...]]` return annotation does.
        """
        if isinstance(node, str) and action is None:
            raise RuntimeError(f"Node '{node}' needs something to run: add_node(name, function).")
        call = Action(action if isinstance(node, str) else node)
        name = _plain(node) if isinstance(node, str) else call.name
        self._check_name(name)
        input_schema = input_schema or call.input_schema(self._schema_names)
        if input_schema:
            self._add_schema(input_schema)
        ends = call.declared_gotos() if destinations is None else destinations
        labels = ends if isinstance(ends, Mapping) else dict.fromkeys(ends or ())
        self.nodes[name] = NodeSpec(
            action=call,
            input_schema=input_schema,
            ends={_plain(target): label for target, label in labels.items()} or None,
            defer=defer,
            metadata=metadata,
            policies=Policies.of(retry_policy, cache_policy, timeout, error_handler),
            trace_policy=trace_policy,
            place=_caller(),
        )
        return self

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> Self:
        """Run `end_key` after `start_key`, or after all of a list of nodes."""
        single = isinstance(start_key, str)
        sources = tuple(map(_plain, [start_key] if single else start_key))
        target = _plain(end_key)
        if END in sources:
            raise ValueError("END cannot be a start node")
        if target == START:
            raise ValueError("START cannot be an end node")
        if single:
            self.edges.add((sources[0], target))
        else:
            self.waiting_edges.add((sources, target))
        self.edge_places[sources[0] if single else sources, target] = _caller()
        return self

    def add_conditional_edges(self, source: str, path: StateNode, path_map: PathMap = None) -> Self:
        """After `source`, go where `path(state)` says: to a node, several, `Send`s or END.

        `path_map` lists the possible nodes, or maps what `path` returns to them.
        """
        call = Action(path)
        branches = self.branches.setdefault(_plain(source), {})
        name = call.name
        if name == "<lambda>":
            name = f"condition{len(branches) or ''}"
        if name in branches:
            raise ValueError(f"Branch with name `{name}` already exists for node `{source}`")
        choices: Any = literal_names(call.returns()) if path_map is None else path_map
        ends: dict[Hashable, str] | None = None
        if choices is not None:
            pairs = choices.items() if isinstance(choices, Mapping) else ((c, c) for c in choices)
            ends = {choice: _plain(target) for choice, target in pairs}
        if input_schema := call.input_schema(self._schema_names):
            self._add_schema(input_schema)
        branches[name] = BranchSpec(
            action=call,
            ends=ends,
            mapped=path_map is not None,
            input_schema=input_schema,
            place=_caller(),
        )
        return self

    def add_sequence(self, nodes: Iterable[StateNode | tuple[str, StateNode]]) -> Self:
        """Add nodes, each a function or a (name, function), with an edge from each to the next."""
        known = len(self.nodes)
        for node in nodes:
            self.add_node(*node) if isinstance(node, tuple) else self.add_node(node)
        if len(self.nodes) == known:
            raise ValueError("Sequence requires at least one node.")
        for source, target in pairwise(list(self.nodes)[known:]):
            self.add_edge(source, target)
        return self

    def set_entry_point(self, key: str) -> Self:
        return self.add_edge(START, key)

    def set_conditional_entry_point(self, path: StateNode, path_map: PathMap = None) -> Self:
        return self.add_conditional_edges(START, path, path_map)

    def set_finish_point(self, key: str) -> Self:
        return self.add_edge(key, END)

    def validate(self, interrupt: Sequence[str] | None = None) -> Self:
        """Raise if an edge or a breakpoint names no node, or if nothing follows START."""
        structure.check_links(self, interrupt or ())
        return self

    def compile(
        self,
        checkpointer: Checkpointer = None,
        *,
        cache: BaseCache[Any] | None = None,
        store: BaseStore | None = None,
        interrupt_before: All | Sequence[str] | None = None,
        interrupt_after: All | Sequence[str] | None = None,
        debug: bool = False,
        name: str | None = None,
        allow: rules.Allow = (),
        transformers: Sequence[Any] | None = None,
    ) -> CompiledStateGraph[StateT, ContextT, InputT, OutputT]:
        """Check the graph and make it runnable. `allow` waives checks by name, or "all".

        `transformers` serve only the `version="v3"` stream, which is not supported.
        """
        checks = rules.enforced(allow)
        if rules.COMPILE_CHECKS.get():
            stops = [n for at in (interrupt_before, interrupt_after) if at != "*" for n in at or ()]
            self.validate(stops)
            structure.check_rules(self, checks)
        return CompiledStateGraph(
            Plan(self, checks),
            name=name or "LangGraph",
            checkpointer=checkpointer,
            cache=cache,
            store=store,
            interrupt_before_nodes=interrupt_before or (),
            interrupt_after_nodes=interrupt_after or (),
            debug=debug,
        )

    def _check_name(self, name: str) -> None:
        if name in self.nodes:
            raise ValueError(f"Node `{name}` already present.")
        if name in (START, END):
            raise ValueError(f"Node `{name}` is reserved.")
        for separator in "|:":
            if separator in name:
                raise ValueError(
                    f"'{separator}' is a reserved character and is not allowed in the node names."
                )

    def _add_schema(self, schema: Any) -> None:
        if schema not in self.schemas:
            self.schemas[schema] = keys_of(schema)
            self._know(schema)
            for name, key in self.schemas[schema].items():
                self.keys[name] = self.keys[name].joined(key) if name in self.keys else key

    def _know(self, schema: Any) -> None:
        """A postponed annotation may name a schema that is local to some function."""
        if isinstance(schema, type):
            self._schema_names[schema.__name__] = schema


class CompiledStateGraph(Pregel[StateT, ContextT, InputT, OutputT]):
    """What `StateGraph.compile` returns."""

    builder: StateGraph[StateT, ContextT, InputT, OutputT]


def _plain(name: Any) -> str:
    """A member of a string enum as the string, which is how it will be stored and shown."""
    return name.value if isinstance(name, Enum) else name  # type: ignore[no-any-return]


def _caller() -> Place:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals is globals():
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)
