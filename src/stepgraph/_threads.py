"""Threads that are kept for reuse. There is no cap here, so nested work cannot starve."""

from __future__ import annotations

import os
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread

Job = Callable[[], object]

_IDLE_SECONDS = 30
_idle: list[SimpleQueue[Job]] = []


def start(job: Job) -> None:
    """Run `job`, which must not raise, on another thread at once."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        Thread(target=_serve, args=(inbox,), name="stepgraph", daemon=True).start()
    inbox.put(job)


def _serve(inbox: SimpleQueue[Job]) -> None:
    while True:
        try:
            inbox.get(timeout=_IDLE_SECONDS)()
            _idle.append(inbox)
        except Empty:
            try:
                _idle.remove(inbox)
            except ValueError:  # just taken, so a job is on its way
                continue
            return


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
