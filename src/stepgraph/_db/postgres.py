"""Postgres behind the `Database` interface.

No call depends on what a session holds, so any connection will do for any call. That is what lets
a dropped one be replaced, and a transaction pooler sit between.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from stepgraph._db.base import Database, Rows, Transaction
from stepgraph.errors import StorageError

try:
    import psycopg
except ImportError as error:
    raise ImportError("Postgres needs psycopg: pip install 'stepgraph[postgres]'") from error

from stepgraph._db.postgres_pool import pool_for
from stepgraph._db.postgres_session import Session

RECONNECT_SECONDS = 30.0

_FAILURES = (psycopg.Error, UnicodeEncodeError)
_SCHEMA_LOCK = int.from_bytes(b"stepgrph")
_ADVICE = {
    "53100": "Nothing was written. Free some space and try again.",
    "25006": "Nothing was written. Connect to a server that accepts writes.",
    "42501": "Grant this role the right, or run setup() once as a role that has it.",
    "54000": "Use a shorter id, namespace or key.",
    "22P05": "An id or name cannot contain NUL.",
    "0A000": "If that names the vector extension, install pgvector on the server.",
}


class PostgresDatabase(Database):
    """The database of a URL, or of a psycopg connection or pool, sync or async."""

    dialect = "postgres"
    name = "The Postgres database"
    _words: ClassVar[Mapping[str, str]] = {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "text": 'TEXT COLLATE "C"',
        "bytes": "BYTEA",
        "json": "JSONB",
        "vector": "vector",
        "keyed": "",
    }
    _list_tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"

    def __init__(
        self, source: Any, pool_config: Mapping[str, Any] | None = None, stall_seconds: int = 0
    ) -> None:
        """If this process stalls in a transaction for `stall_seconds`, Postgres frees its locks."""
        try:
            self._pool = pool_for(source, pool_config or {})
        except _FAILURES as error:
            raise self._explain(error) from None
        self._stall_seconds = stall_seconds
        self._was_reached = False

    @staticmethod
    def of(source: Any, pool_config: Mapping[str, Any] | None = None) -> PostgresDatabase:
        return PostgresDatabase(source, pool_config)

    def query(self, sql: str, /, **params: Any) -> Rows:
        session, rows = self._start(sql, params)
        self._pool.give_back(session)
        return rows

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        session, _ = self._start("BEGIN ISOLATION LEVEL READ COMMITTED", {})
        try:
            if seconds := self._stall_seconds:  # not a startup option, which poolers drop or refuse
                session.query(f"SET LOCAL idle_in_transaction_session_timeout = '{seconds}s'")
            yield session
            session.conn.commit()
        except _FAILURES as error:
            raise self._explain(error) from None
        finally:
            self._pool.give_back(session)

    def scrub(self) -> None:
        """Only the server's own vacuuming can."""

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _schema_change(self) -> Iterator[Transaction]:
        with self.transaction() as tx:
            tx.query(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
            yield tx

    def _start(self, sql: str, params: Mapping[str, Any]) -> tuple[Session, Rows]:
        """Take a connection and run a statement on it, outlasting a restart of the server."""
        deadline = time.monotonic() + RECONNECT_SECONDS
        pause = 0.001
        while True:
            session = None
            try:
                session = self._pool.take()
                self._was_reached = True
                return session, session.query(sql, **params)
            except BaseException as error:
                passing = self._may_pass(error, session)
                if session is not None:
                    self._pool.give_back(session)
                if not isinstance(error, _FAILURES):
                    raise
                if not passing or time.monotonic() > deadline:
                    raise self._explain(error) from None
            time.sleep(pause)
            pause = min(pause * 2, 0.25)

    def _may_pass(self, error: BaseException, session: Session | None) -> bool:
        if session is None:
            # A server that was never reached is more likely mistyped than restarting.
            return self._was_reached and isinstance(error, psycopg.OperationalError)
        return session.conn.closed or isinstance(error, psycopg.errors.SerializationFailure)

    def _explain(self, error: Exception) -> StorageError:
        """Callers drop the cause, whose detail can quote a stored row or the URL."""
        if not isinstance(error, psycopg.Error):
            return StorageError(f"{self.name} cannot hold an id or name with a lone surrogate.")
        reason = error.diag.message_primary or " ".join(str(error).split())
        advice = _ADVICE.get(error.sqlstate or "", "")
        return StorageError(f"{self.name} failed: {reason.rstrip('.')}. {advice}".rstrip())
