"""Which of its task's calls a stored subgraph is, when the task runs again.

Calls that are made side by side may arrive in another order, so each is known by its input. One
whose input is new, as with a timestamp, is known by its order of arrival.
"""

from __future__ import annotations

from collections import Counter
from threading import Lock
from typing import TYPE_CHECKING, Any

from stepgraph.checkpoint.codec import fingerprint

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task


class Ordinals:
    """Those that one attempt of a task has given out."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._alike: Counter[str] = Counter()
        self._taken: set[int] = set()
        self._lowest_free = 0
        self._unread: Any = None
        """The first call. Most tasks make no other, and then its input need not be read."""
        self._lock = Lock()

    def take(self, call: Any) -> int:
        task, journal = self._task, self._task.run.journal
        assert journal
        with self._lock:
            if not (self._taken or journal.has_records):
                self._taken, self._unread = {0}, call
                return 0
            if self._unread:
                self._name(self._unread)
                self._unread = None
            name = self._name(call)
            ordinal: int = journal.recorded(f"{task.key}{name}")
            if type(ordinal) is not int or ordinal in self._taken:
                while self._lowest_free in self._taken:
                    self._lowest_free += 1
                if ordinal := self._lowest_free:
                    journal.called(task, ordinal, name)
            self._taken.add(ordinal)
            return ordinal

    def _name(self, call: Any) -> str:
        likeness = fingerprint(call)[:16]
        self._alike[likeness] += 1
        return f"/graph {likeness}:{self._alike[likeness]}"


def assign(run: Run, task: Task, input: Any) -> None:
    """Every call takes a number. A stateful subgraph's namespace does not use it."""
    ordinals = vars(task).setdefault("ordinals", Ordinals(task))
    of_task = run.saver and run.graph.checkpointer is not True
    ordinal = ordinals.take((list(run.plan.nodes), input if of_task else None))
    if run.graph.checkpointer is not True:
        run.ordinal = ordinal
        vars(run).pop("ns", None)
        if run.events:
            run.events.ns = run.ns
