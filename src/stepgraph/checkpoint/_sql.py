"""Threads in SQL tables, on either database.

A thread's id is stored once, beside its head; its rows refer to it by a small integer. A writer
proves that it is not stale by moving the head from the value that it expects.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from stepgraph._db import Schema, Transaction
from stepgraph._db.opening import KeepsTables
from stepgraph.checkpoint._conflict import conflict
from stepgraph.checkpoint.base import BaseCheckpointSaver, Row

THREADS = Schema(
    "threads",
    1,
    [
        "CREATE TABLE stepgraph_threads"
        " (id {serial}, thread_id {text} NOT NULL UNIQUE, head BIGINT NOT NULL)",
        "CREATE TABLE stepgraph_rows (thread BIGINT NOT NULL, ns {text} NOT NULL,"
        " position BIGINT NOT NULL, receipt BIGINT, data {bytes} NOT NULL,"
        " PRIMARY KEY (thread, ns, position))",
    ],
    langgraph_tables=(
        {"checkpoints", "writes"},
        {"checkpoints", "checkpoint_writes"},
    ),
)

START_THREAD = (
    "INSERT INTO stepgraph_threads (thread_id, head) VALUES (:thread_id, :head)"
    " ON CONFLICT (thread_id) DO NOTHING RETURNING id"
)
MOVE_HEAD = (
    "UPDATE stepgraph_threads SET head = :head"
    " WHERE thread_id = :thread_id AND head = :expected RETURNING id"
)
OF_THREAD = "thread = (SELECT id FROM stepgraph_threads WHERE thread_id = :thread_id)"

_READ = f"SELECT position, data FROM stepgraph_rows WHERE {OF_THREAD} AND ns = :ns AND position"
# A limit that Postgres cannot see makes it walk the index. Otherwise it may take a long thread for
# an average one, and fetch and sort it whole.
_READ_BACK = f"{_READ} <= :bound ORDER BY position DESC LIMIT (SELECT :limit)"
_READ_ON = f"{_READ} > :bound ORDER BY position LIMIT (SELECT :limit)"
# Hops from one namespace to the next in the index, where DISTINCT would visit every row.
_NAMESPACES = f"""
    WITH RECURSIVE found (ns) AS (
        SELECT min(ns) FROM stepgraph_rows WHERE {OF_THREAD}
        UNION ALL
        SELECT (SELECT min(r.ns) FROM stepgraph_rows r WHERE {OF_THREAD} AND r.ns > found.ns)
        FROM found WHERE found.ns IS NOT NULL
    ) SELECT ns FROM found WHERE ns IS NOT NULL ORDER BY ns"""
_HIGHEST = 2**63 - 1
_new_row = tuple.__new__  # A named tuple's own constructor runs in Python.


class SqlSaver(KeepsTables, BaseCheckpointSaver):
    """What the SQLite and Postgres savers share."""

    _schema = THREADS

    def __init__(self, conn: Any, *, serde: Any = None) -> None:
        super().__init__(conn, serde=serde)

    def head(self, thread_id: str) -> int:
        found = self._db.query(
            "SELECT head FROM stepgraph_threads WHERE thread_id = :thread_id", thread_id=thread_id
        )
        return found[0][0] if found else 0

    def append(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        if rows:
            self._insert(thread_id, expected_head, rows)
        else:
            self._check_head(thread_id, expected_head)

    def read_back(self, thread_id: str, ns: str, upto: int | None, limit: int) -> list[Row]:
        return self._read(_READ_BACK, thread_id, ns, _HIGHEST if upto is None else upto, limit)

    def read_on(self, thread_id: str, ns: str, after: int, limit: int) -> list[Row]:
        return self._read(_READ_ON, thread_id, ns, after, limit)

    def rewrite(
        self,
        thread_id: str,
        expected_head: int,
        replace: Sequence[Row],
        drop_below: Sequence[tuple[str, int]],
    ) -> None:
        if not expected_head:
            self._check_head(thread_id, 0)
            return
        with self._db.transaction() as tx:
            thread = move_head(tx, thread_id, expected_head, expected_head)
            tx.for_each(
                "UPDATE stepgraph_rows SET data = :data"
                " WHERE thread = :thread AND ns = :ns AND position = :position",
                [{"thread": thread, **row._asdict()} for row in replace],
            )
            tx.for_each(
                "DELETE FROM stepgraph_rows WHERE thread = :thread AND ns = :ns AND position < :at",
                [{"thread": thread, "ns": ns, "at": at} for ns, at in drop_below],
            )
        self._db.scrub()

    def rollback(self, thread_id: str, head: int) -> None:
        if not head:
            self.erase(thread_id)
            return
        with self._db.transaction() as tx:
            for (thread,) in tx.query(
                "UPDATE stepgraph_threads SET head = :head"
                " WHERE thread_id = :thread_id AND head > :head RETURNING id",
                thread_id=thread_id,
                head=head,
            ):
                tx.query(
                    "DELETE FROM stepgraph_rows WHERE thread = :thread AND position > :head",
                    thread=thread,
                    head=head,
                )
        self._db.scrub()

    def namespaces(self, thread_id: str) -> list[str]:
        return [ns for (ns,) in self._db.query(_NAMESPACES, thread_id=thread_id)]

    def heads(self, after: str | None, limit: int) -> list[tuple[str, int]]:
        return self._db.query(
            "SELECT thread_id, head FROM stepgraph_threads"
            f" WHERE thread_id {'>=' if after is None else '>'} :after"
            " ORDER BY thread_id LIMIT :limit",
            after=after or "",
            limit=limit,
        )

    def erase(self, thread_id: str, expected_head: int | None = None) -> None:
        with self._db.transaction() as tx:
            found = tx.query(
                "DELETE FROM stepgraph_threads WHERE thread_id = :thread_id RETURNING id, head",
                thread_id=thread_id,
            )
            thread, head = found[0] if found else (0, 0)
            if expected_head is not None and head != expected_head:
                raise conflict(thread_id)
            tx.query("DELETE FROM stepgraph_rows WHERE thread = :thread", thread=thread)
        self._db.scrub()

    @abstractmethod
    def _insert(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        """`append`, given at least one row."""

    def _check_head(self, thread_id: str, expected_head: int) -> None:
        if self.head(thread_id) != expected_head:
            raise conflict(thread_id)

    def _read(self, sql: str, thread_id: str, ns: str, bound: int, limit: int) -> list[Row]:
        found = self._db.query(sql, thread_id=thread_id, ns=ns, bound=bound, limit=limit)
        return [_new_row(Row, (ns, position, data)) for position, data in found]


def move_head(tx: Transaction, thread_id: str, expected: int, head: int) -> int:
    """Lock the thread for the rest of the transaction, and return its number."""
    sql = MOVE_HEAD if expected else START_THREAD
    moved = tx.query(sql, thread_id=thread_id, expected=expected, head=head)
    if not moved:
        raise conflict(thread_id)
    thread: int = moved[0][0]
    return thread
