"""One attempt at one run: drive its graph, stop it when told to, and record how it ended.

    run = await records.write(runs.claim, thread_id)
    attempt = executor.attempt(run)
    finished = await attempt.execute()

An attempt that finds its run's steps already in the log carries on from them. So a node may run
twice, if its process dies before the step is stored, but an input is applied once.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stepgraph.errors import GraphDrained, StorageError
from stepgraph.server import wire
from stepgraph.server.config import Limits
from stepgraph.server.context import ContextFunction
from stepgraph.server.driving import Driving, Offer
from stepgraph.server.events import Events
from stepgraph.server.failures import ROLLED_BACK, describe_failure
from stepgraph.server.graphs import Served
from stepgraph.server.metrics import Metrics
from stepgraph.server.records import RUNS, Records, Run, runs
from stepgraph.server.records.runs import Ending, FencedOut, Finished
from stepgraph.server.refusals import logger

Json = dict[str, Any]


@dataclass
class Executor:
    records: Records
    events: Events
    graphs: Mapping[str, Served]
    make_context: ContextFunction | None
    limits: Limits
    metrics: Metrics

    def attempt(self, run: Run, offer: Offer | None = None) -> Attempt:
        """An attempt at a run that has just been claimed."""
        return Attempt(self, run, offer)


class Attempt:
    def __init__(self, executor: Executor, run: Run, offer: Offer | None) -> None:
        self.run = run
        self.postponed = False
        """Whether it left the run for another attempt."""
        self._executor = executor
        self._records = executor.records
        self._driving = Driving(executor, run, offer)
        self._task: asyncio.Task[None] | None = None
        self._cancelled = run.cancel is not None
        self._abandoned = False

    def cancel(self) -> None:
        """Stop now, and end the run as its record's `cancel` says."""
        if not self._cancelled and not self._abandoned and self._task:
            self._task.cancel()
        self._cancelled = True

    def drain(self) -> None:
        """Stop after the current step, and leave the run for another attempt."""
        self._driving.control.request_drain()

    def abandon(self) -> None:
        """Stop now, and leave the run for another attempt."""
        self._abandoned = True
        if self._task:
            self._task.cancel()

    async def execute(self) -> Finished | None:
        """None if the run was left for another attempt, or one has taken it."""
        run, metrics, began = self.run, self._executor.metrics, time.monotonic()
        try:
            with metrics.running.track_inprogress():
                ending, failure = await self._ending()
                error = wire.encode(failure) if failure else None
                result = ending.result if failure else self._driving.output()
                last_words = self._executor.events.closing(run, error, result)
                finished = await self._record(ending._replace(together=last_words))
        except GraphDrained:
            self.postponed = True
            return None
        except FencedOut:
            # It may have been this attempt that ended the run, in a commit whose answer was lost.
            current = await self._records.read(RUNS.get, run.run_id)
            if current is None or current.finished:
                await self._executor.events.close(run, None)
            return None
        if finished.run.cancel == "rollback":
            result = ROLLED_BACK
        if error:
            await self._driving.tell_all("error", error)
        await self._executor.events.close(run, result)
        metrics.runs.labels(run.graph_id, finished.run.status).inc()
        metrics.run_seconds.labels(run.graph_id).observe(time.monotonic() - began)
        return finished

    async def _ending(self) -> tuple[Ending, Json | None]:
        try:
            if not self._cancelled:
                self._task = asyncio.create_task(self._driving.drive())
                await self._task
                thread_status = "interrupted" if self._driving.paused else "idle"
                return Ending("success", thread_status, self._driving.kept_output()), None
        except (GraphDrained, FencedOut):
            raise
        except (Exception, asyncio.CancelledError) as error:
            if (current := asyncio.current_task()) and current.cancelling():
                raise
            saver = self._driving.saver
            if not self._cancelled and saver and saver.unavailable:
                logger.warning("Run %s will be tried again: %s", self.run.run_id, error)
                await asyncio.sleep(self.run.attempt)
                raise GraphDrained from None
            if self._abandoned and not self._cancelled:
                raise GraphDrained from None
            if not self._cancelled:
                failure, spoils_thread = describe_failure(self.run, error)
                result = wire.encode({"__error__": failure})
                return Ending("error", "error" if spoils_thread else None, result), failure
        return Ending("interrupted", None, self._driving.kept_output()), None

    async def _record(self, ending: Ending) -> Finished:
        """The work is done, so its ending waits out a database that is away."""
        while True:
            try:
                return await self._records.write(runs.finish, self.run, ending)
            except FencedOut:
                raise
            except StorageError as error:
                if self._abandoned:
                    raise GraphDrained from None
                logger.warning("The end of run %s is not yet stored: %s", self.run.run_id, error)
                await asyncio.sleep(1)
