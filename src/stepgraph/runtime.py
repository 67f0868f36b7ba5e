"""What a run gives its nodes besides state: context, a store, a writer, a way to stop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Generic, Self, cast

from stepgraph._current import current_task
from stepgraph.typing import ContextT

if TYPE_CHECKING:
    from stepgraph.store.base import BaseStore
    from stepgraph.types import StreamWriter


@dataclass(frozen=True, slots=True)
class ExecutionInfo:
    """Where and when the current attempt of a node is running."""

    checkpoint_id: str
    checkpoint_ns: str
    task_id: str
    thread_id: str | None = None
    run_id: str | None = None
    node_attempt: int = 1
    node_first_attempt_time: float | None = None

    def patch(self, **overrides: Any) -> Self:
        return replace(self, **overrides)


@dataclass(frozen=True, slots=True)
class ServerInfo:
    """Which assistant a server is running, and for whom."""

    assistant_id: str
    graph_id: str
    user: Any = None


class RunControl:
    """Asks a run, from any thread, to stop after its current step."""

    drain_reason: str | None = None

    def request_drain(self, reason: str = "shutdown") -> None:
        self.drain_reason = reason

    @property
    def drain_requested(self) -> bool:
        return self.drain_reason is not None


def _ignore(*_: object) -> None:
    """The writer and heartbeat of a `Runtime` made outside a run."""


@dataclass(frozen=True, kw_only=True)
class Runtime(Generic[ContextT]):
    """The dependencies of one run. Nothing here is stored or returned."""

    context: ContextT = cast("ContextT", None)  # noqa: RUF009
    store: BaseStore | None = None
    stream_writer: StreamWriter = _ignore
    heartbeat: Callable[[], None] = _ignore
    previous: Any = None
    execution_info: ExecutionInfo | None = None
    server_info: ServerInfo | None = None
    control: RunControl | None = None

    def override(self, **overrides: Any) -> Runtime[ContextT]:
        """A copy with some fields replaced."""
        return Runtime(**{f.name: getattr(self, f.name) for f in fields(Runtime)} | overrides)

    def merge(self, other: Runtime[ContextT]) -> Runtime[ContextT]:
        """A copy that takes every field that `other` sets."""
        given = ((f, getattr(other, f.name)) for f in fields(Runtime))
        return self.override(**{f.name: value for f, value in given if value is not f.default})

    def patch_execution_info(self, **overrides: Any) -> Runtime[ContextT]:
        if self.execution_info is None:
            raise RuntimeError("This Runtime has no execution_info to patch.")
        return self.override(execution_info=self.execution_info.patch(**overrides))

    @property
    def drain_requested(self) -> bool:
        return self.drain_reason is not None

    @property
    def drain_reason(self) -> str | None:
        return self.control.drain_reason if self.control else None


def get_runtime(context_schema: type[ContextT] | None = None) -> Runtime[ContextT]:
    """The runtime of the running node. `context_schema` serves only the type checker."""
    runtime: Runtime[ContextT] = current_task("get_runtime").runtime
    return runtime
