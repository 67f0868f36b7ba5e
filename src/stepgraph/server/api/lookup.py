"""Finding what a path names, for a caller who may reach it."""

from __future__ import annotations

from typing import Any

from stepgraph.server.admission import graph_named
from stepgraph.server.api.routing import Call
from stepgraph.server.graphs import Served
from stepgraph.server.records import RUNS, THREADS, Run, Scope, Thread
from stepgraph.server.records.tables import Reader
from stepgraph.server.refusals import not_found


async def find_thread(call: Call, action: str = "read", **value: Any) -> Thread:
    thread_id = call.path["thread_id"]
    scope = await call.scope("threads", action, thread_id=thread_id, **value)
    return await thread_within(call, scope, thread_id)


async def thread_within(call: Call, scope: Scope, thread_id: str) -> Thread:
    thread = await call.service.records.read(THREADS.get, thread_id)
    if (
        thread is None
        or not scope.admits(thread)
        or (thread.temporary and not call.caller.operator)
    ):
        raise not_found("Thread")
    return thread


async def find_run(call: Call, action: str = "read", /, **value: Any) -> Run:
    """A run is reached through its thread, whether or not the path names it."""
    run, thread = await call.service.records.read(_run_and_thread, call.path["run_id"])
    thread_id = call.path.get("thread_id") or (run and run.thread_id)
    scope = await call.scope(
        "threads", action, thread_id=thread_id, run_id=call.path["run_id"], **value
    )
    if not run or not thread or run.thread_id != thread_id or not scope.admits(thread):
        raise not_found("Run")
    return run


def graph_of(call: Call, thread: Thread) -> Served | None:
    """The graph whose state the thread holds, if it holds any."""
    return None if thread.graph_id is None else graph_named(call.service, thread.graph_id)


def _run_and_thread(db: Reader, run_id: str) -> tuple[Run | None, Thread | None]:
    run = RUNS.get(db, run_id)
    return run, THREADS.get(db, run.thread_id) if run else None
