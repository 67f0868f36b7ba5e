"""Callbacks for what only a graph does: pausing and resuming. Needs langchain-core."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from stepgraph.types import Interrupt

try:
    from langchain_core.callbacks.base import BaseCallbackHandler
    from langchain_core.callbacks.manager import ahandle_event, handle_event
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Callbacks need langchain-core: pip install 'stepgraph[agents]'", name=error.name
    ) from error

GraphLifecycleStatus = Literal[
    "input", "pending", "done", "interrupt_before", "interrupt_after", "out_of_steps"
]


@dataclass(frozen=True)
class GraphInterruptEvent:
    """A run has paused. At a breakpoint, `interrupts` is empty."""

    run_id: UUID | None
    status: GraphLifecycleStatus
    checkpoint_id: str
    checkpoint_ns: tuple[str, ...]
    interrupts: tuple[Interrupt, ...]


@dataclass(frozen=True)
class GraphResumeEvent:
    """A run is going on from a checkpoint."""

    run_id: UUID | None
    status: GraphLifecycleStatus
    checkpoint_id: str
    checkpoint_ns: tuple[str, ...]


GraphLifecycleEvent = GraphInterruptEvent | GraphResumeEvent


class GraphCallbackHandler(BaseCallbackHandler):
    """Pass one in `config["callbacks"]`. Either method may be `async def`."""

    def on_interrupt(self, event: GraphInterruptEvent) -> Any:
        """Called once the pause has been stored."""

    def on_resume(self, event: GraphResumeEvent) -> Any:
        """Called before any node runs again."""


class GraphCallbackManager:
    """Sends events to the graph handlers among a config's callbacks."""

    _send: Any = staticmethod(handle_event)

    def __init__(self, config: Mapping[str, Any], *, run_id: UUID | None = None) -> None:
        callbacks = config.get("callbacks") or ()
        handlers = getattr(callbacks, "handlers", callbacks)
        self.handlers = [one for one in handlers if isinstance(one, GraphCallbackHandler)]
        self.run_id = run_id

    def on_interrupt(self, event: GraphInterruptEvent) -> Any:
        return self._send(self.handlers, "on_interrupt", None, event)

    def on_resume(self, event: GraphResumeEvent) -> Any:
        return self._send(self.handlers, "on_resume", None, event)


class AsyncGraphCallbackManager(GraphCallbackManager):
    """The same, with methods to await."""

    _send: Any = staticmethod(ahandle_event)


get_sync_graph_callback_manager_for_config = GraphCallbackManager
get_async_graph_callback_manager_for_config = AsyncGraphCallbackManager
