"""Appending on Postgres, where a round trip is the cost and an answer can be lost."""

from __future__ import annotations

import os
from collections.abc import Sequence

from stepgraph._db.postgres import PostgresDatabase
from stepgraph.checkpoint._conflict import conflict
from stepgraph.checkpoint._sql import MOVE_HEAD, OF_THREAD, START_THREAD, SqlSaver
from stepgraph.checkpoint.base import Row

_INSERT = """
    WITH moved AS ({}), added AS (
        INSERT INTO stepgraph_rows (thread, ns, position, receipt, data)
        SELECT id, ns, position, :receipt, data FROM moved, {} AS new (ns, position, data)
    ) SELECT 1 FROM moved"""
_ROWS = "unnest(:namespaces::text[], :positions::bigint[], :data::bytea[])"
_START = _INSERT.format(START_THREAD, _ROWS)
_CONTINUE = _INSERT.format(MOVE_HEAD, _ROWS)
_FIND_RECEIPT = (
    f"SELECT 1 FROM stepgraph_rows WHERE {OF_THREAD}"
    " AND ns = :ns AND position = :position AND receipt = :receipt"
)


class BasePostgresSaver(SqlSaver):
    """Appends in one statement, which is safe to send twice."""

    _kind = PostgresDatabase

    def _insert(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        receipt = int.from_bytes(os.urandom(8), signed=True)
        namespaces, positions, data = map(list, zip(*rows, strict=True))
        stored = self._db.query(
            _CONTINUE if expected_head else _START,
            thread_id=thread_id,
            expected=expected_head,
            head=positions[-1],
            receipt=receipt,
            namespaces=namespaces,
            positions=positions,
            data=data,
        )
        # If the answer was lost and the statement sent again, it was we who moved the head.
        # Comparing rows could not tell, because a rival may have written the same bytes.
        if not stored and not self._db.query(
            _FIND_RECEIPT,
            thread_id=thread_id,
            ns=namespaces[-1],
            position=positions[-1],
            receipt=receipt,
        ):
            raise conflict(thread_id)
