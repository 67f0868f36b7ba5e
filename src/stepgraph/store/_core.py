"""What the built-in stores share: checking a batch, embedding its texts, and keeping time."""

from __future__ import annotations

import threading
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple

from stepgraph._db.waiting import off_loop
from stepgraph.store._embedder import Embedder, Vector
from stepgraph.store._values import pack
from stepgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)
from stepgraph.store.base.namespaces import Namespace, check_labels

MINUTE = 60_000_000
"""Times are whole microseconds since 1970."""

_LONGEST_TTL = 2**62
_NO_VECTORS: Mapping[str, Vector] = {}


class Write(NamedTuple):
    """A checked `PutOp`. Without `data`, it is a deletion."""

    namespace: Namespace
    key: str
    data: bytes | None
    ttl: int | None
    texts: list[str]


class Store(BaseStore):
    """Reads in a batch see the store as it was before it. Its writes take effect together."""

    supports_ttl = True
    blocks: ClassVar[bool] = True
    _distances: ClassVar[tuple[str, ...]] = ("cosine",)

    def __init__(self, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None) -> None:
        self.index_config = index
        self.ttl_config = ttl
        self._embedder = Embedder(index, self._distances) if index else None
        self.embeddings = self._embedder.model if self._embedder else None
        self._clock = threading.Lock()
        self._last_write = self._next_sweep = 0

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        ops = list(ops)
        writes = self._check(ops)
        if self._embedder is None:
            return self._apply(ops, writes, _NO_VECTORS, _NO_VECTORS)
        documents = self._embedder.documents(_documents(writes))
        return self._apply(ops, writes, documents, self._embedder.queries(_queries(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        ops = list(ops)
        writes = self._check(ops)
        documents = queries = _NO_VECTORS
        if self._embedder is not None:
            documents = await self._embedder.adocuments(_documents(writes))
            queries = await self._embedder.aqueries(_queries(ops))
        if self.blocks:
            return await off_loop(self._apply, ops, writes, documents, queries)
        return self._apply(ops, writes, documents, queries)

    @abstractmethod
    def _get(self, op: GetOp, now: int) -> Item | None: ...

    @abstractmethod
    def _search(self, op: SearchOp, query: Vector | None, now: int) -> list[SearchItem]: ...

    @abstractmethod
    def _list(self, op: ListNamespacesOp, now: int) -> list[Namespace]: ...

    @abstractmethod
    def _write(self, writes: list[Write], vectors: Mapping[str, Vector], now: int) -> None:
        """Apply all of the writes or none. The first is dated `now`, the next `now + 1`."""

    @abstractmethod
    def _sweep(self, now: int) -> int:
        """Delete the expired items, and count them."""

    def _check(self, ops: list[Op]) -> list[Write]:
        """Refuse a bad batch before any of it happens, and copy the values that it stores."""
        writes = []
        for op in ops:
            if type(op) is GetOp:
                check_labels(op.namespace)
            elif type(op) is PutOp:
                writes.append(self._as_write(op))
            elif type(op) is SearchOp or type(op) is ListNamespacesOp:
                validate_op_namespace(op)
                if op.limit < 0 or op.offset < 0:
                    raise ValueError("`limit` and `offset` cannot be negative.")
            else:
                raise ValueError(f"Unknown operation type: {type(op).__name__}.")
        return writes

    def _as_write(self, op: PutOp) -> Write:
        validate_op_namespace(op)
        namespace, key, value, _, minutes = op
        if value is None:
            return Write(tuple(namespace), str(key), None, None, [])
        if type(value) is not dict and not isinstance(value, Mapping):
            raise TypeError(
                f"A store holds dicts, but got {type(value).__name__}. Wrap it: {{'data': ...}}."
            )
        if minutes is not None and not minutes >= 0:
            raise ValueError("`ttl` must be a number of minutes that is not negative, or None.")
        ttl = None if minutes is None else round(min(minutes * MINUTE, _LONGEST_TTL))
        texts = self._embedder.texts(op) if self._embedder else []
        return Write(tuple(namespace), str(key), pack(dict(value)), ttl, texts)

    def _apply(
        self,
        ops: list[Op],
        writes: list[Write],
        documents: Mapping[str, Vector],
        queries: Mapping[str, Vector],
    ) -> list[Any]:
        now = clock()
        results: list[Any] = []
        for op in ops:
            if type(op) is GetOp:
                results.append(self._get(op, now))
            elif type(op) is SearchOp:
                results.append(self._search(op, queries.get(op.query or ""), now))
            else:
                results.append(self._list(op, now) if type(op) is ListNamespacesOp else None)
        if writes:
            if now > self._next_sweep:
                self._next_sweep = now + MINUTE
                self._sweep(now)
            self._write(writes, documents, self._reserve_dates(now, len(writes)))
        return results

    def _reserve_dates(self, now: int, count: int) -> int:
        """No two writes share a date, so that "newest first" is one order."""
        with self._clock:
            first = max(now, self._last_write + 1)
            self._last_write = first + count - 1
        return first


def clock() -> int:
    return time.time_ns() // 1000


def as_date(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / 1e6, UTC)


def _documents(writes: list[Write]) -> list[str]:
    return list(dict.fromkeys(text for write in writes for text in write.texts))


def _queries(ops: list[Op]) -> list[str]:
    return list({op.query for op in ops if type(op) is SearchOp and op.query})
