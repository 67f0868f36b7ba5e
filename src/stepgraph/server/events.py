"""How a run's events reach its listeners.

Events arrive here already filtered and encoded, for one audience or the other. A run's feed keeps
the most recent for listeners that come late or come back.
"""

from __future__ import annotations

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from typing import Literal, NamedTuple, Protocol

from stepgraph._db import Transaction
from stepgraph.server.config import Limits
from stepgraph.server.records import Run

Audience = Literal["client", "operator"]

_KEEP_SECONDS = 300
_KEEP_FEEDS = 2000
_KEEP_BYTES = 64 * 2**20
_EVENT_OVERHEAD = 200


class Event(NamedTuple):
    id: str | None
    name: str
    data: bytes


class Events(Protocol):
    def open(self, run: Run) -> None:
        """Expect events. Called before anyone can know of the run, and again on recovery."""

    async def publish(self, run: Run, audience: Audience, name: str, data: bytes) -> None: ...

    def closing(
        self, run: Run, error: bytes | None, result: bytes | None
    ) -> Callable[[Transaction], None] | None:
        """What to store in the transaction that ends the run, for listeners in other processes."""

    async def close(self, run: Run, result: bytes | None) -> None:
        """The run has ended, and its record says so."""

    async def result(self, run: Run) -> bytes | None:
        """Wait for the run to end. None means that the records must supply its result."""

    def listen(
        self, run: Run, audience: Audience, after: str | None
    ) -> AsyncGenerator[list[Event]]:
        """The events that follow the id `after`, in batches, until the run ends."""

    def announce(self, thread_id: str) -> None:
        """The thread has a new run, or has been deleted."""

    def watching(self, thread_id: str) -> AbstractContextManager[asyncio.Event]:
        """A flag that each announcement of the thread sets."""


def gap(reason: str) -> Event:
    return Event(None, "gap", b'{"reason":"%b"}' % reason.encode())


class _Signal:
    """Wakes all who wait. It costs nothing while no one does."""

    def __init__(self) -> None:
        self._flag: asyncio.Event | None = None

    async def wait(self) -> None:
        self._flag = self._flag or asyncio.Event()
        await self._flag.wait()

    def wake(self) -> None:
        if self._flag:
            self._flag.set()
            self._flag = None


class _Channel:
    """One audience's events. They are numbered from 0, and the first `dropped` are gone."""

    def __init__(self) -> None:
        self.events: deque[Event] = deque()
        self.dropped = 0
        self.size = 0
        self.readers: dict[object, int] = {}
        """The next number that each listener wants."""
        self.grown = _Signal()
        self.read = _Signal()

    @property
    def end(self) -> int:
        return self.dropped + len(self.events)

    def since(self, number: int) -> list[Event]:
        return list(islice(reversed(self.events), self.end - number))[::-1]

    async def trim(self, limits: Limits) -> None:
        """Drop the oldest events, giving listeners that still need them a while to catch up."""
        while self.size > limits.stream_buffer_bytes and len(self.events) > 1:
            if self.dropped in self.readers.values():
                with suppress(TimeoutError):
                    async with asyncio.timeout(limits.slow_reader_seconds):
                        while self.dropped in self.readers.values():
                            await self.read.wait()
            self.size -= len(self.events.popleft().data) + _EVENT_OVERHEAD
            self.dropped += 1


class _Feed:
    def __init__(self) -> None:
        self.epoch = str(time.time_ns() // 1_000_000)
        self.channels: dict[Audience, _Channel] = {}
        self.closed_at: float | None = None
        self.closed = _Signal()
        self.result: bytes | None = None
        self.size = 0

    def channel(self, audience: Audience) -> _Channel:
        if audience not in self.channels:
            self.channels[audience] = _Channel()
        return self.channels[audience]


class LocalEvents:
    """Events for listeners in this process."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._live: dict[str, _Feed] = {}
        self._kept: OrderedDict[str, _Feed] = OrderedDict()
        self._kept_bytes = 0
        self._watchers: dict[str, set[asyncio.Event]] = {}

    def open(self, run: Run) -> None:
        self._live.setdefault(run.run_id, _Feed())

    async def publish(self, run: Run, audience: Audience, name: str, data: bytes) -> None:
        if feed := self._live.get(run.run_id):
            channel = feed.channel(audience)
            channel.events.append(Event(f"{feed.epoch}-{channel.end}", name, data))
            channel.size += len(data) + _EVENT_OVERHEAD
            channel.grown.wake()
            await channel.trim(self._limits)

    def closing(self, run: Run, error: bytes | None, result: bytes | None) -> None:
        """Listeners here are told once the end is recorded."""

    async def close(self, run: Run, result: bytes | None) -> None:
        if (feed := self._live.pop(run.run_id, None)) is None:
            return
        feed.result, feed.closed_at = result, time.monotonic()
        feed.size = len(result or b"") + sum(channel.size for channel in feed.channels.values())
        feed.closed.wake()
        for channel in feed.channels.values():
            channel.grown.wake()
        self._forget_old(feed.closed_at - _KEEP_SECONDS)
        self._kept[run.run_id] = feed
        self._kept_bytes += feed.size

    async def result(self, run: Run) -> bytes | None:
        if (feed := self._feed(run)) and feed.closed_at is None:
            await feed.closed.wait()
        return feed.result if feed else None

    async def listen(
        self, run: Run, audience: Audience, after: str | None
    ) -> AsyncGenerator[list[Event]]:
        if (feed := self._feed(run)) is None:
            if after is not None:
                yield [gap("expired")]
            return
        channel, reader, wanted = feed.channel(audience), object(), 0
        if after not in (None, "-1", "0"):
            epoch, _, last = (after or "").partition("-")
            if epoch == feed.epoch and last.isdecimal() and len(last) < 19:
                wanted = min(int(last) + 1, channel.end)
            else:
                yield [gap("unknown_id")]
        try:
            while True:
                gaps = [gap("expired")] if wanted < channel.dropped else []
                batch = channel.since(max(wanted, channel.dropped))
                channel.readers[reader] = wanted = channel.end
                channel.read.wake()
                if batch:
                    yield gaps + batch
                elif feed.closed_at is None:
                    await channel.grown.wait()
                else:
                    return
        finally:
            channel.readers.pop(reader, None)
            channel.read.wake()

    def announce(self, thread_id: str) -> None:
        for flag in self._watchers.get(thread_id, ()):
            flag.set()

    @contextmanager
    def watching(self, thread_id: str) -> Iterator[asyncio.Event]:
        flag = asyncio.Event()
        self._watchers.setdefault(thread_id, set()).add(flag)
        try:
            yield flag
        finally:
            self._watchers[thread_id].discard(flag)
            if not self._watchers[thread_id]:
                del self._watchers[thread_id]

    def _feed(self, run: Run) -> _Feed | None:
        return self._live.get(run.run_id) or self._kept.get(run.run_id)

    def _forget_old(self, before: float) -> None:
        while self._kept:
            oldest = next(iter(self._kept.values()))
            crowded = len(self._kept) >= _KEEP_FEEDS or self._kept_bytes > _KEEP_BYTES
            if not crowded and (oldest.closed_at or 0) > before:
                return
            self._kept_bytes -= self._kept.popitem(last=False)[1].size
