"""Copying one thread, whole or not at all."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from msgspec import DecodeError

from stepgraph._db import Database
from stepgraph.checkpoint._sql import move_head
from stepgraph.checkpoint.base import Row
from stepgraph.compat.importing import ledger
from stepgraph.compat.importing.graphs import Graphs
from stepgraph.compat.importing.report import NotCarried, Outcome, Report
from stepgraph.compat.importing.saved import SavedThread
from stepgraph.compat.importing.source import Source
from stepgraph.compat.importing.state import UPDATE_SHOWN_LATE
from stepgraph.compat.importing.translating import translate
from stepgraph.errors import StorageError

_INEXACT = " without its graph"
"""Marks a copy that is worth making again once graphs are given."""
_DAMAGE = (DecodeError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class ThreadCopier:
    def __init__(
        self,
        source: Source,
        target: Database,
        graphs: Graphs,
        labels: Collection[str],
        key: bytes | None,
        report: Report,
    ) -> None:
        self.source = source
        self.target = target
        self.graphs = graphs
        self.labels = labels
        self.key = key
        self.report = report
        self.options = ledger.name_of(*sorted({*labels}), f"encrypted: {bool(key)}")
        self.serde: Any = None
        if key:
            from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer

            self.serde = EncryptedSerializer(key)

    def copy(self, thread_id: str) -> Outcome:
        name = ledger.name_of("thread", thread_id)
        entry, head = ledger.look_up(self.target, name), self._head(thread_id)
        options = self.options
        if entry and entry.options == options + _INEXACT and not self.graphs.plans:
            options = entry.options
        try:
            with self.source.snapshot():
                thread = SavedThread(self.source, thread_id, self.key)
                goes_on = bool(entry and entry.newest in thread.ids)
                outcome = ledger.decide(entry, head, thread.digest, options, goes_on=goes_on)
                if outcome is not Outcome.COPIED:
                    return outcome
                checkpoints = thread.read()
            if not checkpoints:
                raise NotCarried("It was deleted from the source during the import.")
            made = translate(thread_id, checkpoints, self.graphs, self.labels, self.serde)
        except (*_DAMAGE, RecursionError) as error:
            raise NotCarried(
                f"It is damaged, or not in LangGraph's format ({type(error).__name__})."
            ) from error
        options = self.options + (_INEXACT if UPDATE_SHOWN_LATE in made.remarks else "")
        entry = ledger.Entry(thread.digest, options, made.rows[-1].position, thread.ids[-1])
        self._write(thread_id, head, made.rows, name, entry)
        report = self.report
        report.checkpoints += len(checkpoints)
        report.classes |= thread.decoder.classes
        report.dropped_labels |= made.dropped_labels
        for remark in made.remarks:
            report.remarks[remark].append(thread_id)
        return outcome

    def _head(self, thread_id: str) -> int:
        sql = "SELECT head FROM stepgraph_threads WHERE thread_id = :thread_id"
        return next((head for (head,) in self.target.query(sql, thread_id=thread_id)), 0)

    def _write(
        self, thread_id: str, head: int, rows: list[Row], name: str, entry: ledger.Entry
    ) -> None:
        with self.target.transaction() as tx:
            thread = move_head(tx, thread_id, head, entry.mark)
            if head:
                tx.query("DELETE FROM stepgraph_rows WHERE thread = :thread", thread=thread)
            tx.for_each(
                "INSERT INTO stepgraph_rows (thread, ns, position, data)"
                " VALUES (:thread, :ns, :position, :data)",
                [{"thread": thread, **row._asdict()} for row in rows],
            )
            ledger.record(tx, name, entry)
            sql = "SELECT ns, position, data FROM stepgraph_rows WHERE thread = :thread"
            if sorted(tx.query(sql, thread=thread)) != sorted(rows):
                raise StorageError(f"{self.target.name} did not return what was written to it.")
