"""Commits waiting rows a moment later, even while the run that made them is blocked in a node."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Protocol

from stepgraph import _threads

DELAY = 0.025


class Flushable(Protocol):
    @property
    def waiting(self) -> bool: ...

    @property
    def flush_behind(self) -> Callable[[], None]: ...


class _Flusher:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._queue: SimpleQueue[tuple[float, Flushable]] = SimpleQueue()
        self._started = False

    def soon(self, session: Flushable) -> None:
        self._queue.put((time.monotonic() + DELAY, session))
        if not self._started:  # a race would only start a second thread, which is harmless
            self._started = True
            Thread(target=self._serve, name="stepgraph-flusher", daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._flush_when_due(*self._queue.get())

    @staticmethod
    def _flush_when_due(due: float, session: Flushable) -> None:
        if session.waiting:
            time.sleep(max(0.0, due - time.monotonic()))
        if session.waiting:
            _threads.start(session.flush_behind)  # one slow database must not hold up another


FLUSHER = _Flusher()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=FLUSHER.reset)
