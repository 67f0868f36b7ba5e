"""Running statements on one Postgres connection, planning each only once where that is safe."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from stepgraph._db.base import Rows

Connection = psycopg.Connection[Any]

_CURSORS_KEPT = 64
_OPEN = (TransactionStatus.INTRANS, TransactionStatus.INERROR)


class Session:
    """A connection in autocommit mode, used by one thread at a time."""

    def __init__(self, conn: Connection) -> None:
        self.conn = conn
        # A cursor that runs the same statement again keeps its converters.
        self._cursors: dict[str, psycopg.RawCursor[Any]] = {}

    def query(self, sql: str, /, **params: Any) -> Rows:
        numbered, names = _number(sql)
        cursor = self._cursors.get(sql) or self._new_cursor(sql)
        cursor.execute(numbered, [params[name] for name in names], binary=True)
        result = cursor.pgresult
        if result is None or not result.ntuples:
            return []
        rows = cursor.fetchall()
        result.clear()  # Or the cursor would hold its largest answer for good.
        return rows

    def for_each(self, sql: str, params: Iterable[Mapping[str, Any]], /) -> None:
        numbered, names = _number(sql)
        cursor = psycopg.RawCursor(self.conn)
        cursor.executemany(numbered, ([each[name] for name in names] for each in params))

    def is_direct(self) -> bool:
        """Whether one server process serves this connection, and so keeps what it prepares.

        A pooler greets its client with a process id of its own making.
        """
        return self.query("SELECT pg_backend_pid()") == [(self.conn.info.backend_pid,)]

    def settle(self) -> bool:
        """End what the connection was doing, and say whether it can be used again."""
        pgconn = self.conn.pgconn
        if pgconn.transaction_status in _OPEN:
            with suppress(psycopg.Error):
                self.conn.rollback()
        return pgconn.transaction_status == TransactionStatus.IDLE

    def _new_cursor(self, sql: str) -> psycopg.RawCursor[Any]:
        if len(self._cursors) >= _CURSORS_KEPT:
            self._cursors.clear()
        cursor = self._cursors[sql] = psycopg.RawCursor(self.conn, row_factory=tuple_row)
        return cursor


@lru_cache(maxsize=512)
def _number(sql: str) -> tuple[bytes, tuple[str, ...]]:
    """Turn each `:name` outside quotes into `$n`, and list the names in that order."""
    numbers: dict[str, int] = {}

    def replace(match: re.Match[str]) -> str:
        return f"${numbers.setdefault(match[1], len(numbers) + 1)}" if match[1] else match[0]

    return re.sub(r"'[^']*'|::|:([A-Za-z_]\w*)", replace, sql).encode(), tuple(numbers)
