"""The error that every back end gives a stale writer."""

from stepgraph.errors import ThreadConflictError


def conflict(thread_id: str) -> ThreadConflictError:
    return ThreadConflictError(
        f"Thread {thread_id!r} was changed by another run after this one had read it, so this "
        "write was not stored. Run again to continue from the thread's new state."
    )
