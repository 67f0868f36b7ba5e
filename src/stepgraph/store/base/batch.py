"""A base for stores whose client is async only."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Any

from stepgraph.store.base import BaseStore, Op


class AsyncBatchedBaseStore(BaseStore):
    """Supply `abatch`. Sync calls from other threads go to the event loop that made the store."""

    def __init__(self) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        if asyncio._get_running_loop() is self._loop:
            raise asyncio.InvalidStateError(
                f"A sync call to {type(self).__name__} would block its own event loop. Use the "
                "async method, as in `await store.aget(...)`."
            )
        return asyncio.run_coroutine_threadsafe(self.abatch(ops), self._loop).result()
