"""What a client is told when its run fails: never an exception's own text."""

from __future__ import annotations

from typing import Any

from stepgraph.errors import (
    EmptyInputError,
    GraphRecursionError,
    UnknownInterruptError,
    is_invalid_resume,
)
from stepgraph.server import wire
from stepgraph.server.records import Run
from stepgraph.server.refusals import logged

ROLLED_BACK = wire.encode(
    {"__error__": {"error": "RunCancelled", "message": "The run was cancelled and rolled back."}}
)


class CannotRun(Exception):
    """A run's failure whose text is the server's own, and so is safe to show."""


def describe_failure(run: Run, error: BaseException) -> tuple[dict[str, Any], bool]:
    """What to tell the client, and whether the thread is the worse for it."""
    error_id = logged(f"Run {run.run_id} of '{run.graph_id}'", error)
    kind, reason, spoils_thread = "RunFailed", "The run failed.", True
    if isinstance(error, CannotRun):
        kind, reason = "CannotRun", str(error)
    elif isinstance(error, GraphRecursionError):
        kind, reason = "GraphRecursionError", "The run reached its recursion limit."
    elif isinstance(error, UnknownInterruptError) or _broke(error, "nothing-to-resume"):
        kind, reason = "UnknownInterruptError", "The answer fits none of the open interrupts."
        spoils_thread = False
    elif isinstance(error, EmptyInputError):
        kind, reason = "EmptyInputError", "The run has no input, and its thread has no state."
        spoils_thread = False
    elif is_invalid_resume(error):
        kind, reason = "InvalidResume", "The answer does not fit the interrupt's response schema."
        spoils_thread = False
    failure = {"error": kind, "message": f"{reason} Error id {error_id}.", "error_id": error_id}
    return failure, spoils_thread


def _broke(error: BaseException, rule: str) -> bool:
    return getattr(error, "rule", None) == rule
