"""Threads: creating, finding, changing, deleting."""

from __future__ import annotations

import asyncio
import re
import uuid
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from starlette.responses import Response

from stepgraph._db import Transaction
from stepgraph.server import admission, bodies, wire
from stepgraph.server.api.lookup import find_thread, graph_of, thread_within
from stepgraph.server.api.routing import Call, Router, no_content, selected
from stepgraph.server.api.state import apply_edits
from stepgraph.server.records import EVERYTHING, THREADS, Page, Thread, threads
from stepgraph.server.records.logs import log_in
from stepgraph.server.records.tables import Where, contains
from stepgraph.server.refusals import Refusal, not_found

route = Router()

_SHOWN = ("thread_id", "status", "metadata", "created_at", "updated_at", "state_updated_at")
_SCAN = 200


@route("POST", "/threads")
async def create_thread(call: Call, body: bodies.ThreadCreate) -> Any:
    """Create a thread, empty or with the given steps."""
    service, thread_id = call.service, str(body.thread_id or uuid.uuid4())
    thread = await admission.new_thread(service, call.caller, thread_id, body.metadata, body.ttl)
    if not await service.records.write(threads.create, thread):
        scope = await call.scope("threads", "read", thread_id=thread_id)
        existing = await service.records.read(THREADS.get, thread_id)
        reached = existing and not existing.temporary and scope.admits(existing)
        if not existing or not reached or body.if_exists == "raise":
            raise Refusal(409, "A thread with this id already exists.")
        thread = existing
    elif body.supersteps:
        try:
            await apply_edits(call, thread, [step.updates for step in body.supersteps], {})
        except Exception:
            await service.delete_threads([thread_id])
            raise
        thread = await thread_within(call, EVERYTHING, thread_id)
    return await _shown(call, thread)


@route("POST", "/threads/search")
async def search_threads(call: Call, body: bodies.ThreadSearch) -> Any:
    """Threads by metadata, status, id or readable values."""
    where = await _where(call, body)
    page = Page(body.sort_by, body.sort_order == "desc", body.limit, body.offset)
    if body.values:
        found = []
        async for shown in _holding(call, where, page, body.values):
            found.append(shown)
            if len(found) == body.offset + body.limit:
                break
        found = found[body.offset :]
    else:
        wanted = body.extract or not body.select or {"values", "interrupts"} & set(body.select)
        rows = await call.service.records.read(THREADS.search, where, page)
        found = [await _shown(call, thread, with_state=bool(wanted)) for thread in rows]
    return [selected(shown, body.select) | _extracted(shown, body.extract) for shown in found]


@route("POST", "/threads/count")
async def count_threads(call: Call, body: bodies.ThreadFilter) -> int:
    """How many threads a search would find."""
    where = await _where(call, body)
    if body.values:
        return sum([1 async for _ in _holding(call, where, Page("created_at"), body.values)])
    return await call.service.records.read(THREADS.count, where)


@route("POST", "/threads/prune")
async def prune_threads(call: Call, body: bodies.ThreadPrune) -> Any:
    """Delete threads, or all but their latest state."""
    reached = []
    for thread_id in dict.fromkeys(map(str, body.thread_ids)):
        scope = await call.scope("threads", "delete", thread_id=thread_id)
        thread = await call.service.records.read(THREADS.get, thread_id)
        if thread and not thread.temporary and scope.admits(thread):
            reached.append(thread)
    if body.strategy == "delete":
        await call.service.delete_threads(thread.thread_id for thread in reached)
    else:
        for thread in reached:
            await call.service.records.write(_keep_latest, thread.thread_id, _serde(call, thread))
        await call.service.records.scrub()
    return {"pruned_count": len(reached)}


@route("GET", "/threads/{thread_id}")
async def get_thread(call: Call) -> Any:
    """A thread, with its readable values and open interrupts."""
    return await _shown(call, await find_thread(call))


@route("PATCH", "/threads/{thread_id}")
async def update_thread(call: Call, body: bodies.ThreadUpdate) -> Any:
    """Merge into a thread's metadata, or set its time to live."""
    thread_id = call.path["thread_id"]
    value: dict[str, Any] = {"thread_id": uuid.UUID(thread_id), "metadata": body.metadata}
    await thread_within(call, await call.permit("threads", "update", value), thread_id)
    thread = await call.service.records.write(_update, thread_id, value["metadata"], body.ttl)
    if "return=minimal" in call.request.headers.get("prefer", ""):
        return no_content()
    return await _shown(call, thread)


