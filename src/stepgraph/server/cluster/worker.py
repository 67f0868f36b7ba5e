"""A worker's process: poll Temporal, take turns, drain.

Temporal is served from a thread and a loop of its own. So a node that blocks the graphs' loop does
not stop the heartbeats, and is not taken for a dead worker.
"""

from __future__ import annotations

import asyncio
import signal
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from datetime import timedelta
from threading import Thread
from typing import Any

from temporalio import activity
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from stepgraph.loading import LoadError
from stepgraph.server.cluster.joining import join
from stepgraph.server.cluster.temporal import Address, Temporal
from stepgraph.server.cluster.turns import AT_ONCE, Turns
from stepgraph.server.cluster.workflow import TAKE_TURN, ThreadWorkflow
from stepgraph.server.executor import Executor
from stepgraph.server.main import run_loop
from stepgraph.server.metrics import Metrics
from stepgraph.server.refusals import logger
from stepgraph.server.service import Program

_HEARS = ("stop", "answer")
_BEATS_PER_TIMEOUT = 3
_GOODBYE_SECONDS = 10
# Shorter than any beat, so that the SDK holds none back.
_THROTTLE = timedelta(milliseconds=100)


def work(
    program: Program, location: str, address: Address, concurrency: int, metrics: Metrics
) -> None:
    """Work until SIGTERM or SIGINT."""
    run_loop(_work(program, location, address, concurrency, metrics))


async def _work(
    program: Program, location: str, address: Address, concurrency: int, metrics: Metrics
) -> None:
    limits = program.config.limits
    # A frozen worker's locks must be gone by the time that another is given its run.
    async with join(program, location, address, _HEARS, limits.takeover_seconds) as member:
        program.open_store(member.records)
        executor = Executor(
            member.records, member.events, program.graphs, program.make_context, limits, metrics
        )
        turns = Turns(member, executor)
        poller = _Poller(member.temporal, turns, concurrency)
        signalled = _stop_signal()
        polling = asyncio.wrap_future(poller.start())
        logger.info(
            "Working on %s, %d runs at a time, from task queue %s",
            *(", ".join(program.graphs), concurrency, member.temporal.task_queue),
        )
        endings: list[asyncio.Future[Any]] = [polling, signalled]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        logger.info("Draining. Press Ctrl+C to stop now; other workers take over what is left.")
        poller.stop()
        await turns.drain(limits.drain_seconds)
        try:
            await asyncio.wait_for(polling, _GOODBYE_SECONDS)
        except TimeoutError:
            logger.warning("Temporal was not told of every turn that ended. It will time them out.")
        except RuntimeError as error:
            raise LoadError(f"Temporal stopped the worker: {error.__cause__ or error}") from None


def _stop_signal() -> asyncio.Task[bool]:
    """Done at the first SIGTERM or SIGINT. After that, SIGINT ends the process."""
    loop, signalled = asyncio.get_running_loop(), asyncio.Event()

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        loop.call_soon_threadsafe(signalled.set)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)
    return asyncio.create_task(signalled.wait())


class _Poller:
    def __init__(self, temporal: Temporal, turns: Turns, concurrency: int) -> None:
        self._temporal = temporal
        self._turns = turns
        self._concurrency = concurrency
        self._graphs_loop = asyncio.get_running_loop()
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()

    def start(self) -> Future[None]:
        Thread(target=self._loop.run_forever, name="stepgraph-temporal", daemon=True).start()
        return asyncio.run_coroutine_threadsafe(self._poll(), self._loop)

    def stop(self) -> None:
        """Ask for no more turns. Those under way go on heartbeating."""
        self._loop.call_soon_threadsafe(self._stopping.set)

    async def _poll(self) -> None:
        worker = Worker(
            self._temporal.client,
            task_queue=self._temporal.task_queue,
            workflows=[ThreadWorkflow],
            activities=[self._take_turn],
            max_concurrent_activities=self._concurrency,
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_executor=ThreadPoolExecutor(1, "stepgraph-workflow"),
            # Its deadlock detector would only ever catch a process that was frozen.
            debug_mode=True,
            # A cached workflow's next task waits for the worker that has it, dead or not.
            max_cached_workflows=0,
            # Each open poll of a frozen worker swallows one task, until that times out.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            max_heartbeat_throttle_interval=_THROTTLE,
            graceful_shutdown_timeout=timedelta(days=1),
        )
        running = asyncio.create_task(worker.run())
        stopping = asyncio.create_task(self._stopping.wait())
        await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
        if not running.done():
            await worker.shutdown()
        await running

    @activity.defn(name=TAKE_TURN)
    async def _take_turn(self, thread_id: str) -> float | None:
        info = activity.info()
        # The workflow's timeout, which may date from another config than this worker's.
        assert info.heartbeat_timeout
        beat_seconds = info.heartbeat_timeout.total_seconds() / _BEATS_PER_TIMEOUT
        start: Future[None] = Future()

        async def take() -> float | None:
            if not start.set_running_or_notify_cancel():
                return None
            return await self._turns.take(thread_id, info.started_time)

        taken = Context().run(asyncio.run_coroutine_threadsafe, take(), self._graphs_loop)
        ended = asyncio.wrap_future(taken)
        while not ended.done():
            # Temporal cancels a turn that it has timed out, or cannot be told about. The run may
            # still be ours, and only Postgres can say.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([ended], timeout=beat_seconds)
            # A node that blocks the graphs' loop must not hold up a turn that others could take.
            if start.cancel():
                return AT_ONCE
            if not ended.done():
                activity.heartbeat()
        return ended.result()
