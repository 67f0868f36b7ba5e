"""Deleting expired items on request or on a timer. Writes also do so, at most once a minute."""

from __future__ import annotations

import asyncio
import logging
import threading
from concurrent.futures import Future, wait

from stepgraph._db.opening import AsyncOpens, Opens
from stepgraph.errors import StorageError
from stepgraph.store._core import clock
from stepgraph.store._sql import SqlStore

logger = logging.getLogger("stepgraph.store")


class _Timed(SqlStore):
    _sweeper: tuple[threading.Event, Future[None]] | None = None

    def close(self) -> None:
        self._stop_sweeper(None)
        super().close()

    def _start_sweeper(self, minutes: float | None) -> Future[None]:
        if self._sweeper is None:
            seconds = 60 * (minutes or (self.ttl_config or {}).get("sweep_interval_minutes") or 5)
            self._sweeper = stop, done = threading.Event(), Future[None]()
            done.set_running_or_notify_cancel()
            threading.Thread(
                target=self._sweep_until, args=(stop, done, seconds), daemon=True
            ).start()
        return self._sweeper[1]

    def _stop_sweeper(self, timeout: float | None) -> bool:
        if self._sweeper is None:
            return True
        (stop, done), self._sweeper = self._sweeper, None
        stop.set()
        return bool(wait([done], timeout).done)

    def _sweep_until(self, stop: threading.Event, done: Future[None], seconds: float) -> None:
        try:
            while not stop.wait(seconds):
                try:
                    self._sweep(clock())
                except StorageError as error:
                    logger.warning("Expired items were not swept this time: %s", error)
        finally:
            done.set_result(None)


class Sweeps(_Timed, Opens):
    """A SQL store's upkeep, for synchronous code."""

    def sweep_ttl(self) -> int:
        """Delete the expired items, and count them."""
        return self._sweep(clock())

    def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> Future[None]:
        """Sweep in the background. The result is done once the sweeper has stopped."""
        return self._start_sweeper(sweep_interval_minutes)

    def stop_ttl_sweeper(self, timeout: float | None = None) -> bool:
        """Stop the sweeper, and say whether it ended within `timeout` seconds."""
        return self._stop_sweeper(timeout)


class AsyncSweeps(_Timed, AsyncOpens):
    """The same, to be awaited."""

    async def sweep_ttl(self) -> int:
        return await asyncio.to_thread(self._sweep, clock())

    async def start_ttl_sweeper(
        self, sweep_interval_minutes: float | None = None
    ) -> asyncio.Future[None]:
        return asyncio.wrap_future(self._start_sweeper(sweep_interval_minutes))

    async def stop_ttl_sweeper(self, timeout: float | None = None) -> bool:
        return await asyncio.to_thread(self._stop_sweeper, timeout)
