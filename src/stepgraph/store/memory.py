"""A store in this process's memory."""

from __future__ import annotations

import heapq
import math
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice
from typing import Any

from stepgraph.store._core import Store, Write, as_date
from stepgraph.store._embedder import Vector
from stepgraph.store._filters import conditions, predicate, searchable
from stepgraph.store._values import unpack
from stepgraph.store.base import (
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    SearchItem,
    SearchOp,
    TTLConfig,
)
from stepgraph.store.base.namespaces import Namespace, select


@dataclass(slots=True)
class _Entry:
    namespace: Namespace
    key: str
    data: bytes
    created: datetime
    updated: datetime
    vectors: list[Vector]
    ttl: int | None
    expires: float
    form: dict[str, Any] | None = None
    """Made when a filter first needs it."""

    def searchable(self) -> dict[str, Any]:
        form: dict[str, Any] = searchable(unpack(self.data))
        self.form = form
        return form

    def read(self, refresh_ttl: bool, now: int) -> dict[str, Any]:
        if refresh_ttl and self.ttl is not None:
            self.expires = now + self.ttl
        return unpack(self.data)


class InMemoryStore(Store):
    """Keeps items until the process ends. A search without a query returns the oldest first."""

    blocks = False

    def __init__(self, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None) -> None:
        super().__init__(index=index, ttl=ttl)
        self._lock = threading.Lock()
        self._entries: dict[Namespace, dict[str, _Entry]] = {}
        self._below: dict[Namespace, dict[Namespace, dict[str, _Entry]]] = {}
        """For each prefix, the namespaces that start with it."""

    def _get(self, op: GetOp, now: int) -> Item | None:
        with self._lock:
            entries = self._entries.get(tuple(op.namespace))
            entry = entries.get(str(op.key)) if entries else None
        if entry is None or entry.expires <= now:
            return None
        return Item(
            value=entry.read(op.refresh_ttl, now),
            key=entry.key,
            namespace=entry.namespace,
            created_at=entry.created,
            updated_at=entry.updated,
        )

    def _search(self, op: SearchOp, query: Vector | None, now: int) -> list[SearchItem]:
        end = min(op.offset + op.limit, sys.maxsize)
        with self._lock:
            found = self._matching(op, now)
            page = _closest(list(found), query, end) if query else list(islice(found, end))
        return [
            SearchItem(
                entry.namespace,
                entry.key,
                entry.read(op.refresh_ttl, now),
                entry.created,
                entry.updated,
                _cosine(entry.vectors, query) if query and entry.vectors else None,
            )
            for entry in page[op.offset :]
        ]

    def _matching(self, op: SearchOp, now: int) -> Iterator[_Entry]:
        namespaces = self._below.get(tuple(op.namespace_prefix), {}).values()
        found: Iterator[_Entry] = chain.from_iterable(map(dict.values, namespaces))
        for passes in map(predicate, conditions(op.filter)):
            found = _passing(found, passes)
        return (entry for entry in found if entry.expires > now)

    def _list(self, op: ListNamespacesOp, now: int) -> list[Namespace]:
        with self._lock:
            held = []
            for namespace, entries in self._entries.items():
                for entry in entries.values():
                    if entry.expires > now:
                        held.append(namespace)
                        break
        return select(held, op)

    def _write(self, writes: list[Write], vectors: Mapping[str, Vector], now: int) -> None:
        with self._lock:
            for date, (namespace, key, data, ttl, texts) in enumerate(writes, now):
                if data is None:
                    self._remove(namespace, key)
                    continue
                entries = self._entries.get(namespace) or self._add_namespace(namespace)
                old, updated = entries.get(key), as_date(date)
                created = old.created if old and old.expires > now else updated
                embedded = [vectors[text] for text in texts]
                expires = math.inf if ttl is None else now + ttl
                entries[key] = _Entry(
                    namespace, key, data, created, updated, embedded, ttl, expires
                )

    def _sweep(self, now: int) -> int:
        with self._lock:
            everything = chain.from_iterable(map(dict.values, self._entries.values()))
            expired = [entry for entry in everything if entry.expires <= now]
            for entry in expired:
                self._remove(entry.namespace, entry.key)
        return len(expired)

    def _add_namespace(self, namespace: Namespace) -> dict[str, _Entry]:
        entries = self._entries[namespace] = {}
        for depth in range(len(namespace) + 1):
            self._below.setdefault(namespace[:depth], {})[namespace] = entries
        return entries

    def _remove(self, namespace: Namespace, key: str) -> None:
        entries = self._entries.get(namespace, {})
        if entries.pop(key, None) and not entries:
            del self._entries[namespace]
            for prefix in (namespace[:depth] for depth in range(len(namespace) + 1)):
                del self._below[prefix][namespace]
                if not self._below[prefix]:
                    del self._below[prefix]


def _passing(
    entries: Iterator[_Entry], passes: Callable[[dict[str, Any]], bool]
) -> Iterator[_Entry]:
    return (entry for entry in entries if passes(entry.form or entry.searchable()))


def _closest(entries: list[_Entry], query: Vector, count: int) -> list[_Entry]:
    """Items that were never embedded come last."""
    return heapq.nlargest(count, entries, key=lambda entry: _cosine(entry.vectors, query))


def _cosine(vectors: list[Vector], query: Vector) -> float:
    """The best similarity. Between unit vectors it follows from the distance, which C computes."""
    best = -math.inf
    for vector in vectors:
        score = 1 - math.dist(vector, query) ** 2 / 2 if any(vector) and any(query) else 0.0
        if score > best:
            best = score
    return best
