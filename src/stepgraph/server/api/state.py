"""A thread's state and history."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

import msgspec

from stepgraph._db import Transaction
from stepgraph.constants import START
from stepgraph.errors import InvalidUpdateError, StorageError, ThreadConflictError
from stepgraph.server import bodies
from stepgraph.server.admission import address_in
from stepgraph.server.api.lookup import find_thread, graph_of
from stepgraph.server.api.routing import Call, Router, selected
from stepgraph.server.boundary.reading import address
from stepgraph.server.boundary.writing import Gate
from stepgraph.server.graphs import Served
from stepgraph.server.records import THREADS, Thread, threads
from stepgraph.server.refusals import Refusal, invalid, logged, not_found
from stepgraph.types import StateUpdate

route = Router()

Json = dict[str, Any]

_EMPTY: Json = {
    "values": {}, "next": [], "tasks": [], "interrupts": [], "metadata": None, "created_at": None,
    "checkpoint": None, "parent_checkpoint": None,
}  # fmt: skip


@route("GET", "/threads/{thread_id}/state")
@route("GET", "/threads/{thread_id}/state/{checkpoint_id}")
async def get_state(call: Call, query: bodies.StateQuery) -> Any:
    """A thread's state, now or at a checkpoint."""
    return await _state(call, address_in(None, call.path.get("checkpoint_id")), query)


@route("POST", "/threads/{thread_id}/state/checkpoint")
async def get_state_at(call: Call, body: bodies.StateAt) -> Any:
    """A thread's state at a checkpoint, which may be a subgraph's."""
    return await _state(call, address_in(body.checkpoint), body)


@route("POST", "/threads/{thread_id}/state")
async def update_state(call: Call, body: bodies.StateUpdate) -> Any:
    """Write input keys to a thread's state. At an earlier checkpoint, that makes a fork."""
    thread = await find_thread(call, "update", metadata={})
    edit = bodies.Edit(body.values, None, body.as_node)
    at = address_in(body.checkpoint, body.checkpoint_id)
    made = address(await apply_edits(call, thread, [[edit]], at)) or {}
    return {"checkpoint": made, "configurable": made, "checkpoint_id": made.get("checkpoint_id")}


@route("GET", "/threads/{thread_id}/history")
async def get_history(call: Call, query: bodies.HistoryQuery) -> Any:
    """A thread's past states, newest first."""
    return await search_history(call, bodies.History(query.limit, query.before))


@route("POST", "/threads/{thread_id}/history")
async def search_history(call: Call, body: bodies.History) -> Any:
    """A thread's past states, newest first."""
    thread, at = await find_thread(call), address_in(body.checkpoint)
    if (served := graph_of(call, thread)) is None:
        return []
    view = _view_at(call, served, at)
    before = None
    if before_id := _checkpoint_id(body.before):
        await call.service.state(served, thread.thread_id, at | {"checkpoint_id": before_id})
        before = {"configurable": {"thread_id": thread.thread_id, "checkpoint_id": before_id}}
    elif at:
        await call.service.state(served, thread.thread_id, at)
    if view.metadata(body.metadata) != body.metadata:
        raise invalid("metadata", "names a key that cannot be read")
    config = {"configurable": {"thread_id": thread.thread_id, **at}}
    states = call.service.reader(served).aget_state_history(
        config, filter=body.metadata, before=before, limit=body.limit
    )
    return [_selected(view.state(state), body.select) async for state in states]


async def apply_edits(call: Call, thread: Thread, steps: list[list[bodies.Edit]], at: Json) -> Any:
    """Store each list of edits as one step, and return the config of the last."""
    service, named = call.service, thread.metadata.get("graph_id")
    served = graph_of(call, thread) or (
        service.graphs.get(named) if isinstance(named, str) else None
    )
    if served is None:
        raise Refusal(
            409, "The thread has no graph yet. Run it, or give it a graph_id in metadata."
        )
    gate = served.boundary(call.caller).gate.at(at)
    if at and (await service.state(served, thread.thread_id, at)).created_at is None:
        raise not_found("Checkpoint")
    updates = [[_update(gate, edit) for edit in edits] for edits in steps]
    return await store_updates(call, thread, served, updates, at)


async def store_updates(
    call: Call, thread: Thread, served: Served, updates: list[list[StateUpdate]], at: Json
) -> Any:
    """The updates have passed the caller's gate."""
    service = call.service
    if served.factory:
        # An edit follows the sample graph's edges, and would drop a node that only a run's has.
        waiting = (await service.state(served, thread.thread_id, at)).next
        known = served.graph.subgraph_at(at.get("checkpoint_ns", "")).plan.nodes
        if lacking := [name for name in waiting if name not in (*known, START)]:
            raise Refusal(409, f"Only a run can go on from '{lacking[0]}'. Send it command.update.")
    guard = partial(_bind, thread_id=thread.thread_id, graph_id=served.name)
    graph = served.on(service.records.saver(guard, served.serde))
    config = {
        "configurable": {"thread_id": thread.thread_id, **at},
        "metadata": {"graph_id": served.name},
    }
    try:
        made = await graph.abulk_update_state(config, updates)
    except Refusal:
        raise
    except ThreadConflictError:
        raise Refusal(409, "The thread was changed meanwhile. Read it and try again.") from None
    except Exception as error:
        if isinstance(error, StorageError) and not isinstance(error, InvalidUpdateError):
            raise
        # A reducer, validator or router refused, in words that may quote private state.
        raise invalid("values", f"cannot be applied. Error id {logged('An edit', error)}") from None
    state = await call.service.state(served, thread.thread_id, {})
    await service.records.write(_settle, thread.thread_id, "interrupted" if state.next else "idle")
    return made


def _update(gate: Gate, edit: bodies.Edit) -> StateUpdate:
    if edit.command:
        values = gate.command(msgspec.to_builtins(edit.command))
    else:
        values = gate.update("values", edit.values)
    return StateUpdate(values, gate.as_node(edit.as_node))


def _bind(tx: Transaction, thread_id: str, graph_id: str) -> None:
    threads.check_graph(threads.lock_idle(tx, thread_id), [graph_id])
    THREADS.update(tx, thread_id, graph_id=graph_id)


def _settle(tx: Transaction, thread_id: str, status: str) -> None:
    if thread := threads.lock(tx, thread_id):
        threads.settle(tx, thread, status)


async def _state(call: Call, at: Json, query: bodies.StateQuery) -> Json:
    thread = await find_thread(call)
    if (served := graph_of(call, thread)) is None:
        if at:
            raise not_found("Checkpoint")
        return _selected(_EMPTY, query.select)
    state = await call.service.state(served, thread.thread_id, at, query.subgraphs)
    return _selected(_view_at(call, served, at).state(state), query.select)


def _view_at(call: Call, served: Served, at: Json) -> Any:
    return served.boundary(call.caller).view.inside(at.get("checkpoint_ns", "").split("|"))


def _checkpoint_id(given: Any) -> str | None:
    """Clients name a checkpoint by its id, its address, or a config that holds its address."""
    if isinstance(given, dict):
        given = given.get("configurable", given)
        given = given.get("checkpoint_id") if isinstance(given, dict) else given
    if given is not None and not isinstance(given, str):
        raise invalid("before", "must be a checkpoint or its id")
    return given


def _selected(state: Json, fields: list[str] | None) -> Json:
    shown = selected(state, fields)
    keys: Collection[str] = [f[7:] for f in fields or () if f.startswith("values.")]
    if keys and "values" not in shown and isinstance(state["values"], dict):
        shown["values"] = selected(state["values"], list(keys))
    return shown
