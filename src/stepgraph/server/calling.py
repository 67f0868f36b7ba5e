"""Calling a user's function, sync or async, without blocking the event loop."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    contextmanager,
)
from contextvars import copy_context
from typing import Any


async def called(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    result = await asyncio.to_thread(function, **arguments)
    return await result if inspect.isawaitable(result) else result


def managed(function: Callable[..., Any]) -> Callable[..., Any]:
    """A generator function is a context manager, with or without the decorator."""
    if inspect.isasyncgenfunction(function):
        return asynccontextmanager(function)
    return contextmanager(function) if inspect.isgeneratorfunction(function) else function


async def entered(
    function: Callable[..., Any], arguments: Mapping[str, Any], stack: AsyncExitStack
) -> Any:
    """What a function returns, or if that is a context manager, what it yields on `stack`."""
    made = await called(function, arguments)
    if isinstance(made, AbstractAsyncContextManager):
        return await stack.enter_async_context(made)
    if isinstance(made, AbstractContextManager):
        variables = copy_context()
        inside = await asyncio.to_thread(variables.run, made.__enter__)
        stack.push_async_exit(lambda *e: asyncio.to_thread(variables.run, made.__exit__, *e))
        return inside
    return made
