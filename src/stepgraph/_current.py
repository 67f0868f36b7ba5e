"""How code inside a node finds the task that is running it."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

CURRENT_TASK: ContextVar[Task | None] = ContextVar("stepgraph_task", default=None)


def current_task(caller: str) -> Task:
    task = CURRENT_TASK.get()
    if task is None:
        raise RuntimeError(
            f"Called {caller} outside of a runnable context: it works only inside a running "
            "node. A thread that the node starts needs contextvars.copy_context().run(...)."
        )
    return task
