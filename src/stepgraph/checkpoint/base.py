"""The interface between a thread's log and the database that holds it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from stepgraph.checkpoint._raw import explain_absences, refuse_overrides
from stepgraph.checkpoint.housekeeping import Housekeeping
from stepgraph.checkpoint.serde.base import check_serde

if TYPE_CHECKING:
    from stepgraph.checkpoint.log.session import Session
    from stepgraph.checkpoint.log.writing import Tip


class Row(NamedTuple):
    """One record of a thread. A back end never looks inside `data`."""

    ns: str
    """The graph that wrote it: "" for the outermost, otherwise a subgraph's namespace."""
    position: int
    """Unique and rising within the thread, across namespaces. Positive, and below 2**63."""
    data: bytes


class BaseCheckpointSaver(Housekeeping, ABC):
    """Holds threads, each an ordered log of rows with a head: its highest position.

    Every method is safe to call from any thread, and raises only `StorageError`s. A write is
    atomic, and is on disk when it returns.
    """

    blocks: ClassVar[bool] = True
    """Whether calls wait on I/O, and so should be grouped and kept off an event loop."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        refuse_overrides(cls)
        return super().__new__(cls)

    def __init__(self, *, serde: Any = None) -> None:
        self.serde = check_serde(serde)
        self.recent: dict[str, tuple[int, Tip]] = {}
        """The last few threads' heads, and their ends as they were then, to save reading them."""
        self.unsaved: dict[str, Session] = {}
        """The calls in progress that may hold rows which are not yet committed."""

    @abstractmethod
    def head(self, thread_id: str) -> int:
        """The thread's highest position, or 0 if there is no such thread."""

    @abstractmethod
    def append(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        """Add `rows`, or raise `ThreadConflictError` if the head is not `expected_head`."""

    @abstractmethod
    def read_back(self, thread_id: str, ns: str, upto: int | None, limit: int) -> list[Row]:
        """A namespace's last `limit` rows at or below position `upto`, newest first."""

    @abstractmethod
    def read_on(self, thread_id: str, ns: str, after: int, limit: int) -> list[Row]:
        """A namespace's first `limit` rows above position `after`, oldest first."""

    @abstractmethod
    def rewrite(
        self,
        thread_id: str,
        expected_head: int,
        replace: Sequence[Row],
        drop_below: Sequence[tuple[str, int]],
    ) -> None:
        """Replace some rows, and delete those of each namespace below a position.

        The head stays as it is. Raises `ThreadConflictError` if it is not `expected_head`.
        """

    @abstractmethod
    def rollback(self, thread_id: str, head: int) -> None:
        """Delete every row above an earlier `head`. With 0, that is the whole thread."""

    @abstractmethod
    def namespaces(self, thread_id: str) -> list[str]:
        """The namespaces in which the thread has rows, sorted."""

    @abstractmethod
    def heads(self, after: str | None, limit: int) -> list[tuple[str, int]]:
        """A page of (thread id, head), in a stable order of ids, following the id `after`."""

    @abstractmethod
    def erase(self, thread_id: str, expected_head: int | None = None) -> None:
        """Delete the thread. With `expected_head`, raise `ThreadConflictError` if it moved."""


explain_absences(BaseCheckpointSaver)
