"""SQLite behind the `Database` interface: one connection, used by one thread at a time."""

from __future__ import annotations

import os
import re
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from stepgraph._db.base import Database, Rows, Transaction
from stepgraph._db.forking import disconnect_for_forks
from stepgraph.errors import CorruptDataError, StorageError

LOCK_WAIT_SECONDS = 30.0

_FAILURES = (sqlite3.Error, UnicodeEncodeError, OverflowError)
_ADVICE = {
    sqlite3.SQLITE_NOTADB: "Check the path; the file was left as it is.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_FULL: "Nothing was written. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "Check that the disk has space and is healthy.",
    sqlite3.SQLITE_READONLY: "Nothing was written. The file and its folder must be writable.",
    sqlite3.SQLITE_CANTOPEN: "Check that the path exists and that this user may write there.",
    sqlite3.SQLITE_BUSY: "Another connection has left a transaction open; commit or close it.",
}


class SqliteDatabase(Database):
    """A SQLite file, or ":memory:"."""

    dialect = "sqlite"
    _words: ClassVar[Mapping[str, str]] = {
        "serial": "INTEGER PRIMARY KEY",
        "text": "TEXT",
        "bytes": "BLOB",
        "json": "TEXT",
        "vector": "BLOB",
        "keyed": "WITHOUT ROWID",
    }
    _list_tables = "SELECT name FROM sqlite_master WHERE type = 'table'"

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        path = os.fspath(path)
        if url := re.match(r"([\w+]{2,})://", path):
            raise StorageError(
                f"Got a {url[1]}:// URL where the path of a SQLite file was wanted. Pass a plain "
                "path such as 'threads.db'. A Postgres URL starts with postgresql://."
            )
        if not path:
            raise StorageError("The path of the SQLite file is empty. Pass a path or ':memory:'.")
        self.name = f"The SQLite database {path}"
        self._lock = threading.RLock()
        self._conn: sqlite3.Connection | None = None
        self._closed = False
        # Syncing a log that grows costs twice as much as one that is reused, so reuse it early.
        self._pragmas = ["secure_delete = ON", "foreign_keys = ON", "wal_autocheckpoint = 128"]
        self._extensions: list[Callable[[sqlite3.Connection], None]] = []
        self._source: object = None
        if path == ":memory:":
            self._uri = "file::memory:"
        else:
            self._uri = f"{Path(path).absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
            disconnect_for_forks(self)

    @staticmethod
    def of(source: Any, pool_config: Mapping[str, Any] | None = None) -> SqliteDatabase:
        """The database of a path, or of a `sqlite3` or `aiosqlite` connection."""
        if isinstance(source, str | os.PathLike):
            return SqliteDatabase(source)
        db = _by_connection.get(id(source))
        if db is None or db._closed:
            try:
                db = _by_connection[id(source)] = _beside(source)
            except _FAILURES as error:
                raise _explain("The SQLite connection", error) from error
            db._source = source  # Keeps the id from being reused.
        return db

    def query(self, sql: str, /, **params: Any) -> Rows:
        with self._lock:
            try:
                return self._connection().execute(sql, params).fetchall()
            except _FAILURES as error:
                raise _explain(self.name, error) from error

    def for_each(self, sql: str, params: Iterable[Mapping[str, Any]], /) -> None:
        """For use in a transaction, which holds the lock and translates errors."""
        self._connection().executemany(sql, params)

    def insert_many(self, into: str, rows: Sequence[tuple[Any, ...]]) -> None:
        """For use in a transaction. Unlike `for_each`, it gives up the GIL once, not once a row."""
        conn, width = self._connection(), len(rows[0])
        most = conn.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width
        marks = f"({','.join('?' * width)})"
        for start in range(0, len(rows), most):
            some = rows[start : start + most]
            values = ",".join([marks] * len(some))
            conn.execute(f"INSERT INTO {into} VALUES {values}", [*chain.from_iterable(some)])

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._lock:
            try:
                conn = self._connection()
                if conn.in_transaction:
                    raise StorageError(
                        f"{self.name} has a transaction open on its connection. Commit it first, "
                        "or give stepgraph a connection of its own."
                    )
                try:
                    conn.execute("BEGIN IMMEDIATE")
                    yield self
                    conn.execute("COMMIT")
                finally:
                    if conn.in_transaction:
                        conn.execute("ROLLBACK")
            except _FAILURES as error:
                raise _explain(self.name, error) from error

    def extend(self, install: Callable[[sqlite3.Connection], None]) -> None:
        """Let `install` add SQL functions to the connection."""
        with self._lock:
            try:
                install(self._connection())
            except _FAILURES as error:
                raise _explain(self.name, error) from error
            self._extensions.append(install)

    def scrub(self) -> None:
        # secure_delete has zeroed the pages, but the write-ahead log still holds their old
        # versions. If a reader is using it, the last connection to close removes it instead.
        with self._lock, suppress(StorageError):
            [(wait,)] = self.query("PRAGMA busy_timeout")
            self.query("PRAGMA busy_timeout = 200")
            try:
                self.query("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self.query(f"PRAGMA busy_timeout = {wait}")

    def close(self) -> None:
        with self.disconnected():
            self._closed = True

    @contextmanager
    def disconnected(self) -> Iterator[None]:
        """Close the connection for the length of a block. The next call opens another."""
        with self._lock:
            if self._conn is not None:
                self._disconnect()
                self._conn = None
            yield

    @contextmanager
    def _schema_change(self) -> Iterator[Transaction]:
        self._use_write_ahead_log()
        with self.transaction() as tx:
            yield tx

    def _use_write_ahead_log(self) -> None:
        # Changing the journal mode fails at once on a lock, whatever the busy timeout.
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                self.query("PRAGMA journal_mode = WAL")
                return
            except StorageError as error:
                if _code(error.__cause__) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.005)

    def _connection(self) -> sqlite3.Connection:
        if self._conn is None:
            if self._closed:
                raise StorageError(f"{self.name} has been closed. Use it inside its `with` block.")
            conn = sqlite3.connect(
                self._uri,
                timeout=LOCK_WAIT_SECONDS,
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            self._disconnect = weakref.finalize(self, conn.close)
            self._disconnect.atexit = False
            for pragma in self._pragmas:
                conn.execute(f"PRAGMA {pragma}")
            for install in self._extensions:
                install(conn)
            self._conn = conn
        return self._conn


class _LentMemory(SqliteDatabase):
    """An in-memory database, which only its owner's connection can reach."""

    def __init__(self, conn: sqlite3.Connection) -> None:
        super().__init__(":memory:")
        self._conn = conn

    def query(self, sql: str, /, **params: Any) -> Rows:
        with self._lock:
            try:
                return _plain_rows(self._connection(), sql, params)
            except _FAILURES as error:
                raise _explain(self.name, error) from error

    def _use_write_ahead_log(self) -> None:
        """Memory has no journal to choose."""

    def close(self) -> None:
        """The connection is its owner's to close."""


_by_connection: weakref.WeakValueDictionary[int, SqliteDatabase] = weakref.WeakValueDictionary()


def _beside(source: Any) -> SqliteDatabase:
    """Reach a connection's file by a second connection, so that transactions never mix."""
    if isinstance(source, sqlite3.Connection):
        if not (path := _file_of(source)):
            return _LentMemory(source)
        db = SqliteDatabase(path)
        with suppress(sqlite3.DatabaseError):  # A bad file is reported on first use.
            [(level,)] = _plain_rows(source, "PRAGMA synchronous", {})
            db._pragmas.append(f"synchronous = {level}")
        _close_with(source, db)
        return db
    if type(source).__module__.startswith("aiosqlite"):
        # Its public methods all need the event loop, which a constructor cannot wait for.
        with closing(source._connector()) as probe:
            return SqliteDatabase(_file_of(probe) or ":memory:")
    raise TypeError(
        f"Expected a path, or a sqlite3 or aiosqlite connection, got {type(source).__name__}."
    )


def _close_with(conn: sqlite3.Connection, db: SqliteDatabase) -> None:
    """Close `db` when `conn` closes, which leaves the file whole and safe to copy."""

    def witness() -> None:
        """SQLite lets go of a connection's functions as it closes."""

    def close(ref: weakref.ref[SqliteDatabase]) -> None:
        if (alive := ref()) is not None:
            alive.close()

    conn.create_function("stepgraph_witness", 0, witness)
    weakref.finalize(witness, close, weakref.ref(db)).atexit = False


def _file_of(conn: sqlite3.Connection) -> str:
    return os.fsdecode(_plain_rows(conn, "PRAGMA database_list", {})[0][2])


def _plain_rows(conn: sqlite3.Connection, sql: str, params: Mapping[str, Any]) -> Rows:
    cursor = conn.cursor()
    cursor.row_factory = None
    return cursor.execute(sql, params).fetchall()


def _code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _explain(name: str, error: Exception) -> StorageError:
    if isinstance(error, UnicodeEncodeError):
        return StorageError(f"{name} cannot hold an id or name that contains a lone surrogate.")
    if "same thread" in str(error):
        return StorageError(
            f"{name} is tied to the thread that opened it, and graphs use several. Open it with "
            "`sqlite3.connect(..., check_same_thread=False)`."
        )
    kind = CorruptDataError if _code(error) == sqlite3.SQLITE_CORRUPT else StorageError
    advice = _ADVICE.get(_code(error), "")
    return kind(f"{name} failed: {str(error).rstrip('.')}. {advice}".rstrip())
