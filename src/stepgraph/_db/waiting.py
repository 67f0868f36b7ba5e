"""Crossing between blocking code and an event loop, without importing asyncio until then."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def off_loop(call: Callable[..., T], *args: Any) -> T:
    """Wait for a blocking call without blocking the event loop."""
    import asyncio

    return await asyncio.to_thread(call, *args)


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, even from a thread that is already running a loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()
