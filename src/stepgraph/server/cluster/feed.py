"""One attempt's events on their way to Postgres, many to a row.

An attempt numbers its events from 0, for each audience. Storing a row is one statement that first
checks that the attempt still owns its run, so it can be sent twice, and holds no lock while this
process is frozen.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from msgspec import msgpack

from stepgraph._db import Transaction
from stepgraph.checkpoint.codec import Cipher, seal, unseal
from stepgraph.errors import StorageError
from stepgraph.server.config import Limits
from stepgraph.server.events import Audience
from stepgraph.server.records import Records, Run
from stepgraph.server.records.tables import Reader
from stepgraph.server.refusals import logger

Named = tuple[str, bytes]

_GATHER_SECONDS = 0.02
_ROW_BYTES = 256 * 1024
_STORE = """
    WITH owned AS (
        SELECT run_id, attempt FROM stepgraph_runs
        WHERE run_id = :run_id AND attempt = :attempt AND status = 'running' FOR SHARE
    ), stored AS (
        INSERT INTO stepgraph_events SELECT run_id, :audience, attempt, :last, :data FROM owned
        ON CONFLICT DO NOTHING
    ) SELECT 1 FROM owned"""
_DROP = (
    "DELETE FROM stepgraph_events"
    " WHERE run_id = :run_id AND audience = :audience AND attempt = :attempt AND last = :last"
)


class _Row(NamedTuple):
    audience: Audience
    last: int
    data: bytes


def unpack(data: bytes, cipher: Cipher | None, run_id: str) -> list[Named]:
    return msgpack.decode(unseal(data, cipher, run_id.encode()), type=list[Named])


class Feed:
    def __init__(
        self,
        run: Run,
        records: Records,
        cipher: Cipher | None,
        limits: Limits,
        on_stored: Callable[[], None],
    ) -> None:
        self._run = run
        self._db = records.db
        self._cipher = cipher
        self._limits = limits
        self._on_stored = on_stored
        self._counts: Counter[Audience] = Counter()
        self._loose: defaultdict[Audience, list[Named]] = defaultdict(list)
        self._loose_bytes = 0
        self._unstored: deque[_Row] = deque()
        self._unstored_bytes = 0
        self._kept: deque[tuple[float, Audience, int, int]] = deque()
        self._kept_bytes = 0
        self._writer: asyncio.Task[None] | None = None
        self._closed = False

    async def add(self, audience: Audience, name: str, data: bytes) -> None:
        if self._closed:
            return
        self._append(audience, name, data)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        if self._unstored_bytes > self._limits.stream_buffer_bytes:
            await asyncio.wait([self._writer])

    async def flush(self, seconds: float) -> None:
        if self._writer:
            await asyncio.wait([self._writer], timeout=seconds)

    def close(self) -> None:
        self._closed = True
        if self._writer:
            self._writer.cancel()

    def closing(self, error: bytes | None, result: bytes | None) -> Callable[[Transaction], None]:
        """Close, and give what is left to the transaction that ends the run."""
        self.close()
        if error:
            self._append("client", "error", error)
            if self._run.spec.watch_mode:
                self._append("operator", "error", error)
        self._pack()
        rows, sealed = list(self._unstored), result and self._seal(result)

        def store(tx: Transaction) -> None:
            for row in rows:
                self._store(tx, row)
            tx.query(
                "INSERT INTO stepgraph_results VALUES (:run_id, now(), :data)",
                run_id=self._run.run_id,
                data=sealed,
            )

        return store

    def _append(self, audience: Audience, name: str, data: bytes) -> None:
        self._loose[audience].append((name, data))
        self._loose_bytes += len(name) + len(data)
        if self._loose_bytes > _ROW_BYTES:
            self._pack()

    def _pack(self) -> None:
        for audience, events in self._loose.items():
            self._counts[audience] += len(events)
            data = self._seal(msgpack.encode(events))
            self._unstored.append(_Row(audience, self._counts[audience] - 1, data))
            self._unstored_bytes += len(data)
        self._loose.clear()
        self._loose_bytes = 0

    def _seal(self, data: bytes) -> bytes:
        return seal(data, self._cipher, self._run.run_id.encode())

    def _store(self, db: Reader, row: _Row) -> bool:
        run = self._run
        return bool(db.query(_STORE, run_id=run.run_id, attempt=run.attempt, **row._asdict()))

    async def _write_all(self) -> None:
        while not self._closed and (self._unstored or self._loose):
            if not self._unstored:
                await asyncio.sleep(_GATHER_SECONDS)
                self._pack()
            try:
                await self._write(self._unstored[0])
                await self._drop_old()
            except StorageError as error:
                logger.warning("Events of run %s are not yet stored: %s", self._run.run_id, error)
                await asyncio.sleep(1)

    async def _write(self, row: _Row) -> None:
        if not await asyncio.to_thread(self._store, self._db, row):
            self._closed = True
            return
        self._unstored.popleft()
        self._unstored_bytes -= len(row.data)
        self._kept.append((time.monotonic(), row.audience, row.last, len(row.data)))
        self._kept_bytes += len(row.data)
        self._on_stored()

    async def _drop_old(self) -> None:
        """Past the buffer's size, drop the rows that even a slow reader has had time for."""
        run, limits = self._run, self._limits
        while self._kept_bytes > limits.stream_buffer_bytes and len(self._kept) > 1:
            stored_at, audience, last, size = self._kept[0]
            if time.monotonic() - stored_at < limits.slow_reader_seconds:
                return
            key = {"run_id": run.run_id, "attempt": run.attempt, "audience": audience, "last": last}
            await asyncio.to_thread(self._db.query, _DROP, **key)
            self._kept.popleft()
            self._kept_bytes -= size
