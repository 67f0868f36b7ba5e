"""A node cache in this process's memory."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from stepgraph.cache.base import BaseCache, FullKey, Namespace, ValueT
from stepgraph.checkpoint.codec import Tree, freeze, thaw


class InMemoryCache(BaseCache[ValueT]):
    """Keeps values until they expire or the process ends."""

    blocks = False

    def __init__(self, *, serde: Any = None) -> None:
        super().__init__(serde=serde)
        self._lock = threading.Lock()
        self._entries: dict[FullKey, tuple[Tree, float]] = {}
        self._sweep_at = 0

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        now = time.time()
        return {
            key: thaw(entry[0])
            for key in keys
            if (entry := self._entries.get(key)) and entry[1] > now
        }

    def set(self, pairs: Mapping[FullKey, tuple[ValueT, float | None]]) -> None:
        now = time.time()
        entries = {
            key: (freeze(value), math.inf if ttl is None else now + ttl)
            for key, (value, ttl) in pairs.items()
        }
        with self._lock:
            self._entries.update(entries)
            # Sweeping at each doubling costs a constant time for each value stored.
            if len(self._entries) > self._sweep_at:
                self._entries = {k: entry for k, entry in self._entries.items() if entry[1] > now}
                self._sweep_at = 2 * len(self._entries)

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        with self._lock:
            if namespaces is None:
                self._entries = {}
            else:
                cleared = {tuple(namespace) for namespace in namespaces}
                self._entries = {k: v for k, v in self._entries.items() if k[0] not in cleared}
            self._sweep_at = 0
