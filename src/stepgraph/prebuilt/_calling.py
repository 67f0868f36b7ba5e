"""Calling users' code, sync or async, from logic that is written once for both drivers."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from inspect import isawaitable, iscoroutinefunction
from typing import TYPE_CHECKING, Any

from stepgraph._current import CURRENT_TASK
from stepgraph.engine.action import Action
from stepgraph.engine.crew import Crew, Job
from stepgraph.engine.driver import (
    THREADS,
    Abandoned,
    Driver,
    Work,
    asyncio_driver,
    complete,
    within,
)
from stepgraph.engine.instant import is_instant

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

Handler = Callable[[Any], Work[Any]]
"""The rest of a chain of wrappers. It awaits nothing but its driver."""


async def invoke(driver: Driver, runnable: Any, input: Any, config: Any) -> Any:
    if driver.is_async:
        return await runnable.ainvoke(input, config)
    return runnable.invoke(input, config)


async def on_thread(driver: Driver, call: Callable[..., Any], *args: Any) -> Any:
    """Run sync work as a sync node is run: if a sibling fails, it still finishes and is saved."""
    task = CURRENT_TASK.get()
    if task:
        task.took_thread = task.owner.took_thread = True
    try:
        return await driver.blocking(call, *args)
    except asyncio.CancelledError:
        if task:
            task.abandon()  # its thread goes on, but its subgraphs can stop
        raise


async def side_by_side(
    driver: Driver, starts: Iterable[Callable[[], Awaitable[Any]]], limit: int | None
) -> list[Any]:
    """Their results, in order. This is for outside a graph, where no task can branch."""
    jobs = list(map(_Unattached, starts))
    await Crew(driver, jobs, _Unattached.run, limit).run()
    return [job.value for job in jobs]


class _Unattached(Job):
    value: Any = None

    def __init__(self, start: Callable[[], Awaitable[Any]]) -> None:
        self.start = start
        self.error, self.finished = None, False
        self.variables = copy_context()

    async def run(self) -> None:
        self.value = await within(self.variables, self.start())


async def call_action(action: Action, task: Task, input: Any) -> Any:
    result = action[task.driver](input)
    return await result if isawaitable(result) else result


def taking_runtime(function: Callable[..., Any]) -> Action:
    """Call it as a node is called, except that the runtime may be under any name."""
    given = Action(function)
    second = list(given.signature.parameters.values())[1:2]
    if not second or second[0] in given.injected:
        return given
    action = Action(lambda state, runtime: function(state, runtime))
    action.is_async, action.instant = given.is_async, given.instant
    return action


def hook_forms(hook: Callable[..., Work[Any]]) -> tuple[Any, Any]:
    """The sync and async methods for one `async def hook(self, driver, state, runtime)`."""

    def plain(self: Any, state: Any, runtime: Any) -> Any:
        return complete(hook(self, THREADS, state, runtime))

    async def awaitable(self: Any, state: Any, runtime: Any) -> Any:
        return await hook(self, asyncio_driver(), state, runtime)

    vars(plain).update(vars(hook))
    vars(awaitable).update(vars(hook))
    return plain, awaitable


def wrapper_forms(wrapper: Callable[..., Work[Any]]) -> tuple[Any, Any]:
    """The sync and async methods for one `async def wrapper(self, driver, request, handler)`."""

    def plain(self: Any, request: Any, handler: Callable[[Any], Any]) -> Any:
        async def inner(request: Any) -> Any:
            return handler(request)

        return complete(wrapper(self, THREADS, request, inner))

    async def awaitable(self: Any, request: Any, handler: Handler) -> Any:
        return await wrapper(self, asyncio_driver(), request, handler)

    return plain, awaitable


class Hook:
    """A user's function, in its sync form, its async form or both.

    A hook is never skipped for want of a form, since it may be a guard. A sync one gets a thread
    under asyncio, and an async one refuses a sync run.
    """

    def __init__(
        self,
        name: str,
        plain: Callable[..., Any] | None,
        awaitable: Callable[..., Awaitable[Any]] | None,
    ) -> None:
        self.name = name
        self.plain = plain
        self.awaitable = awaitable
        self.instant = is_instant(plain)

    @classmethod
    def of(cls, name: str, function: Callable[..., Any]) -> Hook:
        is_async = iscoroutinefunction(function)
        return cls(name, None, function) if is_async else cls(name, function, None)

    def check(self, driver: Driver) -> None:
        if not (self.plain or driver.is_async):
            raise NotImplementedError(
                f"Synchronous implementation of {self.name} is not available: it is async only. "
                "Use `ainvoke` or `astream`, or give it a sync form too."
            )

    async def call(self, driver: Driver, *args: Any) -> Any:
        if self.awaitable and driver.is_async:
            return await self.awaitable(*args)
        self.check(driver)
        assert self.plain
        return self.plain(*args) if self.instant else await driver.blocking(self.plain, *args)

    async def wrap(self, driver: Driver, request: Any, handler: Handler) -> Any:
        """Call it as `hook(request, handler)`, with `handler` in the form that it expects."""
        if self.awaitable and driver.is_async:
            return await self.awaitable(request, handler)
        self.check(driver)
        assert self.plain
        if not driver.is_async:
            return self.plain(request, lambda request: complete(handler(request)))
        from_thread = _OnLoop(handler)
        try:
            return await driver.blocking(self.plain, request, from_thread)
        finally:
            from_thread.close()


class _OnLoop:
    """Lets a sync wrapper, on its thread, call a handler that needs the event loop."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._loop = asyncio.get_running_loop()
        self._started: list[Future[Any]] = []
        self._closed = False

    def __call__(self, request: Any) -> Any:
        if self._closed:
            raise Abandoned
        future = asyncio.run_coroutine_threadsafe(self._handler(request), self._loop)
        self._started.append(future)
        if self._closed:  # since the first look
            future.cancel()
        try:
            return future.result()
        except CancelledError:
            raise Abandoned from None  # which a retry loop's `except Exception` lets through

    def close(self) -> None:
        self._closed = True
        for future in self._started:
            future.cancel()
