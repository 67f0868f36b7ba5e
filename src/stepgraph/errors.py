"""Every exception that stepgraph raises on purpose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from stepgraph.types import Command, Interrupt


class _KeepsFields(Exception):
    """Pickles by its fields, so that a subclass may take any constructor arguments."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Exception.__new__, (type(self), *self.args), {**vars(self), "args": self.args}


class ErrorCode(Enum):
    """The kinds of mistake that LangGraph's troubleshooting pages name."""

    GRAPH_RECURSION_LIMIT = "GRAPH_RECURSION_LIMIT"
    INVALID_CHAT_HISTORY = "INVALID_CHAT_HISTORY"
    INVALID_CONCURRENT_GRAPH_UPDATE = "INVALID_CONCURRENT_GRAPH_UPDATE"
    INVALID_GRAPH_NODE_RETURN_VALUE = "INVALID_GRAPH_NODE_RETURN_VALUE"
    MULTIPLE_SUBGRAPHS = "MULTIPLE_SUBGRAPHS"


# Mistakes in a graph


class InvalidUpdateError(Exception):
    """A write or a route that the graph cannot accept."""


class _NamesRule(_KeepsFields):
    def __init__(
        self, rule: str, message: str, *, node: str | None = None, key: str | None = None
    ) -> None:
        super().__init__(f"[{rule}] {message}")
        self.rule = rule
        self.node = node
        self.key = key


class RuleError(_NamesRule, InvalidUpdateError):
    """A check fired. `rule` is its name, which `compile(allow=...)` accepts."""


class UnknownNodeError(RuleError, ValueError):
    """A declared edge names no node."""


class BadOutputError(RuleError):
    """A finished run does not match its output schema. `output` is what it produced."""

    def __init__(self, message: str, *, key: str | None, output: Any) -> None:
        super().__init__("bad-output", message, key=key)
        self.output = output


class ContextError(_NamesRule, TypeError):
    """The run's context does not match the graph's context schema."""


class GraphRecursionError(RecursionError):
    """The run reached its `recursion_limit` with work still to do."""


class EmptyInputError(Exception):
    """The run has no input, and no stored thread to continue."""


class EmptyChannelError(Exception):
    """A channel was read while it held no value."""


# Failures of a node


@dataclass(frozen=True, slots=True)
class NodeError:
    """What an `error_handler` is told about the failure that it handles."""

    node: str
    error: BaseException


class NodeTimeoutError(_KeepsFields):
    """An attempt outlasted its timeout. Not an `OSError`, so it is retried by default."""

    def __init__(
        self,
        node: str,
        elapsed: float,
        *,
        kind: Literal["idle", "run"],
        idle_timeout: float | None = None,
        run_timeout: float | None = None,
    ) -> None:
        self.node = node
        self.elapsed = elapsed
        self.kind = kind
        self.idle_timeout = idle_timeout
        self.run_timeout = run_timeout
        self.timeout = idle_timeout if kind == "idle" else run_timeout
        super().__init__(
            f"Node '{node}' exceeded its {kind} timeout of {self.timeout or 0:.3f}s "
            f"(elapsed: {elapsed:.3f}s)."
        )


class NodeCancelledError(_KeepsFields):
    """A node raised `CancelledError` although nothing had cancelled its run."""

    def __init__(self, node: str, message: str | None = None) -> None:
        super().__init__(message or f"Node '{node}' raised asyncio.CancelledError.")
        self.node = node


# Storage


class StorageError(Exception):
    """A thread could not be stored or loaded."""


class ThreadConflictError(StorageError):
    """Another run changed the thread after this one had read it."""


class CorruptDataError(StorageError):
    """Stored bytes are damaged, or were encrypted with another key."""


class UnknownClassError(StorageError):
    """A stored value belongs to a class that this process has not been told about."""


class UnstorableError(StorageError, InvalidUpdateError):
    """A value would not come back from storage equal and of the same type."""

    node: str | None = None
    key: str | None = None


# Control flow


class GraphBubbleUp(Exception):
    """Not a failure: a signal on its way to an enclosing graph. Let it pass."""


class GraphInterrupt(GraphBubbleUp):
    """The run is pausing, to ask questions or at a breakpoint."""

    def __init__(self, interrupts: Sequence[Interrupt] = ()) -> None:
        super().__init__(tuple(interrupts))


class ParentCommand(GraphBubbleUp):
    """Commands on their way to the parent graph."""

    def __init__(self, command: Command[Any], *more: Command[Any]) -> None:
        super().__init__(command, *more)


class GraphDrained(_KeepsFields, GraphBubbleUp):
    """The run stopped between steps because its `RunControl` asked it to."""

    def __init__(self, reason: str = "shutdown") -> None:
        super().__init__(f"Graph drained: {reason}")
        self.reason = reason


class UnknownInterruptError(_KeepsFields, RuntimeError):
    """An answer does not fit the thread's open questions. Nothing was written."""

    def __init__(
        self,
        message: str,
        *,
        reason: Literal["not_pending", "empty_map", "ambiguous"],
        interrupt_ids: Sequence[str] = (),
        pending_ids: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.interrupt_ids = tuple(interrupt_ids)
        self.pending_ids = tuple(pending_ids)


def is_invalid_resume(error: BaseException) -> bool:
    """Whether `error` reports an answer that failed its question's `response_schema`."""
    return hasattr(error, "rejected_answer_to")
