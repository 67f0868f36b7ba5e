"""What a thread and a finished call look like from outside."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from stepgraph.types.commands import Interrupt

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

ValueT = TypeVar("ValueT")


class PregelTask(NamedTuple):
    """One scheduled run of a node, and what came of it."""

    id: str
    name: str
    path: tuple[Any, ...]
    error: BaseException | None = None
    interrupts: tuple[Interrupt, ...] = ()
    state: RunnableConfig | StateSnapshot | None = None
    result: Any = None


class StateSnapshot(NamedTuple):
    """A thread between two steps."""

    values: Any
    next: tuple[str, ...]
    config: RunnableConfig
    metadata: dict[str, Any] | None
    created_at: str | None
    parent_config: RunnableConfig | None
    tasks: tuple[PregelTask, ...]
    interrupts: tuple[Interrupt, ...]


class StateUpdate(NamedTuple):
    """An edit to a thread, applied as if `as_node` had returned `values`."""

    values: Any
    as_node: str | None = None
    task_id: str | None = None


@dataclass(frozen=True)
class GraphOutput(Generic[ValueT]):
    """The result of `invoke(..., version="v2")`."""

    value: ValueT
    interrupts: tuple[Interrupt, ...] = ()
