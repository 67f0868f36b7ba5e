"""Looking after stored threads, with no graph and none of its classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, cast

from stepgraph._db.waiting import off_loop
from stepgraph.checkpoint.log import ids
from stepgraph.errors import StorageError, ThreadConflictError

if TYPE_CHECKING:
    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.checkpoint.log.reading import Reader
    from stepgraph.checkpoint.log.stored import StoredStep

_PAGE = 500
_TRIES = 3


@dataclass(frozen=True)
class StoredThread:
    thread_id: str
    updated_at: datetime


class Housekeeping:
    """The part of a saver that works on whole threads. It is the same for every back end."""

    def threads(self) -> Iterator[StoredThread]:
        """Every thread, in the order of their ids."""
        after = None
        while page := self._saver.heads(after, _PAGE):
            yield from (StoredThread(name, ids.time_of(head)) for name, head in page)
            after = page[-1][0]

    def history(self, thread_id: object, ns: str = "") -> Iterator[StoredStep]:
        """A thread's steps, newest first. An object of an unknown class is given as a dict."""
        from stepgraph.checkpoint.log.stored import StoredStep

        return map(StoredStep, self._reader(thread_id).history(ns))

    def prune(
        self,
        thread_ids: Sequence[object] | None = None,
        *,
        keep_last: int | None = None,
        older_than: timedelta | None = None,
        strategy: Literal["keep_latest", "delete"] = "keep_latest",
    ) -> int:
        """Drop the old steps of these threads, or of all, and return how many there were.

        A step is kept if it is among the last `keep_last` or is newer than `older_than`. The head
        always is, with its open questions. `strategy="delete"` deletes whole threads and counts
        those; with `older_than`, only threads that have been idle so long and await no answer.
        """
        if isinstance(thread_ids, str):
            raise TypeError("thread_ids is a list of ids. Pass [thread_id] for one thread.")
        if strategy not in ("keep_latest", "delete"):
            raise ValueError("strategy must be 'keep_latest' or 'delete'.")
        if keep_last is not None and (keep_last < 1 or strategy == "delete"):
            raise ValueError("keep_last must be at least 1, and does not go with 'delete'.")
        if thread_ids is None and keep_last is None and older_than is None:
            raise ValueError("Say what to prune: thread_ids, keep_last or older_than.")
        before = None
        if older_than is not None:
            before = ids.now() - int(older_than.total_seconds() * ids.TICKS_A_SECOND)
        names = (
            (t.thread_id for t in self.threads()) if thread_ids is None else map(str, thread_ids)
        )
        if strategy == "delete":
            return sum(self._expire(name, before) for name in names)
        return sum(self._prune(name, keep_last, before) for name in names)

    def delete_thread(self, thread_id: object) -> None:
        """Delete a thread with its subgraphs. A run that is in progress on it will fail."""
        self._saver.erase(self._reader(thread_id).thread_id)
        self._saver.recent.pop(str(thread_id), None)

    def copy_thread(self, source_thread_id: object, target_thread_id: object) -> None:
        """Copy a thread, with its history and open questions, to an id that is not in use."""
        source, target = self._reader(source_thread_id), self._reader(target_thread_id)
        head = self._saver.head(source.thread_id)
        rows = [
            row._replace(data=target.seal(ns, row.position, source.unseal(row)))
            for ns in self._saver.namespaces(source.thread_id)
            for row in source.rows(ns)
            if row.position <= head
        ]
        try:
            self._saver.append(target.thread_id, 0, sorted(rows, key=lambda row: row.position))
        except ThreadConflictError:
            raise StorageError(f"Thread {target.thread_id!r} exists already.") from None

    async def aprune(self, thread_ids: Sequence[object] | None = None, **options: Any) -> int:
        return await off_loop(lambda: self.prune(thread_ids, **options))

    async def adelete_thread(self, thread_id: object) -> None:
        await off_loop(self.delete_thread, thread_id)

    async def acopy_thread(self, source_thread_id: object, target_thread_id: object) -> None:
        await off_loop(self.copy_thread, source_thread_id, target_thread_id)

    def _prune(self, thread_id: str, keep_last: int | None, before: int | None) -> int:
        from stepgraph.checkpoint.log.pruning import prune

        for _ in range(_TRIES):
            try:
                return prune(self._reader(thread_id), keep_last, before)
            except ThreadConflictError:
                continue
        return 0  # a run keeps writing to it, and a later prune will see to it

    def _expire(self, thread_id: str, before: int | None) -> bool:
        head = self._saver.head(thread_id)
        if before is None:
            self.delete_thread(thread_id)
            return head > 0
        if not 0 < head < before or next(self.history(thread_id)).questions:
            return False
        try:
            self._saver.erase(thread_id, head)
        except ThreadConflictError:  # no longer idle
            return False
        self._saver.recent.pop(thread_id, None)
        return True

    def _reader(self, thread_id: object) -> Reader:
        from stepgraph.checkpoint.log.reading import Reader
        from stepgraph.checkpoint.log.session import catch_up

        catch_up(self._saver, str(thread_id))
        return Reader(self._saver, str(thread_id))

    @property
    def _saver(self) -> BaseCheckpointSaver:
        return cast("BaseCheckpointSaver", self)
