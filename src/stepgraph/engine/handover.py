"""A subgraph as a node. It hands its parent only its own writes.

Its output also holds what it was given, which a reducer in the parent would add a second time.
So the writes themselves are kept, and go through the parent's reducer in turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stepgraph.engine.launch import execute, prepare
from stepgraph.engine.results import Several, change_between, write_all
from stepgraph.engine.state import same
from stepgraph.schema.keys import unshared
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
        if name in writes.edited and not same(copy := self._copies.get(name), before[name]):
            return [change_between(copy, before[name]), *merged]
        return merged

    def _copy(self, values: Values) -> None:
        self._copies = {name: unshared(values[name]) for name in self.reduced if name in values}

    def hand_over(self) -> None:
        task, values = self.task, self.run.values
        update = {}
        for name, writes in self.writes.items():
            if name not in values or name not in self.shared:
                continue
            if name not in self.reduced:
                update[name] = self._last_value(name, values[name])
            elif any(type(write) is Overwrite for write in writes):
                update[name] = Overwrite(values[name])
            else:
                update[name] = Several(writes)
        write_all(task, update)
        if task.run.events or task.run.tracer:
            task.shown = {name: values[name] for name in self.shared if name in values}

    def _last_value(self, name: str, value: Any) -> Any:
        """If the parent adds to a list that the subgraph only extended, the new items."""
        outer = self.task.run
        if outer.state.keys[name].reducer and name in outer.values:
            change = change_between(outer.values[name], value)
            return value if type(change) is Overwrite else change
        return value
