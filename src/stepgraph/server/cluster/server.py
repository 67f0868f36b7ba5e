"""A server that executes nothing: it records each run, and wakes its thread's workflow."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from stepgraph._db import Transaction
from stepgraph.server import wire
from stepgraph.server.cluster import handovers, offers
from stepgraph.server.cluster.joining import Member, every_second, join
from stepgraph.server.cluster.memory import SharedMemory
from stepgraph.server.cluster.temporal import Address
from stepgraph.server.driving import Offer
from stepgraph.server.records import Run, runs
from stepgraph.server.records.runs import Accepted, Application
from stepgraph.server.refusals import Refusal
from stepgraph.server.service import Program, Service

_HEARS = ("events", "ended", "thread", "memory", "answer")
# Longer than a worker's: a server copies and prunes whole threads inside a transaction.
_STALL_SECONDS = 30


@asynccontextmanager
async def cluster_service(
    program: Program, location: str, address: Address
) -> AsyncIterator[Service]:
    async with join(program, location, address, _HEARS, _STALL_SECONDS) as member:
        memory = SharedMemory(member.bus)
        parcels = offers.Parcels(member.records, memory)
        dispatcher = ClusterDispatcher(member, parcels)
        with memory.sharing():
            async with every_second(parcels.forget_finished):
                yield Service(program, member.records, member.events, lambda _: dispatcher, memory)


class ClusterDispatcher:
    def __init__(self, member: Member, parcels: offers.Parcels) -> None:
        self._member = member
        self._parcels = parcels
        self._deliveries: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """No run belongs to a server, so there is none to take up."""

    async def submit(self, application: Application, offer: Offer) -> Accepted:
        run = application.run
        if run.spec.durability == "async":  # other machines can see only what is committed
            run.spec.durability = "sync"
        parcel = offers.parcel_of(run, offer)
        try:
            accepted = await self._member.records.write(_accept, application)
        except BaseException as error:
            if parcel and not isinstance(error, Refusal):  # it may have been committed all the same
                self._parcels.hold(run, parcel)
            raise
        if parcel:
            self._parcels.hold(run, parcel)
        self._deliver(run)
        return accepted

    async def cancel(self, run: Run) -> None:
        if run.attempt:
            self._member.bus.send(f"stop:{run.thread_id}")
        elif run.due_at > wire.now():  # its workflow is asleep until then
            self._deliver(run)

    async def drain(self, seconds: float) -> None:
        """Runs go on without this server, unless it holds their offers."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._deliveries or self._parcels.any_original:
                    await asyncio.sleep(0.02)

    def _deliver(self, run: Run) -> None:
        """The request does not wait for Temporal: its run is safe in Postgres."""
        task = asyncio.create_task(self._member.handovers.deliver(run.run_id, run.thread_id))
        self._deliveries.add(task)
        task.add_done_callback(self._deliveries.discard)


def _accept(tx: Transaction, application: Application) -> Accepted:
    accepted = runs.accept(tx, application, start=False)
    handovers.record(tx, accepted.run.run_id)
    return accepted
