"""Waiting on an event loop. Imported on the first async call."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from inspect import isawaitable
from threading import get_ident
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from stepgraph import _threads
from stepgraph._current import CURRENT_TASK
from stepgraph.engine.driver import Driver, Signal, Work
from stepgraph.errors import NodeCancelledError, NodeTimeoutError

if TYPE_CHECKING:
    from stepgraph.engine.action import Action, Call
    from stepgraph.engine.task import Task
    from stepgraph.types import TimeoutPolicy

T = TypeVar("T")


class _LoopSignal:
    def __init__(self) -> None:
        self._loop, self._thread = asyncio.get_running_loop(), get_ident()
        self._waiter: asyncio.Future[None] | None = None
        self._is_set = False

    def set(self) -> None:
        if not self._is_set:
            self._is_set = True
            if get_ident() == self._thread:
                self._wake()
            else:
                with suppress(RuntimeError):  # the loop has closed
                    self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, timeout: float | None = None) -> None:
        if not self._is_set:
            self._waiter = self._loop.create_future()
            timer = None if timeout is None else self._loop.call_later(timeout, self._wake)
            try:
                await self._waiter
            finally:
                if timer:
                    timer.cancel()
        self._is_set = False


class AsyncioDriver(Driver):
    is_async = True
    cancellation = (asyncio.CancelledError,)

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()  # a loop holds its tasks only weakly

    def adapt(self, action: Action, call: Call) -> Call:
        if action.is_async or action.instant:
            return call

        async def off_loop(input: Any) -> Any:
            try:
                result = await self.blocking(call, input)
            except asyncio.CancelledError:
                if task := CURRENT_TASK.get():
                    task.abandon()  # its thread goes on, but its subgraphs can stop
                raise
            return await result if isawaitable(result) else result

        return off_loop

    async def blocking(self, call: Callable[..., T], *args: Any) -> T:
        return await self._on_thread(call, args, cancellable=True)

    async def uncancelled(self, call: Callable[[], object]) -> None:
        await self._on_thread(call, (), cancellable=False)

    async def _on_thread(self, call: Callable[..., T], args: Any, *, cancellable: bool) -> T:
        # Not the loop's executor: its few threads would run out under nested graphs.
        signal, context = _LoopSignal(), copy_context()
        outcome: list[tuple[Any, BaseException | None]] = []

        def job() -> None:
            try:
                outcome.append((context.run(call, *args), None))
            except BaseException as error:
                outcome.append((None, error))
            signal.set()

        _threads.start(job)
        if not cancellable:
            await self.wait_out(signal, lambda: not outcome)
        while not outcome:
            await signal.wait()
        result, error = outcome.pop()
        if error is not None:
            raise error
        return result  # type: ignore[no-any-return]

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def signal(self) -> Signal:
        return _LoopSignal()

    def spawn(self, work: Work[None]) -> None:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def canceller(self) -> Callable[[], object] | None:
        task = asyncio.current_task()
        return task.cancel if task else None

    def as_failure(self, error: BaseException, node: str) -> Exception | None:
        task = asyncio.current_task()
        if not isinstance(error, asyncio.CancelledError) or not task or task.cancelling():
            return None
        failure = NodeCancelledError(node)
        failure.__cause__ = error
        return failure

    async def limit(self, task: Task, work: Work[None], policy: TimeoutPolicy) -> None:
        watch = _Watch(task, policy)
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as scope:
                watch.check(scope)
                try:
                    await work
                finally:
                    watch.stop()
        if watch.expired and scope.expired():  # also if the node swallowed its cancellation
            task.fail(watch.expired)


class _Watch:
    """Ends an attempt at the first of its limits. Progress only moves a number, not a timer."""

    def __init__(self, task: Task, policy: TimeoutPolicy) -> None:
        self.task = task
        self.limits: Any = policy
        self.started = task.last_progress = monotonic()
        task.refreshes = policy.refresh_on == "auto"
        self.expired: NodeTimeoutError | None = None
        self._timer: asyncio.TimerHandle | None = None

    def check(self, scope: asyncio.Timeout) -> None:
        run, idle, now = self.limits.run_timeout, self.limits.idle_timeout, monotonic()
        ends: list[tuple[float, Literal["run", "idle"]]] = []
        if run:
            ends.append((self.started + run, "run"))
        if idle:
            ends.append((self.task.last_progress + idle, "idle"))
        end, kind = min(ends)
        loop = asyncio.get_running_loop()
        if end > now:
            self._timer = loop.call_later(end - now, self.check, scope)
            return
        self.expired = NodeTimeoutError(
            self.task.node.name, now - self.started, kind=kind, idle_timeout=idle, run_timeout=run
        )
        scope.reschedule(loop.time())

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
