"""Appending on Postgres, where a round trip is the cost and an answer can be lost."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from msgspec import json

from stepgraph._db.postgres import PostgresDatabase
from stepgraph.checkpoint._conflict import conflict
from stepgraph.checkpoint._sql import MOVE_HEAD, OF_THREAD, START_THREAD, SqlSaver
from stepgraph.checkpoint.base import Row
from stepgraph.errors import StorageError

# Rows travel as one run of bytes and a JSON table of contents, since psycopg would build arrays
# in Python, an element at a time.
_INSERT = """
    WITH moved AS ({}) INSERT INTO stepgraph_rows (thread, ns, position, receipt, data)
    SELECT id, entry ->> 0, (entry -> 1)::bigint, :receipt,
        substr(:data::bytea, (entry -> 2)::int, (entry -> 3)::int)
    FROM moved, jsonb_array_elements(:contents::jsonb) AS entry
    RETURNING 1"""
_START = _INSERT.format(START_THREAD)
_CONTINUE = _INSERT.format(MOVE_HEAD)
_FIND_RECEIPT = (
    f"SELECT 1 FROM stepgraph_rows WHERE {OF_THREAD}"
    " AND ns = :ns AND position = :position AND receipt = :receipt"
)


class BasePostgresSaver(SqlSaver):
    """Appends in one statement, which is safe to send twice."""

    _kind = PostgresDatabase

    def __init__(self, conn: Any, pipe: object = None, serde: Any = None) -> None:
        """`pipe` changes nothing: a write is always one round trip."""
        super().__init__(conn, serde=serde)

    def _insert(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        receipt = int.from_bytes(os.urandom(8), signed=True)
        namespaces, positions, data = zip(*rows, strict=True)
        sizes = list(map(len, data))
        contents = zip(namespaces, positions, accumulate(sizes, initial=1), sizes, strict=False)
        try:
            as_json = json.encode(list(contents)).decode()
        except UnicodeEncodeError:
            raise StorageError("Postgres cannot hold a name with a lone surrogate.") from None
        stored = self._db.query(
            _CONTINUE if expected_head else _START,
            thread_id=thread_id,
            expected=expected_head,
            head=positions[-1],
            receipt=receipt,
            contents=as_json,
            data=b"".join(data),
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
