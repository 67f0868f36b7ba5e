"""A graph as its builder describes it, before anything is worked out."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stepgraph.engine.action import Action
from stepgraph.schema.keys import Key
from stepgraph.types import CachePolicy, RetryPolicy, TimeoutPolicy, TracePolicy


class Place(NamedTuple):
    """The line of the user's code that declared something."""

    file: str
    line: int


@dataclass(slots=True, kw_only=True)
class Policies:
    """What wraps a node. A field left `None` takes the graph's default."""

    retry: Sequence[RetryPolicy] | None = None
    cache: CachePolicy | None = None
    timeout: TimeoutPolicy | None = None
    error_handler: Action | None = None

    @classmethod
    def of(cls, retry: Any, cache: Any, timeout: Any, error_handler: Any = None) -> Policies:
        """The policies that a user's arguments stand for."""
        return cls(
            retry=(retry,) if isinstance(retry, RetryPolicy) else retry,
            cache=cache,
            timeout=TimeoutPolicy.coerce(timeout),
            error_handler=None if error_handler is None else Action(error_handler),
        )

    def over(self, defaults: Policies) -> Policies:
        return Policies(
            retry=defaults.retry if self.retry is None else self.retry,
            cache=self.cache or defaults.cache,
            timeout=self.timeout or defaults.timeout,
            error_handler=self.error_handler or defaults.error_handler,
        )


@dataclass(slots=True, kw_only=True)
class NodeSpec:
    action: Action
    input_schema: Any = None
    ends: Mapping[str, str | None] | None = None
    """The declared gotos with their labels, or `None` if the node declares none."""
    defer: bool = False
    metadata: Mapping[str, Any] | None = None
    policies: Policies = field(default_factory=Policies)
    trace_policy: TracePolicy | None = None
    place: Place | None = None

    @property
    def runnable(self) -> Any:
        """What was passed to `add_node`."""
        return self.action.target


@dataclass(slots=True, kw_only=True)
class BranchSpec:
    action: Action
    ends: Mapping[Hashable, str] | None
    """What the router may return and the node that each leads to, or `None` if undeclared."""
    mapped: bool
    """Whether `ends` was given as a path map, rather than read from an annotation."""
    input_schema: Any = None
    place: Place | None = None


class GraphSpec:
    """The data of a `StateGraph`."""

    state_schema: Any
    input_schema: Any
    output_schema: Any
    context_schema: Any
    explicit_input: bool
    explicit_output: bool
    schemas: dict[Any, dict[str, Key]]
    keys: dict[str, Key]
    nodes: dict[str, NodeSpec]
    edges: set[tuple[str, str]]
    waiting_edges: set[tuple[tuple[str, ...], str]]
    branches: dict[str, dict[str, BranchSpec]]
    defaults: Policies
    place: Place | None
    edge_places: dict[tuple[Any, str], Place | None]
    """Where each of `edges` and `waiting_edges` was added."""
