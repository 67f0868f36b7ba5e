"""Writes that a node makes while it runs, rather than by returning them."""

from __future__ import annotations

from collections.abc import Iterable
from threading import RLock
from typing import TYPE_CHECKING, Any

from stepgraph.engine.results import write_all

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

Pushes = Iterable[tuple[str, Any]]

_LOCK = RLock()  # the calls of one task run side by side


def push(task: Task, writes: Pushes) -> None:
    """Add (key, value) pairs to the writes of the step's task that `task` is, or is a part of."""
    with _LOCK:
        for name, value in writes:
            write_all(task.owner, {name: value})
            part: Any = task
            while part is not task.owner:  # a finished call does not run again, so it keeps them
                part.pushed += ((name, value),)
                part = part.caller


def read(task: Task, name: str) -> Any:
    """A key's value, with what has been pushed so far."""
    with _LOCK:
        return task.run.state.preview(task.run.values, task.owner).get(name)
