"""A node cache in a SQLite file."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

from stepgraph._db import Schema
from stepgraph._db.opening import KeepsTables
from stepgraph._db.sqlite import SqliteDatabase
from stepgraph.cache.base import BaseCache, FullKey, Namespace, ValueT
from stepgraph.checkpoint.codec import dumps, freeze, loads, seal, thaw, unseal
from stepgraph.errors import UnknownClassError

CACHE = Schema(
    "cached results",
    1,
    [
        "CREATE TABLE stepgraph_cache (ns TEXT NOT NULL, key TEXT NOT NULL, expires REAL,"
        " data BLOB NOT NULL, PRIMARY KEY (ns, key))",
        "CREATE INDEX stepgraph_cache_expiry ON stepgraph_cache (expires) WHERE expires NOT NULL",
    ],
)


class SqliteCache(KeepsTables, BaseCache[ValueT]):
    """Keeps values across restarts, and shares them between processes."""

    _schema = CACHE
    _kind = SqliteDatabase

    def __init__(self, *, path: str | os.PathLike[str], serde: Any = None) -> None:
        super().__init__(path, serde=serde)
        self._cipher = serde.cipher if serde is not None else None

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        hits = {}
        for namespace, key in keys:
            ns = json.dumps(namespace)
            for (data,) in self._db.query(
                "SELECT data FROM stepgraph_cache"
                " WHERE ns = :ns AND key = :key AND (expires IS NULL OR expires > :now)",
                ns=ns,
                key=key,
                now=time.time(),
            ):
                try:
                    hits[namespace, key] = thaw(loads(unseal(data, self._cipher, dumps(ns + key))))
                except UnknownClassError:
                    continue  # A miss: running the node teaches this process the class.
        return hits

    def set(self, pairs: Mapping[FullKey, tuple[ValueT, float | None]]) -> None:
        now = time.time()
        rows = []
        for (namespace, key), (value, ttl) in pairs.items():
            ns = json.dumps(namespace)
            data = seal(dumps(freeze(value)), self._cipher, dumps(ns + key))
            expires = None if ttl is None else now + ttl
            rows.append({"ns": ns, "key": key, "expires": expires, "data": data})
        with self._db.transaction() as tx:
            tx.for_each("REPLACE INTO stepgraph_cache VALUES (:ns, :key, :expires, :data)", rows)
            tx.query("DELETE FROM stepgraph_cache WHERE expires <= :now", now=now)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        with self._db.transaction() as tx:
            if namespaces is None:
                tx.query("DELETE FROM stepgraph_cache")
            else:
                cleared = [{"ns": json.dumps(namespace)} for namespace in namespaces]
                tx.for_each("DELETE FROM stepgraph_cache WHERE ns = :ns", cleared)
        self._db.scrub()
