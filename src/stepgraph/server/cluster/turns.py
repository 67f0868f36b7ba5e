"""A thread's turn on a worker: claim its next run, and make an attempt at it."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from datetime import datetime

from stepgraph.errors import StorageError
from stepgraph.server import wire
from stepgraph.server.cluster import handovers, offers
from stepgraph.server.cluster.joining import Member
from stepgraph.server.executor import Attempt, Executor
from stepgraph.server.records import RUNS, Run
from stepgraph.server.refusals import logged

AT_ONCE = 0.0

_LAST_STEP_SECONDS = 3
_SHORTLY = 1.0


class Turns:
    def __init__(self, member: Member, executor: Executor) -> None:
        self._member = member
        self._executor = executor
        self._attempts: set[Attempt] = set()
        self._taking = 0
        self._stopping = False

    async def take(self, thread_id: str, ticket: datetime) -> float | None:
        """The seconds until the thread needs another turn, or None if it needs none.

        It never raises, since Temporal would keep the error's text.
        """
        self._taking += 1
        try:
            return AT_ONCE if self._stopping else await self._take(thread_id, ticket)
        except handovers.Superseded:
            return _SHORTLY
        except Exception as error:
            logged(f"A turn of thread {thread_id}", error)
            return _SHORTLY
        finally:
            self._taking -= 1

    async def drain(self, seconds: float) -> None:
        """Begin no more runs. Those that outlast `seconds` are left for other workers."""
        self._stopping = True
        await self._idle(seconds)
        for stop in (Attempt.drain, Attempt.abandon):
            for attempt in self._attempts:
                stop(attempt)
            await self._idle(min(seconds, _LAST_STEP_SECONDS) or 0.5)

    async def _idle(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._taking:
                    await asyncio.sleep(0.02)

    async def _take(self, thread_id: str, ticket: datetime) -> float | None:
        member = self._member
        # Watched from before the claim, so that no request to stop can fall between the two.
        with member.bus.watching(f"stop:{thread_id}") as told:
            run = await member.records.write(handovers.claim, thread_id, ticket)
            if run is None:
                return None
            if run.status == "pending":
                return max(wire.seconds_until(run.due_at), 0.001)
            if run.attempt > 1:
                member.bus.send(f"stop:{thread_id}")
            offer = None if run.cancel else await offers.fetch(member.bus, run)
            attempt = self._executor.attempt(run, offer)
            watcher = asyncio.create_task(self._stop_when_told(attempt, told))
            self._attempts.add(attempt)
            try:
                async with member.events.feeding(run):
                    finished = await attempt.execute()
            finally:
                watcher.cancel()
                self._attempts.discard(attempt)
        return AT_ONCE if finished is None or finished.more else None

    async def _stop_when_told(self, attempt: Attempt, told: asyncio.Event) -> None:
        """Act on the run's record: it may be cancelled, deleted or another attempt's by now."""
        while await told.wait():
            told.clear()
            with suppress(StorageError):
                now: Run | None = await self._member.records.read(RUNS.get, attempt.run.run_id)
                if now is None or now.attempt != attempt.run.attempt:
                    attempt.abandon()
                    return
                if now.cancel:
                    attempt.cancel()
