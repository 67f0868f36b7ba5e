"""A server without its HTTP: the parts, opened and closed together."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, closing
from typing import Any

import msgspec

from stepgraph._db import Transaction
from stepgraph.loading import load_object
from stepgraph.server.adoption import adopt_threads
from stepgraph.server.auth import Access, HandledAccess
from stepgraph.server.config import Project
from stepgraph.server.context import ContextFunction
from stepgraph.server.dispatch import Dispatcher, LocalDispatcher
from stepgraph.server.events import Events, LocalEvents
from stepgraph.server.executor import Executor
from stepgraph.server.failures import ROLLED_BACK
from stepgraph.server.graphs import Served, load_graphs
from stepgraph.server.metrics import Metrics
from stepgraph.server.records import ASSISTANTS, Records, Run, runs, threads
from stepgraph.server.refusals import not_found
from stepgraph.server.saved_contexts import LocalMemory, Memory, SavedContexts
from stepgraph.store.base import BaseStore
from stepgraph.types import StateSnapshot


class Program:
    """The user's code, loaded: what a server and a worker both start from."""

    def __init__(self, project: Project) -> None:
        project.prepare_process()
        self.config = config = project.config
        self.graphs = load_graphs(project)
        self.access = Access()
        if config.auth:
            auth = load_object(project.locate(config.auth.path))
            self.access = HandledAccess(auth, config.auth.path)
        self.make_context = None
        if config.context:
            function = load_object(project.locate(config.context))
            self.make_context = ContextFunction(function, config.context)
        self._store_options = {
            name: {key: value for key, value in given.items() if value is not None}
            for name, given in msgspec.to_builtins(config.store).items()
            if given
        }
        if (index := config.store.index) and ".py:" in index.embed:
            self._store_options["index"]["embed"] = load_object(project.locate(index.embed))

    def open_store(self, records: Records) -> BaseStore:
        """The store in the records' database, which the graphs are given too."""
        from stepgraph.store.sqlite import SqliteStore

        kind: Any = SqliteStore
        if records.db.dialect == "postgres":
            from stepgraph.store.postgres import PostgresStore

            kind = PostgresStore
        store = kind(records.db, **self._store_options)
        store.setup()
        for served in self.graphs.values():
            served.use_store(store)
        return store  # type: ignore[no-any-return]


class Service:
    """What the routes work with. Given an operator as the caller, they hide nothing."""

    def __init__(
        self,
        program: Program,
        records: Records,
        events: Events,
        dispatcher: Callable[[Executor], Dispatcher],
        memory: Memory,
    ) -> None:
        self.config = program.config
        self.limits = program.config.limits
        self.graphs = program.graphs
        self.access = program.access
        self.make_context = program.make_context
        self.saved_contexts = SavedContexts(memory, store=self.config.store_assistant_context)
        self.records = records
        self.events = events
        self.store = program.open_store(records)
        self.metrics = Metrics()
        self.dispatcher = dispatcher(
            Executor(records, events, self.graphs, self.make_context, self.limits, self.metrics)
        )
        self.draining = False
        self.stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once no more events will come, and listeners should look for another server."""
        self.by_assistant = {each.assistant.assistant_id: each for each in self.graphs.values()}
        self._open_graphs = {n for n, each in self.graphs.items() if not each.client.view.closed}

    def sharing_threads_with(self, served: Served) -> set[str]:
        """Graphs may share a thread only if none of them has anything to hide."""
        return self._open_graphs if served.name in self._open_graphs else {served.name}

    def reader(self, served: Served) -> Any:
        """The graph, for reading its threads."""
        return served.on(self.records.read_only_saver(served.serde))

    async def state(
        self, served: Served, thread_id: str, at: Mapping[str, str], subgraphs: bool = False
    ) -> StateSnapshot:
        """A thread's whole state. `at` may give a `checkpoint_id` and a `checkpoint_ns`."""
        config = {"configurable": {"thread_id": thread_id, **at}}
        try:
            state: StateSnapshot = await self.reader(served).aget_state(config, subgraphs=subgraphs)
        except ValueError:
            if not at:
                raise
            raise not_found("Checkpoint") from None
        if "checkpoint_id" in at and state.created_at is None:
            raise not_found("Checkpoint")
        return state

    async def start(self) -> None:
        await self.records.write(_register_assistants, list(self.graphs.values()))
        await adopt_threads(self.records, self.graphs)
        await self.dispatcher.start()

    async def drain(self) -> None:
        """Refuse new runs, give those under way their time, then let go of listeners."""
        if not self.draining:
            self.draining = True
            await self.dispatcher.drain(self.limits.drain_seconds)
            self.stopped.set_result(None)

    async def cancel(self, thread_id: str, run_ids: Iterable[str], action: str) -> list[Run]:
        cancelled = await self.records.write(runs.cancel, thread_id, set(run_ids), action, "user")
        await self.stop(cancelled)
        return cancelled

    async def stop(self, cancelled: Iterable[Run]) -> None:
        """Act on cancellations that have been recorded."""
        for run in cancelled:
            await self.dispatcher.cancel(run)
            if run.finished:
                await self.events.close(run, ROLLED_BACK if run.cancel == "rollback" else None)

    async def delete_threads(self, thread_ids: Iterable[str]) -> None:
        for thread_id in thread_ids:
            cut_short = await self.records.write(threads.delete, thread_id)
            gone = {"status": "interrupted", "cancel": "rollback"}
            await self.stop(msgspec.structs.replace(run, **gone) for run in cut_short)
            self.events.announce(thread_id)
        await self.records.scrub()


@asynccontextmanager
async def local_service(program: Program, location: str) -> AsyncIterator[Service]:
    """A service that executes its own runs."""
    with closing(Records(location)) as records, records.sole_dispatcher():
        events = LocalEvents(program.config.limits)
        yield Service(program, records, events, LocalDispatcher, LocalMemory())


def _register_assistants(tx: Transaction, graphs: list[Served]) -> None:
    current = {served.assistant.assistant_id: served.assistant for served in graphs}
    for known in ASSISTANTS.select(tx, "built_in = 1"):
        if known.assistant_id not in current:
            ASSISTANTS.delete(tx, "assistant_id", known.assistant_id)
    for assistant_id, assistant in current.items():
        if not ASSISTANTS.insert(tx, assistant):
            ASSISTANTS.update(tx, assistant_id, description=assistant.description)
