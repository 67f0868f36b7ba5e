"""`max_concurrency`, shared by a run and all that it starts."""

from __future__ import annotations

from collections import deque
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepgraph.engine.driver import Signal
    from stepgraph.engine.task import Task


class Slots:
    def __init__(self, size: int) -> None:
        if size < 1:
            raise ValueError("max_concurrency must be at least 1.")
        self.size = size
        self._holders: set[Task] = set()
        self._waiting: deque[tuple[Task, Signal]] = deque()
        self._lock = Lock()

    async def take(self, task: Task) -> None:
        with self._lock:
            if len(self._holders) < self.size or task in self._holders:
                self._holders.add(task)
                return
            place = task, task.driver.signal()
            self._waiting.append(place)
        try:
            while task not in self._holders:
                await place[1].wait()
        except BaseException:
            with self._lock:
                if place in self._waiting:
                    self._waiting.remove(place)
            self.give_up(task)
            raise

    def give_up(self, task: Task) -> bool:
        """Pass the task's slot on, and say whether it had one."""
        with self._lock:
            if task not in self._holders:
                return False
            self._holders.remove(task)
            if self._waiting:
                successor, signal = self._waiting.popleft()
                self._holders.add(successor)
                signal.set()
        return True
