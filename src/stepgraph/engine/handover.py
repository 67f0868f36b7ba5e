"""A subgraph as a node. It hands its parent only its own writes.

Its output also holds what it was given, which a reducer in the parent would add a second time.
So the writes themselves are kept, and go through the parent's reducer in turn.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stepgraph.engine.launch import execute, prepare
from stepgraph.engine.results import Several, as_overwrite, change_between, write_all
from stepgraph.engine.state import same
from stepgraph.schema.copies import FROZEN_CONTAINERS, is_container, unshared
from stepgraph.types import Overwrite

if TYPE_CHECKING:
    from stepgraph.engine.graph import Graph
    from stepgraph.engine.machine import Run
    from stepgraph.engine.state import Writes
    from stepgraph.engine.task import Task
    from stepgraph.schema.views import Values


async def run_subgraph(graph: Graph, task: Task, input: Any) -> Any:
    run = prepare(graph, task.driver, None)
    inner, outer = run.state, task.run.state
    if (inner.wrap or outer.wrap) and not (inner.is_root and outer.is_root):
        await execute(run, input)  # they have no keys in common
        return run.output
    trail = run.trail = Trail(run, task)
    await execute(run, input)
    trail.hand_over()
    return None


class Trail:
    def __init__(self, run: Run, task: Task) -> None:
        self.run = run
        self.task = task
        outer = task.run.state
        if (sharing := run.plan.trails.get(outer)) is None:
            inner = run.state.keys
            names = [name for name in run.plan.output.names if name in outer.keys]
            reduced = [name for name in names if not (inner[name].plain or outer.keys[name].plain)]
            sharing = run.plan.trails[outer] = dict.fromkeys(names), reduced
        self.shared: dict[str, None] = sharing[0]
        """The keys to hand over."""
        self.reduced: list[str] = sharing[1]
        """Those whose writes are wanted, rather than their last value."""
        self.writes: dict[str, list[Any]] = {}
        self._copies: Values = {}
        """Containers as the last step left them, which tell what a node then did in place."""

    def resume(self, writes: dict[str, list[Any]]) -> None:
        self.writes = writes
        self._copy(self.run.values)

    def extend(self, done: Sequence[Task], writes: Writes, before: Values, after: Values) -> None:
        if done[0].node is not self.run.plan.start:
            for name in writes.written():
                if name in self.shared:
                    trail = self.writes.setdefault(name, [])
                    if name in self.reduced:
                        trail += self._writes_to(name, writes, before)
        if self.reduced:
            self._copy(after)

    def _writes_to(self, name: str, writes: Writes, before: Values) -> list[Any]:
        merged = (writes.merges or {}).get(name, [])
        return [*self._edits_to(name, before[name]), *merged] if name in writes.edited else merged

    def _edits_to(self, name: str, held: Any) -> list[Any]:
        copy = self._copies.get(name)
        unchanged = same(copy, held) or type(held) in FROZEN_CONTAINERS
        return [] if unchanged else [change_between(copy, held)]

    def _copy(self, values: Values) -> None:
        self._copies = {name: unshared(values[name]) for name in self.reduced if name in values}

    def hand_over(self) -> None:
        task, values = self.task, self.run.values
        update = {}
        for name, writes in self.writes.items():
            if name in values and name in self.shared:
                update[name] = self._own(name, writes, values[name])
        write_all(task, update)
        if (model := self.run.state.model) and model is task.run.state.model:
            task.prevalidated = True
        if task.run.events or task.run.tracer:
            task.shown = {name: values[name] for name in self.shared if name in values}

    def own_part(self, task: Task, update: Values, *, is_whole: bool) -> Values:
        """An update for the parent, less what the parent gave in each value that it hands back."""
        own, values = dict(update), self.run.values
        copies = getattr(task.input, "__dict__", {}) if task.send is None else {}
        for name in self.reduced:
            if name not in update or name not in values:
                continue
            value = update[name]
            is_held = value is values[name]
            is_same_container = is_container(value) and (is_held or value is copies.get(name))
            if is_same_container or (is_whole and is_held):
                edits = self._edits_to(name, value)
                own[name] = self._own(name, [*self.writes.get(name, ()), *edits], value)
        return own

    def follow_parent(self, given: dict[str, list[Any]]) -> None:
        """A subgraph that keeps its state has handed over all that it holds in a shared key. To
        be given that again is to start from the parent's value, and not to add it."""
        keys = self.run.state.keys
        for name in self.reduced if self.task.send is None else ():
            if name in given and keys[name].reducer is operator.add:
                given[name] = [as_overwrite(write) for write in given[name]]

    def _own(self, name: str, writes: list[Any], value: Any) -> Any:
        if name not in self.reduced:
            return self._last_value(name, value)
        if Overwrite in map(type, writes):
            return Overwrite(value)
        outer = self.task.run
        if outer.state.keys[name].reducer is not self.run.state.keys[name].reducer:
            # Its writes may be in a form that only its own reducer reads.
            change = change_between(outer.values.get(name), value)
            if type(change) is list and change and self.task.send is None:
                return change
        return Several(writes)

    def _last_value(self, name: str, value: Any) -> Any:
        """If the parent adds to a list that the subgraph only extended, the new items."""
        outer = self.task.run
        if outer.state.keys[name].reducer and name in outer.values:
            change = change_between(outer.values[name], value)
            return value if type(change) is Overwrite else change
        return value
