"""Appending on SQLite, where each statement gives up the GIL and may wait long to regain it."""

from __future__ import annotations

from collections.abc import Sequence

from stepgraph._db.sqlite import SqliteDatabase
from stepgraph.checkpoint._sql import SqlSaver, move_head
from stepgraph.checkpoint.base import Row


class BaseSqliteSaver(SqlSaver):
    """Appends any number of rows in a fixed number of statements."""

    _kind = SqliteDatabase
    _database: SqliteDatabase

    def _insert(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        with self._db.transaction() as tx:
            thread = move_head(tx, thread_id, expected_head, rows[-1].position)
            self._database.insert_many(
                "stepgraph_rows (thread, ns, position, data)", [(thread, *row) for row in rows]
            )
