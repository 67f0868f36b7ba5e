"""Running tasks side by side.

A lane, which is a thread or an asyncio task, takes tasks from a queue until it is empty. Before
it starts one, it makes sure that a spare lane is on its way. So tasks that wait all overlap, and
a thousand that do not are finished by one lane, with no switching.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Generic, TypeVar

from stepgraph.engine.driver import Driver, Work
from stepgraph.errors import GraphBubbleUp, is_invalid_resume

if TYPE_CHECKING:
    from stepgraph.engine.streams import Listener

MOST_THREADS = 256
"""How many sync tasks of one step run at once, unless `max_concurrency` says otherwise."""


def is_failure(error: BaseException | None) -> bool:
    """Whether a task went wrong. A signal or the caller's bad answer is not its failure."""
    return not (error is None or isinstance(error, GraphBubbleUp) or is_invalid_resume(error))


class Job:
    """What a crew needs to know of a task."""

    error: Exception | None
    finished: bool
    abandoned = False
    """Whether nobody is waiting for it any longer."""

    @property
    def blocks(self) -> bool:
        """Whether it needs a thread, and so cannot be stopped."""
        return False

    def abandon(self) -> None:
        self.abandoned = True


T = TypeVar("T", bound=Job)


class Crew(Generic[T]):
    def __init__(
        self,
        driver: Driver,
        tasks: Sequence[T],
        work: Callable[[T], Work[None]],
        limit: int | None,
    ) -> None:
        self.driver = driver
        self.work = work
        on_threads = not driver.is_async or any(task.blocks for task in tasks)
        self.limit = limit or (MOST_THREADS if on_threads else len(tasks))
        self.queued = deque(tasks)
        self.overflow = len(tasks) - self.limit
        self.active: dict[T, Callable[[], object] | None] = {}
        """The tasks that are running, each with what would cancel it."""
        self.lanes = 0
        self.spare = self.failed = False
        self.crash: BaseException | None = None
        self.lock = Lock()
        self.signal = driver.signal()

    def add(self, task: T) -> None:
        """Start one more task, without waiting for it."""
        with self.lock:
            self.queued.append(task)
            self._keep_spare()

    async def run(self, listener: Listener | None = None, timeout: float | None = None) -> None:
        """Return when no task is running. Meanwhile, hand `listener` its events."""
        deadline = None if timeout is None else monotonic() + timeout
        self.lanes = 1
        try:
            if self.driver.is_async or listener or timeout:
                self.driver.spawn(self._lane())
            else:
                await self._lane()
            await self._wait(listener, deadline)
        except BaseException as error:
            await self._abandon(wait=not isinstance(error, KeyboardInterrupt | TimeoutError))
            raise
        finally:
            if listener:
                listener.signal = None
        if self.crash:
            raise self.crash

    async def _wait(self, listener: Listener | None, deadline: float | None) -> None:
        if listener:
            listener.signal = self.signal
        while self._busy():
            if self.failed and not self.queued and self.driver.is_async:
                # A sync node cannot be stopped, so it may as well finish and be saved.
                self._cancel(lambda task: not task.blocks)
            left = None if deadline is None else deadline - monotonic()
            if left is not None and left <= 0:
                raise TimeoutError("The step did not finish within the graph's step_timeout.")
            if listener and listener.queue:
                await listener.deliver()
            else:
                await self.signal.wait(left)

    def _busy(self) -> bool:
        with self.lock:
            return bool(self.queued or self.active)

    async def _abandon(self, *, wait: bool) -> None:
        with self.lock:
            self.queued.clear()
        self._cancel(lambda _: True)
        if wait or self.driver.is_async:
            await self.driver.wait_out(self.signal, lambda: self.active)

    def _cancel(self, wanted: Callable[[T], bool]) -> None:
        for task, cancel in list(self.active.items()):
            if not task.abandoned and wanted(task):
                task.abandon()
                if cancel:
                    cancel()

    async def _lane(self) -> None:
        self.spare = False
        cancel, task = self.driver.canceller(), None
        while task := self._swap(task, cancel):
            try:
                await self.work(task)
            except BaseException as error:
                if not task.abandoned:
                    self.crash = self.crash or error
                self._fail()
            else:
                if task.error is None:
                    task.finished = True
                elif is_failure(task.error):
                    self._fail()
        self.signal.set()

    def _swap(self, done: T | None, cancel: Callable[[], object] | None) -> T | None:
        """Hand in one task, and take the next."""
        with self.lock:
            if done:
                del self.active[done]
            if not self.queued:
                self.lanes -= 1
                return None
            task = self.queued.popleft()
            self.active[task] = cancel
            if self.queued:
                self._keep_spare()
            elif self.failed:
                self.signal.set()
        return task

    def _keep_spare(self) -> None:
        if not self.spare and self.lanes < self.limit:
            self.spare = True
            self.lanes += 1
            self.driver.spawn(self._lane())

    def _fail(self) -> None:
        """Drop the tasks that were waiting their turn. The others count as having begun."""
        with self.lock:
            for _ in range(min(self.overflow, len(self.queued))):
                self.queued.pop()
            self.overflow = 0
            self.failed = True
        self.signal.set()
