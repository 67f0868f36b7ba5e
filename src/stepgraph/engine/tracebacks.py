"""A node's exception as its caller sees it: with a note, and without the engine's frames."""

from __future__ import annotations

from contextlib import suppress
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


def add_note(error: BaseException, note: str) -> None:
    if note not in getattr(error, "__notes__", ()):
        with suppress(AttributeError):  # a frozen dataclass takes no note
            error.add_note(note)
