"""The handlers behind `astream_events` and `astream_log`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import iscoroutinefunction
from typing import Any
from uuid import UUID

from langchain_core.tracers import LogStreamCallbackHandler
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler

from stepgraph.engine.driver import complete

EVENT_STREAMS = (_AstreamEventsCallbackHandler, LogStreamCallbackHandler)

_ASYNC_EVENTS = [
    name
    for name, method in vars(_AstreamEventsCallbackHandler).items()
    if name.startswith("on_") and iscoroutinefunction(method)
]


def make_inline(handlers: Sequence[Any]) -> None:
    """Have the handler of this `astream_events` call be called directly.

    Its methods are async but only fill a queue. As they are, each token costs an asyncio task,
    or in a sync node a whole event loop.
    """
    for handler in handlers:
        if type(handler) is _AstreamEventsCallbackHandler and not handler.run_inline:
            vars(handler).update({name: _sync(getattr(handler, name)) for name in _ASYNC_EVENTS})
            handler.run_inline = True


def _sync(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: complete(method(*args, **kwargs))


def send_chunk(handlers: Sequence[Any], run_id: UUID, chunk: Any) -> None:
    """Give a run its `on_chain_stream` event."""
    for handler in handlers:
        if type(handler) in EVENT_STREAMS:
            list(handler.tap_output_iter(run_id, iter([chunk])))
