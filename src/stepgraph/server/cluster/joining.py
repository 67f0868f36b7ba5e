"""What a server and a worker both open, and the chores that each takes a share of."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass

from stepgraph._db.postgres import PostgresDatabase
from stepgraph.errors import StorageError
from stepgraph.server.cluster import handovers, temporal
from stepgraph.server.cluster.bus import Bus
from stepgraph.server.cluster.events import ClusterEvents
from stepgraph.server.cluster.handovers import Handovers
from stepgraph.server.cluster.tables import SCHEMA
from stepgraph.server.cluster.temporal import Address, Temporal
from stepgraph.server.records import Records
from stepgraph.server.refusals import logged, logger
from stepgraph.server.service import Program

# Named after the database, so that deployments in one namespace never take each other's turns.
_TASK_QUEUE = (
    "SELECT 'stepgraph-' || left(md5(id || current_database()), 12) FROM stepgraph_cluster"
)


@dataclass
class Member:
    """One process's connections to the rest of its cluster."""

    records: Records
    bus: Bus
    temporal: Temporal
    events: ClusterEvents
    handovers: Handovers


@asynccontextmanager
async def join(
    program: Program, location: str, address: Address, hears: Collection[str], stall_seconds: int
) -> AsyncIterator[Member]:
    limits = program.config.limits
    client = await temporal.connect(address)
    async with AsyncExitStack() as stack:
        db = PostgresDatabase(location, stall_seconds=stall_seconds)
        records = stack.enter_context(closing(Records(location, db)))
        bus = Bus(records, hears)
        stack.push_async_callback(bus.close)
        await bus.open()
        records.db.ensure(SCHEMA)
        handovers.adopt(records.db)
        [(task_queue,)] = records.db.query(_TASK_QUEUE)
        queue = Temporal(client, task_queue, limits.takeover_seconds)
        events = ClusterEvents(records, bus, program.graphs, limits)
        member = Member(records, bus, queue, events, Handovers(records, queue))
        await stack.enter_async_context(every_second(member.handovers.sweep))
        await stack.enter_async_context(every_second(events.expire))
        yield member


@asynccontextmanager
async def every_second(chore: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            try:
                await chore()
            except StorageError as error:
                logger.warning("%s", error)
            except Exception as error:
                logged(chore.__qualname__, error)
            await asyncio.sleep(1)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
