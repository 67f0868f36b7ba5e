"""The user's graphs, for what the database does not hold: reducers, and an entrypoint's name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from stepgraph.compat.importing.report import NotCarried
from stepgraph.constants import PREVIOUS

if TYPE_CHECKING:
    from stepgraph.compat.importing.steps import Space
    from stepgraph.engine.graph import Graph
    from stepgraph.engine.plan import Plan
    from stepgraph.schema.keys import Key

NAME_THE_GRAPH = "Give its graph with --graph FILE[:NAME]."


class Graphs:
    """A thread does not say which graph ran it, so each namespace is matched by its names."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self._roots = graphs
        self.plans = list(dict.fromkeys(plan for graph in graphs for plan in _plans_in(graph)))
        for plan in self.plans:
            plan.imager  # noqa: B018 (it registers the classes that reducers will be handed)

    def entrypoints(self) -> list[str]:
        return [name for plan in self.plans if PREVIOUS in plan.state.keys for name in plan.nodes]

    def key(self, space: Space, name: str) -> Key | None:
        """A key as the graph that wrote a namespace declares it."""
        placed = [found.plan for g in self._roots if (found := g.subgraph_at(space.ns))]
        fits = {
            plan: (
                len(space.nodes & plan.nodes.keys()),
                len(space.channels & plan.state.keys.keys()),
                plan in placed,
            )
            for plan in self.plans
            if name in plan.state.keys and not (space.nodes and space.nodes.isdisjoint(plan.nodes))
        }
        best = max(fits.values(), default=None)
        keys = [plan.state.keys[name] for plan, fit in fits.items() if fit == best]
        try:
            for other in keys[1:]:
                keys[0].joined(other)
        except ValueError:
            raise NotCarried(
                f"Several graphs fit it, and reduce '{name}' differently. Give only its own."
            ) from None
        return keys[0] if keys else None


def _plans_in(graph: Graph) -> Iterator[Plan]:
    found, pending = {graph: None}, [graph]
    while pending:
        inner = [g for g in pending.pop().subgraphs.values() if g not in found]
        found.update(dict.fromkeys(inner))
        pending += inner
    return (each.plan for each in found)
