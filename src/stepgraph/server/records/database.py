"""The server's database, as an event loop uses it."""

from __future__ import annotations

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from stepgraph._db import Database, Transaction, connect
from stepgraph._db.sqlite import SqliteDatabase
from stepgraph.checkpoint._sql import THREADS as LOGS
from stepgraph.errors import StorageError
from stepgraph.server.records.logs import GuardedSaver, saver_kind
from stepgraph.server.records.models import SCHEMA
from stepgraph.server.records.tables import Where, contains
from stepgraph.server.records.writer import Writer

T = TypeVar("T")

SERVER_LOCK = int.from_bytes(b"stepserv")


class Records:
    """Runs functions of a database or a transaction, off the loop."""

    def __init__(self, location: str, db: Database | None = None) -> None:
        self.location = location
        self.db = self.reader = db or connect(location)
        self.db.ensure(LOGS)
        self.db.ensure(SCHEMA)
        if isinstance(self.db, SqliteDatabase):
            # With a connection of their own, reads do not wait for a commit.
            reader = self.db if location == ":memory:" else SqliteDatabase(location)
            reader.extend(_add_json_contains)
            self.reader = reader
        self._logs = saver_kind(self.reader)(self.reader)
        self._writer = Writer(self.db)

    async def read(self, query: Callable[..., T], *args: Any) -> T:
        """`query(db, *args)`."""
        return await asyncio.to_thread(query, self.reader, *args)

    def write(self, change: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        """`change(tx, *args)`, all or nothing, and on disk when done. It may be run twice."""
        return self._writer.write(lambda tx: change(tx, *args))

    def saver(self, guard: Callable[[Transaction], object], serde: Any) -> GuardedSaver:
        return GuardedSaver(self._logs, self._writer, guard, serde)

    def read_only_saver(self, serde: Any) -> GuardedSaver:
        return self.saver(_refuse_writes, serde)

    def where(self, **equal: Any) -> Where:
        return Where(self.db.dialect, **equal)

    async def scrub(self) -> None:
        await asyncio.to_thread(self.db.scrub)

    def close(self) -> None:
        self._writer.close()
        self.reader.close()
        self.db.close()

    @contextmanager
    def sole_dispatcher(self) -> Iterator[None]:
        """Keep out a second server, which would take this one's runs for abandoned."""
        if self.location == ":memory:":
            yield
            return
        on_disk = self.db.dialect == "sqlite"
        with closing(connect(self.location + ".lock" if on_disk else self.location)) as db:
            try:
                with ExitStack() as stack:
                    _lock(db, stack)
                    held = stack.pop_all()
            except StorageError:
                raise StorageError(
                    f"{self.db.name} is in use by another `stepgraph serve`. Stop that one, or "
                    "give this one another --db."
                ) from None
            try:
                yield
            finally:
                with suppress(StorageError):  # the connection may have been lost long ago
                    held.close()


def _refuse_writes(tx: Transaction) -> None:
    raise RuntimeError("This graph was opened for reading.")


def _lock(db: Database, held: ExitStack) -> None:
    """A transaction holds the lock, so that it ends with the process, however that ends."""
    if db.dialect == "sqlite":
        db.query("PRAGMA busy_timeout = 2000")
        db.query("PRAGMA journal_mode = MEMORY")
    tx = held.enter_context(db.transaction())
    if db.dialect == "postgres":
        tx.query("SET LOCAL lock_timeout = 2000")
        tx.query(f"SELECT pg_advisory_xact_lock({SERVER_LOCK})")
        tx.query("SET LOCAL idle_in_transaction_session_timeout = 0")


def _add_json_contains(conn: sqlite3.Connection) -> None:
    pattern = lru_cache(maxsize=4)(msgspec.json.decode)

    def json_contains(held: str, wanted: str) -> bool:
        return contains(msgspec.json.decode(held), pattern(wanted))

    conn.create_function("json_contains", 2, json_contains, deterministic=True)
