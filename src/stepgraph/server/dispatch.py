"""Who starts runs: here, a task in this process for each thread that has work."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from typing import Any, Protocol

from stepgraph.server import wire
from stepgraph.server.driving import Offer
from stepgraph.server.executor import Attempt, Executor
from stepgraph.server.records import Run, runs
from stepgraph.server.records.runs import Accepted, Application
from stepgraph.server.refusals import Refusal, logged, logger

_LAST_STEP_SECONDS = 3


class Dispatcher(Protocol):
    async def start(self) -> None:
        """Take up the runs that an earlier process left unfinished."""

    async def submit(self, application: Application, offer: Offer) -> Accepted:
        """Record a run by `runs.accept`, and see that it is executed."""

    async def cancel(self, run: Run) -> None:
        """Stop the attempt at a run, if there is one. Its record already says why."""

    async def drain(self, seconds: float) -> None:
        """Let runs go on for at most this long, and leave the rest for the next process."""


class _Lane:
    """The work of one thread."""

    def __init__(self) -> None:
        self.task: asyncio.Task[None] | None = None
        self.attempt: Attempt | None = None
        self.woken = False
        """Whether there may be a run that the last claim did not see."""


class LocalDispatcher:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._records = executor.records
        self._slots = asyncio.Semaphore(executor.limits.running)
        self._lanes: dict[str, _Lane] = {}
        self._offers: dict[str, Offer] = {}
        self._unstarted: dict[str, bool] = {}
        """The unfinished runs with no attempt here yet, and whether each has been cancelled."""
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._stopping = False

    async def start(self) -> None:
        left = await self._records.read(runs.unfinished)
        for run in left:
            self._executor.events.open(run)
            self._unstarted[run.run_id] = False
            self._wake(run.thread_id)
        if left:
            logger.info("Taking up %d unfinished runs.", len(left))

    async def submit(self, application: Application, offer: Offer) -> Accepted:
        run = application.run
        self._offers[run.run_id] = offer
        self._unstarted[run.run_id] = False
        # With a slot in hand, the transaction that records the run can claim it too.
        start = not self._slots.locked() and run.thread_id not in self._lanes
        if start:
            await self._slots.acquire()
            lane = self._lanes[run.thread_id] = _Lane()
        try:
            accepted = await self._records.write(runs.accept, application, start)
        except BaseException as error:
            self._forget(run)
            if not isinstance(error, Refusal):  # the commit may have happened all the same
                self._wake(run.thread_id)
            if start:
                self._leave(run.thread_id)
            raise
        if start:
            claimed = accepted.run if accepted.run.attempt else None
            lane.task = _spawn(self._work(run.thread_id, lane, claimed))
        else:
            self._wake(run.thread_id)
        return accepted

    async def cancel(self, run: Run) -> None:
        lane = self._lanes.get(run.thread_id)
        if lane and lane.attempt and lane.attempt.run.run_id == run.run_id:
            lane.attempt.cancel()
        elif run.finished:
            self._forget(run)
            if run.thread_id in self._timers:
                self._wake(run.thread_id)
        elif run.run_id in self._unstarted:  # its claim is on its way back from the database
            self._unstarted[run.run_id] = True

    async def drain(self, seconds: float) -> None:
        await self._idle(seconds)
        self._stopping = True
        stops: list[Callable[[Attempt], None]] = [Attempt.drain, Attempt.abandon]
        for stop in stops:
            for lane in self._lanes.values():
                if lane.attempt:
                    stop(lane.attempt)
            await self._idle(min(seconds, _LAST_STEP_SECONDS) or 0.5)

    async def _idle(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._lanes:
                    await asyncio.sleep(0.02)

    def _forget(self, run: Run) -> Offer | None:
        self._unstarted.pop(run.run_id, None)
        return self._offers.pop(run.run_id, None)

    def _wake_later(self, thread_id: str, seconds: float) -> None:
        if timer := self._timers.get(thread_id):
            timer.cancel()
        loop = asyncio.get_running_loop()
        self._timers[thread_id] = loop.call_later(seconds, self._wake, thread_id)

    def _wake(self, thread_id: str) -> None:
        if timer := self._timers.pop(thread_id, None):
            timer.cancel()
        if lane := self._lanes.get(thread_id):
            lane.woken = True
        elif not self._stopping:
            lane = self._lanes[thread_id] = _Lane()
            lane.task = _spawn(self._wait_and_work(thread_id, lane))

    async def _wait_and_work(self, thread_id: str, lane: _Lane) -> None:
        await self._slots.acquire()
        await self._work(thread_id, lane, None)

    async def _work(self, thread_id: str, lane: _Lane, run: Run | None) -> None:
        """Execute one run and give up the slot, so that a busy thread takes turns with others."""
        try:
            if run := run or await self._claim(thread_id):
                self._executor.events.open(run)
                cancelled = self._unstarted.get(run.run_id)
                offer = self._forget(run)
                lane.attempt = self._executor.attempt(run, offer)
                if cancelled:
                    lane.attempt.cancel()
                finished = await lane.attempt.execute()
                if offer and lane.attempt.postponed:
                    self._offers[run.run_id] = offer
                lane.woken |= finished is None or finished.more
        except Exception as error:
            logged(f"Dispatching on thread {thread_id}", error)
            self._wake_later(thread_id, 1)
        finally:
            self._leave(thread_id)

    def _leave(self, thread_id: str) -> None:
        self._slots.release()
        if self._lanes.pop(thread_id).woken:
            self._wake(thread_id)

    async def _claim(self, thread_id: str) -> Run | None:
        run = None if self._stopping else await self._records.write(runs.claim, thread_id)
        if run and run.status == "pending":
            self._wake_later(thread_id, max(wire.seconds_until(run.due_at), 0.001))
            return None
        return None if self._stopping else run


def _spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """A run outlives its request, and must inherit none of that request's context variables."""
    return asyncio.create_task(work, context=Context())
