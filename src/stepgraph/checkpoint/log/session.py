"""One call's hold on a thread: the head that it expects, and the rows it has yet to commit."""

from __future__ import annotations

from contextlib import suppress
from threading import RLock
from typing import TYPE_CHECKING

from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.log import flusher, ids
from stepgraph.checkpoint.log.reading import Reader
from stepgraph.checkpoint.log.writing import Log, Tip
from stepgraph.errors import StorageError

if TYPE_CHECKING:
    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.checkpoint.log.records import Checkpoint
    from stepgraph.types import Durability

_OVERDUE = int((flusher.DELAY + 0.01) * ids.TICKS_A_SECOND)
_THREADS_REMEMBERED = 64


class Session:
    """Shared by a run and its subgraphs, from any thread. After one failure it refuses all."""

    def __init__(self, saver: BaseCheckpointSaver, thread_id: str, durability: Durability) -> None:
        self.saver = saver
        self.thread_id = thread_id
        self.reader = Reader(saver, thread_id)
        self.at_exit = durability == "exit"
        self._grouped = durability == "async"
        self._rows: list[tuple[int, str, bytes]] = []
        self.adding = RLock()
        """Guards all its logs. Rows that are added while it is held are committed together."""
        self._flushing = RLock()
        self._failure: Exception | None = None
        self._lasting: dict[str, Log] = {}
        self.busy: set[str] = set()
        """The stateful namespaces in which a subgraph is running."""
        catch_up(saver, thread_id)
        self.head = self._last = saver.head(thread_id)

    def log(self, ns: str) -> Log:
        """A writer at the end of a namespace. It reads, so the namespace has no rows waiting."""
        if ns in self._lasting:
            return self._lasting[ns]
        log = Log(self, ns, self._tip(ns))
        if ids.is_stateful(ns):
            self._lasting[ns] = log
        return log

    def _tip(self, ns: str) -> Tip | None:
        head, tip = self.saver.recent.get(self.thread_id, (None, None))
        if not ns and head == self.head:
            return tip
        chain = self.reader.chain(ns, self.head) if self.head else []
        checkpoint = self.reader.checkpoint_of(ns, chain)
        if checkpoint is None:
            return None
        return Tip(checkpoint, chain[-1].position, sum(record.weight for record in chain[1:]), 0)

    def position(self) -> int:
        """A position above all that came before."""
        with self.adding:
            self._last = max(self._last + 1, ids.now())
            return self._last

    def add(self, ns: str, payload: bytes, position: int = 0) -> int:
        """Queue a row and return its position. Only a session `at_exit` may choose that."""
        if self._failure:
            raise self._failure
        with self.adding:
            if not position:
                now = ids.now()
                position = self._last = now if now > self._last else self._last + 1
            self._rows.append((position, ns, payload))
            if self._grouped and len(self._rows) == 1:
                self.saver.unsaved[self.thread_id] = self
                flusher.FLUSHER.soon(self)
        return position

    @property
    def waiting(self) -> bool:
        return bool(self._rows)

    def must_flush(self) -> bool:
        """Whether the run should commit before it goes on."""
        if not self._grouped:  # its rows may have left with another thread's commit, not yet done
            return self._last > self.head and not self.at_exit
        # A busy interpreter can starve the flusher, and then the run has to do its work.
        rows = self._rows
        return self._last - rows[0][0] > _OVERDUE if rows else False

    def flush(self) -> None:
        with self._flushing:
            if self._failure:
                raise self._failure
            with self.adding:
                waiting, self._rows = self._rows, []
            if not waiting:
                return
            if self.at_exit:
                waiting.sort()
            seal = self.reader.seal
            try:
                rows = [Row(ns, at, seal(ns, at, payload)) for at, ns, payload in waiting]
                self.saver.append(self.thread_id, self.head, rows)
            except Exception as error:
                self._failure = error
                raise
            self.head = rows[-1].position

    def flush_behind(self) -> None:
        with suppress(Exception):  # kept, and raised in the run at its next write or its end
            self.flush()

    def close(self) -> None:
        """Commit what is left, and keep the end of the log for this process's next call."""
        try:
            with self._flushing:
                self.flush()
                # A sync node can outlive a cancelled run, and must not write under the next one.
                self._failure = StorageError("The run that this belongs to has ended.")
        finally:
            if self.saver.unsaved.get(self.thread_id) is self:
                self.saver.unsaved.pop(self.thread_id, None)
        recent = self.saver.recent
        if (log := self._lasting.get("")) and (tip := log.tip()):
            recent.pop(self.thread_id, None)
            recent[self.thread_id] = self.head, tip
            if len(recent) > _THREADS_REMEMBERED:
                with suppress(RuntimeError, KeyError):  # another thread is evicting too
                    del recent[next(iter(recent))]


def latest_of(reader: Reader, ns: str) -> Checkpoint | None:
    """A namespace's head, which is not read again if this process wrote it."""
    head, tip = reader.saver.recent.get(reader.thread_id, (None, None))
    if tip and not ns and head == reader.saver.head(reader.thread_id):
        return tip.checkpoint
    return reader.latest(ns)


def catch_up(saver: BaseCheckpointSaver, thread_id: str) -> None:
    """Let a reader in this process see the steps that a run still in progress has made."""
    if session := saver.unsaved.get(thread_id):
        session.flush_behind()
