"""Keeping the engine's frames out of the traceback of a node's exception."""

from __future__ import annotations

from types import TracebackType


def cleaned(error: Exception) -> Exception:
    """`error` as the caller should see it. An error of the engine's own keeps its last frame."""
    if isinstance(cause := error.__cause__, StopIteration) and hasattr(cause, "__notes__"):
        error = cause  # a node raised it, and a coroutine will not let it pass as it is
    kept: list[TracebackType] = []
    entry = error.__traceback__
    while entry:
        module = entry.tb_frame.f_globals.get("__name__", "")
        if not (module.startswith("stepgraph.") and entry.tb_next):
            kept.append(entry)
        entry = entry.tb_next
    for entry, following in zip(kept, [*kept[1:], None], strict=True):
        entry.tb_next = following
    return error.with_traceback(kept[0] if kept else None)
