"""How the machine waits.

The machine is written once, as coroutines that await nothing but a driver. The asyncio driver
suspends them. The thread driver blocks instead, so they run to their end in one `send`.
"""

from __future__ import annotations

import time
import types
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import suppress
from contextvars import Context
from functools import cache
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from stepgraph import _threads

if TYPE_CHECKING:
    from stepgraph.engine.action import Action, Call
    from stepgraph.engine.task import Task
    from stepgraph.types import TimeoutPolicy

T = TypeVar("T")
Work = Coroutine[Any, Any, T]

_OVER = object()


class Abandoned(BaseException):
    """Unwinds a run that nobody is waiting for any longer. `except Exception` cannot eat it."""


class Signal(Protocol):
    """Wakes one waiter, from any thread. It may also wake for no reason."""

    def set(self) -> None: ...

    async def wait(self, timeout: float | None = None) -> None: ...


class Driver(ABC):
    is_async: bool
    cancellation: tuple[type[BaseException], ...] = ()

    @abstractmethod
    def adapt(self, action: Action, call: Call) -> Call:
        """`call` in a form that is safe to use where the machine runs."""

    @abstractmethod
    async def blocking(self, call: Callable[..., T], *args: Any) -> T:
        """Make a call that may block."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def signal(self) -> Signal: ...

    @abstractmethod
    def spawn(self, work: Work[None]) -> None:
        """Start `work` alongside the caller."""

    @abstractmethod
    async def limit(self, task: Task, work: Work[None], policy: TimeoutPolicy) -> None:
        """Await an attempt, and make it the task's error if it outlasts `policy`."""

    async def uncancelled(self, call: Callable[[], object]) -> None:
        """Make a blocking call that is seen to its end, even if the caller is cancelled."""
        await self.blocking(call)

    async def wait_out(self, signal: Signal, busy: Callable[[], object]) -> None:
        """Wait until `busy` is false. A cancellation meanwhile is raised only then."""
        postponed = None
        while busy():
            try:
                await signal.wait()
            except self.cancellation as cancelled:
                postponed = cancelled
        if postponed:
            raise postponed

    def canceller(self) -> Callable[[], object] | None:
        """What would cancel the caller, if anything can."""
        return None

    def as_failure(self, error: BaseException, node: str) -> Exception | None:
        """The node's failure, if this exception is one although it is not an `Exception`."""
        return None


class _ThreadSignal:
    def __init__(self) -> None:
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def set(self) -> None:
        if self._wakes.empty():
            self._wakes.put(None)

    async def wait(self, timeout: float | None = None) -> None:
        with suppress(Empty):
            self._wakes.get(timeout=timeout)


class ThreadDriver(Driver):
    is_async = False

    def adapt(self, action: Action, call: Call) -> Call:
        if not action.is_async:
            return call

        def refuse(_: Any) -> None:
            raise TypeError(
                f"No synchronous function provided to '{action.name}': it is async. Run the "
                "graph with `await graph.ainvoke(...)` or `astream`."
            )

        return refuse

    async def blocking(self, call: Callable[..., T], *args: Any) -> T:
        return call(*args)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def signal(self) -> Signal:
        return _ThreadSignal()

    def spawn(self, work: Work[None]) -> None:
        _threads.start(lambda: complete(work))

    async def limit(self, task: Task, work: Work[None], policy: TimeoutPolicy) -> None:
        work.close()
        task.fail(sync_timeout_error(task.node.name))


THREADS = ThreadDriver()


@cache
def asyncio_driver() -> Driver:
    from stepgraph.engine.asyncio_driver import AsyncioDriver

    return AsyncioDriver()


def sync_timeout_error(name: str) -> ValueError:
    return ValueError(
        f"Timeouts are only supported for async nodes, and '{name}' runs sync: a thread cannot "
        "be stopped safely. Make it `async def` and use `ainvoke`, or drop the timeout."
    )


def complete(work: Work[T]) -> T:
    """Run a coroutine of the thread driver."""
    try:
        work.send(None)
        while True:
            work.throw(needs_loop())
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


def needs_loop() -> TypeError:
    return TypeError("Something awaited needs an event loop. Use `ainvoke` or `astream`.")


def begin_within(context: Context, work: Work[None]) -> Awaitable[None] | None:
    """Run `work` inside `context`, without the cost of an asyncio task of its own.

    Most work never waits, and is over when this returns. Otherwise, await what it returns.
    """
    steps = work.__await__()
    request = context.run(next, steps, _OVER)
    return None if request is _OVER else _carry_on(context, steps, request)


async def within(context: Context, work: Awaitable[T]) -> T:
    """Await `work` inside `context`."""
    results: list[T] = []

    async def keep() -> None:
        results.append(await work)

    if waiting := begin_within(context, keep()):
        await waiting
    return results[0]


@types.coroutine
def _carry_on(
    context: Context, steps: Generator[Any, Any, None], request: Any
) -> Generator[Any, Any, None]:
    with suppress(StopIteration):
        while True:
            try:
                reply = yield request
            except BaseException as error:
                request = context.run(steps.throw, error)
            else:
                request = context.run(steps.send, reply)
