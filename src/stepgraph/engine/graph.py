"""What a run needs of the graph that it runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from types import CodeType
from typing import TYPE_CHECKING, Any

from stepgraph._lazy import lazy
from stepgraph.types import interrupt

if TYPE_CHECKING:
    from stepgraph.cache.base import BaseCache
    from stepgraph.engine.action import Action
    from stepgraph.engine.plan import Plan
    from stepgraph.store.base import BaseStore
    from stepgraph.types import All, Checkpointer, StreamMode


class Graph:
    """A plan, and the settings that it was compiled with."""

    plan: Plan
    name: str
    checkpointer: Checkpointer = None
    store: BaseStore | None = None
    cache: BaseCache[Any] | None = None
    config: dict[str, Any] | None = None
    interrupt_before_nodes: All | Sequence[str] = ()
    interrupt_after_nodes: All | Sequence[str] = ()
    step_timeout: float | None = None
    debug = False
    stream_mode: StreamMode = "updates"
    stream_eager = False
    """Whether a lone node has events to deliver while it runs, whatever the stream's modes."""

    @lazy
    def subgraphs(self) -> dict[str, Graph]:
        """The graph that each node is, or can be seen to call, if it keeps state."""
        found = {name: next(_graphs_of(n.action), None) for name, n in self.plan.nodes.items()}
        return {name: graph for name, graph in found.items() if graph}

    def subgraph_at(self, ns: str) -> Graph | None:
        """The graph that writes to a namespace, if it is known."""
        graph: Graph | None = self
        for part in ns.split("|") if ns else ():
            if graph and not part.isdigit():
                graph = graph.subgraphs.get(part.partition(":")[0])
        return graph


def may_ask(action: Action) -> bool:
    """Whether its function can be seen to call `interrupt`."""
    return any(named is interrupt for named in _named_by(action.function, action.target))


def _graphs_of(action: Action) -> Iterator[Graph]:
    function = action.function or getattr(action.target, "function", None)
    return _graphs_among([action.target, *_named_by(function, action.target)])


def _graphs_among(candidates: Iterable[Any]) -> Iterator[Graph]:
    for candidate in candidates:
        if isinstance(candidate, Graph):
            if candidate.checkpointer is not False:
                yield candidate
        elif type(candidate).__module__.startswith("langchain_core.runnables"):
            parts = getattr(candidate, "steps", None) or getattr(candidate, "deps", ())
            yield from _graphs_among([*parts, getattr(candidate, "bound", None)])


def _named_by(function: Any, target: Any) -> Iterator[Any]:
    """The objects that a function's code names, and their attributes that it names."""
    code = getattr(function, "__code__", None)
    if code is None:
        return
    names = dict.fromkeys(_names_in(code))
    given = target.keywords.values() if isinstance(target, partial) else ()
    holders = [getattr(function, "__self__", None), *given]
    holders += [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        try:
            holders.append(cell.cell_contents)
        except ValueError:  # not yet assigned
            continue
    yield from holders
    for holder in holders:
        attributes = getattr(holder, "__dict__", {})
        yield from (attributes[name] for name in names if name in attributes)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
