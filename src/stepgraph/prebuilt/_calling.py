"""Calling users' code, sync or async, from logic that is written once for both drivers."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from stepgraph.engine.driver import Abandoned, Driver, Work, complete
from stepgraph.engine.instant import is_instant

Handler = Callable[[Any], Work[Any]]
"""The rest of a chain of wrappers. It awaits nothing but its driver."""


async def invoke(driver: Driver, runnable: Any, input: Any, config: Any) -> Any:
    if driver.is_async:
        return await runnable.ainvoke(input, config)
    return runnable.invoke(input, config)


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
