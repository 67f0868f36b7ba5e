"""Events that any server can read. An id is the attempt's number, and then the event's."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager
from functools import partial
from typing import Any

from stepgraph._db import Transaction
from stepgraph._db.base import Rows
from stepgraph.checkpoint.codec import Cipher, unseal
from stepgraph.server.cluster.bus import Bus
from stepgraph.server.cluster.feed import Feed, unpack
from stepgraph.server.config import Limits
from stepgraph.server.events import Audience, Event, gap
from stepgraph.server.graphs import Served
from stepgraph.server.records import Records, Run
from stepgraph.server.records.models import UNFINISHED

_PAGE = 32
_BATCH = 500
_BEGINNING = (0, -1)
_FLUSH_SECONDS = 2

# In one statement, so that a run which is seen to have ended is seen with all its events.
_READ = f"""
    SELECT {UNFINISHED}, EXISTS (SELECT FROM stepgraph_results WHERE run_id = :run_id),
        r.attempt, CASE WHEN status = 'error' THEN result::json ->> '__error__' END,
        e.attempt, e.last, e.data
    FROM stepgraph_runs r LEFT JOIN (
        SELECT attempt, last, data FROM stepgraph_events
        WHERE run_id = :run_id AND audience = :audience AND (attempt, last) > (:attempt, :last)
        ORDER BY attempt, last LIMIT {_PAGE}
    ) e ON true WHERE r.run_id = :run_id ORDER BY e.attempt, e.last"""
_RESULT = (
    f"SELECT {UNFINISHED}, data FROM stepgraph_runs LEFT JOIN stepgraph_results USING (run_id)"
    " WHERE run_id = :run_id"
)
_EXPIRE = f"""
    WITH old AS (
        DELETE FROM stepgraph_results WHERE run_id IN (
            SELECT run_id FROM stepgraph_results JOIN stepgraph_runs USING (run_id)
            WHERE ended_at < now() - interval '5 minutes'
            ORDER BY ended_at LIMIT {_BATCH} FOR UPDATE SKIP LOCKED
        ) RETURNING run_id
    ), theirs AS (DELETE FROM stepgraph_events WHERE run_id IN (SELECT run_id FROM old))
    SELECT count(*) FROM old"""


class ClusterEvents:
    def __init__(
        self, records: Records, bus: Bus, graphs: Mapping[str, Served], limits: Limits
    ) -> None:
        self._records = records
        self._bus = bus
        self._graphs = graphs
        self._limits = limits
        self._feeds: dict[tuple[str, int], Feed] = {}

    def open(self, run: Run) -> None:
        """The run's record is all that a listener needs."""

    @asynccontextmanager
    async def feeding(self, run: Run) -> AsyncIterator[None]:
        """Take an attempt's events for the length of the block."""
        key, tell = (run.run_id, run.attempt), partial(self._bus.send, f"events:{run.run_id}")
        feed = self._feeds[key] = Feed(run, self._records, self._cipher(run), self._limits, tell)
        try:
            yield
            await feed.flush(_FLUSH_SECONDS)
        finally:
            self._feeds.pop(key).close()

    async def publish(self, run: Run, audience: Audience, name: str, data: bytes) -> None:
        if run.graph_id in self._graphs:
            await self._feeds[run.run_id, run.attempt].add(audience, name, data)

    def closing(
        self, run: Run, error: bytes | None, result: bytes | None
    ) -> Callable[[Transaction], None]:
        # Without the graph there is no key to seal with, so listeners get the record's failure.
        if run.graph_id not in self._graphs:
            error = result = None
        return self._feeds[run.run_id, run.attempt].closing(error, result)

    async def close(self, run: Run, result: bytes | None) -> None:
        self._bus.send(f"ended:{run.run_id}")

    async def result(self, run: Run) -> bytes | None:
        with self._bus.watching(f"ended:{run.run_id}") as changed:
            while found := await self._query(_RESULT, run_id=run.run_id):
                [(unfinished, data)] = found
                if not unfinished:
                    readable = data and run.graph_id in self._graphs
                    return (
                        unseal(data, self._cipher(run), run.run_id.encode()) if readable else None
                    )
                await changed.wait()
                changed.clear()
        return None

    async def listen(
        self, run: Run, audience: Audience, after: str | None
    ) -> AsyncGenerator[list[Event]]:
        if (seen := _position(after, run)) is None:
            yield [gap("unknown_id")]
        attempt, last = seen or _BEGINNING
        read = partial(self._query, _READ, run_id=run.run_id, audience=audience)
        with self._bus.watching(f"events:{run.run_id}", f"ended:{run.run_id}") as changed:
            while found := await read(attempt=attempt, last=last):
                unfinished, kept, latest, failure = found[0][:4]
                rows = [row[4:] for row in found if row[4]]
                for row_attempt, row_last, data in rows:
                    wanted = last + 1 if row_attempt == attempt else 0
                    attempt, last = row_attempt, row_last
                    yield self._events(run, attempt, last, data, wanted)
                if len(rows) == _PAGE:
                    continue
                if not unfinished:
                    if attempt and not kept:
                        yield [gap("expired")]
                    elif kept and failure and attempt < latest:  # its worker lacked the graph
                        yield [Event(f"{latest}-0", "error", failure.encode())]
                    return
                await changed.wait()
                changed.clear()

    def announce(self, thread_id: str) -> None:
        self._bus.send(f"thread:{thread_id}")

    def watching(self, thread_id: str) -> AbstractContextManager[asyncio.Event]:
        return self._bus.watching(f"thread:{thread_id}")

    async def expire(self) -> None:
        """Delete the events of runs that ended five minutes ago."""
        while await self._query(_EXPIRE) == [(_BATCH,)]:
            pass

    def _events(self, run: Run, attempt: int, last: int, data: bytes, wanted: int) -> list[Event]:
        """A row's events, from the number `wanted` on."""
        named = unpack(data, self._cipher(run), run.run_id)
        first = last + 1 - len(named)
        events = [Event(f"{attempt}-{n}", *e) for n, e in enumerate(named, first) if n >= wanted]
        return [gap("expired"), *events] if first > wanted else events

    def _cipher(self, run: Run) -> Cipher | None:
        served = self._graphs.get(run.graph_id)
        return getattr(served and served.serde, "cipher", None)

    async def _query(self, sql: str, **params: Any) -> Rows:
        return await asyncio.to_thread(self._records.db.query, sql, **params)


def _position(event_id: str | None, run: Run) -> tuple[int, int] | None:
    """The attempt and number that an id names, or None if it cannot be one of this run's."""
    if event_id is None or event_id in ("-1", "0"):
        return _BEGINNING
    match = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,18})", event_id)
    return (int(match[1]), int(match[2])) if match and 0 < int(match[1]) <= run.attempt else None
