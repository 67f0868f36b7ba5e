"""Nodes that are wanted but not yet due: joins that lack a source, and deferred nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepgraph.engine.plan import Node, Plan
    from stepgraph.engine.task import Task


class Waiting:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.arrived: dict[str, set[str]] = {}
        """For each join, the sources that have run since it last fired."""
        self.deferred: set[str] = set()

    def release(self, done: Sequence[Task], wanted: list[Node], *, busy: bool) -> list[Node]:
        """The nodes that are due, given those that edges lead to. If `busy`, `Send`s are too."""
        joins = {}
        for task in done:
            for join in task.node.joins:
                self.arrived.setdefault(join.name, set()).add(task.node.name)
                joins[join.name] = join
        for join in joins.values():
            if len(self.arrived[join.name]) == len(join.sources):
                del self.arrived[join.name]
                wanted.append(join.target)
        self.deferred.update(node.name for node in wanted if node.spec.defer)
        due = [node for node in wanted if not node.spec.defer]
        if not (due or busy):
            due = [self.plan.nodes[name] for name in self.deferred]
            self.deferred.clear()
        return due

    def take_back(self, ran: Sequence[str], due: Sequence[str]) -> None:
        """Undo the release that made `due` due, so that the step of `ran` can be taken again."""
        released = self.plan.nodes.keys() & due
        for name in ran:
            for join in self.plan.node(name).joins:
                if join.target.name in released or join.target.name in self.deferred:
                    self.arrived.setdefault(join.name, set(join.sources))
        self.deferred.update(name for name in released if self.plan.nodes[name].spec.defer)

    def dump(self) -> Any:
        arrived = {name: sorted(sources) for name, sources in self.arrived.items()}
        return [arrived, sorted(self.deferred)] if arrived or self.deferred else None

    def load(self, dumped: Any) -> None:
        arrived, deferred = dumped or ({}, ())
        self.arrived = {n: set(sources) for n, sources in arrived.items() if n in self.plan.joins}
        self.deferred = self.plan.nodes.keys() & deferred