@route("DELETE", "/threads/{thread_id}")
async def delete_thread(call: Call) -> Response:
    """Delete a thread, with its steps, runs and crons."""
    thread = await find_thread(call, "delete")
    await call.service.delete_threads([thread.thread_id])
    return no_content()


@route("POST", "/threads/{thread_id}/copy")
async def copy_thread(call: Call) -> Any:
    """Copy a thread and its history."""
    source, service = await find_thread(call), call.service
    copy = await admission.new_thread(
        service, call.caller, str(uuid.uuid4()), dict(source.metadata)
    )
    copy.graph_id, copy.status, copy.settled = source.graph_id, source.settled, source.settled
    await service.records.write(_copy, source.thread_id, copy, _serde(call, source))
    return await _shown(call, copy)


async def _shown(call: Call, thread: Thread, with_state: bool = True) -> dict[str, Any]:
    shown: dict[str, Any] = {name: getattr(thread, name) for name in _SHOWN}
    shown |= {"values": None, "interrupts": {}}
    if with_state and (served := call.service.graphs.get(thread.graph_id or "")):
        view = served.boundary(call.caller).view
        state = await call.service.state(served, thread.thread_id, {})
        shown["values"] = view.values(state.values)
        shown["interrupts"] = {
            t.id: view.interrupts(t.interrupts) for t in state.tasks if t.interrupts
        }
    return shown


async def _where(call: Call, body: bodies.ThreadFilter) -> Where:
    value = {**msgspec.structs.asdict(body), "metadata": body.metadata or {}}
    scope = await call.permit("threads", "search", value)
    where = call.service.records.where(status=body.status).add("temporary = 0").within(scope)
    if body.ids:
        where.among("thread_id", [str(thread_id) for thread_id in body.ids])
    return where.with_metadata(value["metadata"])


async def _holding(call: Call, where: Where, page: Page, values: Any) -> AsyncIterator[Any]:
    """Compares what the caller may read, so that no search can test a guess at a private key."""
    page = page._replace(limit=_SCAN, offset=0)
    while rows := await call.service.records.read(THREADS.search, where, page):
        for thread in rows:
            shown = await _shown(call, thread)
            if contains(_as_json(shown["values"]), values):
                yield shown
        page = page._replace(offset=page.offset + _SCAN)
        await asyncio.sleep(0)


def _as_json(value: Any) -> Any:
    return msgspec.json.decode(wire.encode(value))


def _extracted(shown: dict[str, Any], paths: dict[str, str] | None) -> dict[str, Any]:
    if not paths:
        return {}
    whole = _as_json(shown)
    return {"extracted": {alias: _at(whole, path) for alias, path in paths.items()}}


def _at(value: Any, path: str) -> Any:
    """The value at a path such as "values.messages[-1].content"."""
    for index, name in re.findall(r"\[(-?\d+)\]|([^.\[]+)", path):
        try:
            value = value[name or int(index)] if isinstance(value, dict | list) else None
        except (LookupError, TypeError):
            return None
    return value


def _serde(call: Call, thread: Thread) -> Any:
    served = graph_of(call, thread)
    return served.serde if served else None


def _update(tx: Transaction, thread_id: str, metadata: Any, ttl: bodies.Ttl | None) -> Thread:
    if (thread := threads.lock(tx, thread_id)) is None:
        raise not_found("Thread")
    changes: dict[str, Any] = {"metadata": thread.metadata | metadata}
    if ttl:
        seconds = round(ttl.ttl * 60)
        changes |= {"ttl_seconds": seconds, "expires_at": threads.expiry(seconds)}
    return THREADS.update(tx, thread_id, **changes) or thread


def _copy(tx: Transaction, source_id: str, copy: Thread, serde: Any) -> None:
    THREADS.insert(tx, copy)
    if copy.graph_id:
        log_in(tx, serde).copy_thread(source_id, copy.thread_id)


def _keep_latest(tx: Transaction, thread_id: str, serde: Any) -> None:
    threads.lock_idle(tx, thread_id)
    log_in(tx, serde).prune([thread_id], strategy="keep_latest")
