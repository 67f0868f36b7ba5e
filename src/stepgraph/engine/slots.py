"""`max_concurrency`, shared by a run and all that it starts."""

from __future__ import annotations

from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepgraph.engine.driver import Driver, Signal
    from stepgraph.engine.task import Task


class Slots:
    def __init__(self, size: int) -> None:
        if size < 1:
            raise ValueError("max_concurrency must be at least 1.")
        self.size = size
        self._holders: set[Task] = set()
        self._loans: dict[Task, int] = {}
        """The tasks that have begun, and how many children each is waiting for."""
        self._waiting: dict[Signal, Task] = {}
        self._lock = Lock()

    async def enter(self, task: Task) -> None:
        await self._take(task, task.driver)
        self._loans[task] = 0

    def leave(self, task: Task) -> None:
        with self._lock:
            self._loans.pop(task, None)
            self._pass_on(task)

    def lend(self, task: Task) -> None:
        """The task is starting a child, which may need its slot."""
        with self._lock:
            if task in self._loans:
                self._loans[task] += 1
                self._pass_on(task)

    async def reclaim(self, task: Task, driver: Driver) -> None:
        """A child has ended. If it was the last, wait on its `driver` for the task's slot."""
        with self._lock:
            if task not in self._loans:
                return
            self._loans[task] -= 1
            if self._loans[task] or task.abandoned:
                return
        await self._take(task, driver)
        with self._lock:
            if self._loans.get(task) != 0:  # meanwhile it has ended, or started another child
                self._pass_on(task)

    async def _take(self, task: Task, driver: Driver) -> None:
        with self._lock:
            if len(self._holders) < self.size or task in self._holders:
                self._holders.add(task)
                return
            signal = driver.signal()
            self._waiting[signal] = task
        try:
            while signal in self._waiting:
                await signal.wait()
        except BaseException:
            with self._lock:
                self._waiting.pop(signal, None)
                self._pass_on(task)
            raise

    def _pass_on(self, task: Task) -> None:
        self._holders.discard(task)
        while self._waiting and len(self._holders) < self.size:
            signal = next(iter(self._waiting))
            self._holders.add(self._waiting.pop(signal))
            signal.set()
