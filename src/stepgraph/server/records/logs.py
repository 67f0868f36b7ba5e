"""Threads' logs, written in the same transactions as the server's own records."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from stepgraph._db import Database, Schema, Transaction
from stepgraph._db.base import Rows
from stepgraph._db.sqlite import SqliteDatabase
from stepgraph.checkpoint._sql import SqlSaver
from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.sqlite._saver import BaseSqliteSaver
from stepgraph.errors import StorageError
from stepgraph.server.records.writer import Writer


def log_in(tx: Transaction, serde: Any = None) -> SqlSaver:
    """A saver whose every call is part of `tx`."""
    return saver_kind(tx)(_OpenTransaction(tx), serde=serde)


def saver_kind(db: Database | Transaction) -> Callable[..., SqlSaver]:
    if isinstance(db, SqliteDatabase):
        return BaseSqliteSaver
    from stepgraph.checkpoint.postgres._saver import BasePostgresSaver

    return BasePostgresSaver


class GuardedSaver(SqlSaver):
    """Appends through the group commit, each time only if `guard` does not raise."""

    def __init__(
        self, plain: SqlSaver, writer: Writer, guard: Callable[[Transaction], object], serde: Any
    ) -> None:
        super().__init__(plain.conn, serde=serde)
        self._ready = True
        # Shared, so that a read sees every step that a run here has streamed.
        self.recent, self.unsaved = plain.recent, plain.unsaved
        self._writer = writer
        self._guard = guard
        self.unavailable = False
        """Whether the database failed it, through no fault of the run's."""

    @contextmanager
    def noting_outage(self) -> Iterator[None]:
        try:
            yield
        except StorageError as error:
            self.unavailable = type(error) is StorageError
            raise

    def head(self, thread_id: str) -> int:
        with self.noting_outage():
            return super().head(thread_id)

    def _read(self, sql: str, thread_id: str, ns: str, bound: int, limit: int) -> list[Row]:
        with self.noting_outage():
            return super()._read(sql, thread_id, ns, bound, limit)

    def _insert(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        def insert(tx: Transaction) -> None:
            self._guard(tx)
            log_in(tx).append(thread_id, expected_head, rows)

        with self.noting_outage():
            self._writer.write_blocking(insert)


class _OpenTransaction(Database):
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    @staticmethod
    def of(source: Any, pool_config: object = None) -> Database:
        return _OpenTransaction(source)

    def __getattr__(self, name: str) -> Any:
        """A dialect's own statements."""
        return getattr(self._tx, name)

    def query(self, sql: str, /, **params: Any) -> Rows:
        return self._tx.query(sql, **params)

    def transaction(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self._tx)

    _schema_change = transaction

    def ensure(self, schema: Schema, *, beside_langgraph: bool = False) -> None:
        """The tables were made when the records were opened."""

    def scrub(self) -> None:
        """That must wait for the commit."""

    def close(self) -> None:
        """The transaction is its opener's to end."""
