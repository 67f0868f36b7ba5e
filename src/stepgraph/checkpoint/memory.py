"""Threads held in this process's memory."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Self

from stepgraph.checkpoint._conflict import conflict
from stepgraph.checkpoint.base import BaseCheckpointSaver, Row

_position = itemgetter(1)


class InMemorySaver(BaseCheckpointSaver):
    """Keeps threads until the process ends."""

    blocks = False

    def __init__(self, *, serde: Any = None) -> None:
        super().__init__(serde=serde)
        self._lock = threading.Lock()
        self._heads: dict[str, int] = {}
        self._logs: dict[str, dict[str, list[Row]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        """There is nothing to close; `with` works so that any saver can stand in its place."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        """See `__exit__`."""

    def head(self, thread_id: str) -> int:
        return self._heads.get(thread_id, 0)

    def append(self, thread_id: str, expected_head: int, rows: Sequence[Row]) -> None:
        with self._lock:
            if self._heads.get(thread_id, 0) != expected_head:
                raise conflict(thread_id)
            if rows:
                logs = self._logs.setdefault(thread_id, {})
                for row in rows:
                    logs.setdefault(row.ns, []).append(row)
                self._heads[thread_id] = rows[-1].position

    def read_back(self, thread_id: str, ns: str, upto: int | None, limit: int) -> list[Row]:
        with self._lock:
            log = self._log(thread_id, ns)
            end = len(log) if upto is None else bisect_right(log, upto, key=_position)
            return log[max(end - limit, 0) : end][::-1]

    def read_on(self, thread_id: str, ns: str, after: int, limit: int) -> list[Row]:
        with self._lock:
            log = self._log(thread_id, ns)
            start = bisect_right(log, after, key=_position)
            return log[start : start + limit]

    def rewrite(
        self,
        thread_id: str,
        expected_head: int,
        replace: Sequence[Row],
        drop_below: Sequence[tuple[str, int]],
    ) -> None:
        with self._lock:
            if self.head(thread_id) != expected_head:
                raise conflict(thread_id)
            for row in replace:
                log = self._log(thread_id, row.ns)
                at = bisect_left(log, row.position, key=_position)
                if at < len(log) and log[at].position == row.position:
                    log[at] = row
            for ns, position in drop_below:
                log = self._log(thread_id, ns)
                del log[: bisect_left(log, position, key=_position)]
                if not log:
                    self._logs.get(thread_id, {}).pop(ns, None)

    def rollback(self, thread_id: str, head: int) -> None:
        if not head:
            self.erase(thread_id)
        with self._lock:
            if self.head(thread_id) > head:
                self._heads[thread_id] = head
                logs = self._logs[thread_id].items()
                kept = {ns: log[: bisect_right(log, head, key=_position)] for ns, log in logs}
                self._logs[thread_id] = {ns: log for ns, log in kept.items() if log}

    def namespaces(self, thread_id: str) -> list[str]:
        with self._lock:
            return sorted(self._logs.get(thread_id, ()))

    def heads(self, after: str | None, limit: int) -> list[tuple[str, int]]:
        with self._lock:
            ids = sorted(name for name in self._heads if after is None or name > after)
            return [(name, self._heads[name]) for name in ids[:limit]]

    def erase(self, thread_id: str, expected_head: int | None = None) -> None:
        with self._lock:
            if expected_head is not None and self.head(thread_id) != expected_head:
                raise conflict(thread_id)
            self._heads.pop(thread_id, None)
            self._logs.pop(thread_id, None)

    def _log(self, thread_id: str, ns: str) -> list[Row]:
        return self._logs.get(thread_id, {}).get(ns, [])


MemorySaver = InMemorySaver
