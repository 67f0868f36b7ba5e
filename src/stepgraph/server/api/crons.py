"""Crons: runs on a schedule."""

from __future__ import annotations

import uuid
from typing import Any

import msgspec
from starlette.responses import Response

from stepgraph.server import admission, bodies, schedule, wire
from stepgraph.server.api.lookup import thread_within
from stepgraph.server.api.routing import Call, Router, no_content, selected
from stepgraph.server.records import CRONS, Cron, Page
from stepgraph.server.records.tables import Where
from stepgraph.server.refusals import Refusal, invalid, not_found
from stepgraph.server.saved_contexts import TO_STORE, stored_context

route = Router()

Json = dict[str, Any]

_SHOWN = (
    "cron_id", "assistant_id", "thread_id", "schedule", "timezone", "end_time", "metadata",
    "on_run_completed", "next_run_date", "created_at", "updated_at",
)  # fmt: skip


@route("POST", "/runs/crons")
@route("POST", "/threads/{thread_id}/runs/crons")
async def create_cron(call: Call, body: bodies.CronCreate) -> Any:
    """Run an assistant on a schedule, on one thread or on a new one each time."""
    cron_id, thread_id, now = uuid.uuid4(), call.path.get("thread_id"), wire.now()
    assistant = await admission.find_assistant(call.service, call.caller, body.assistant_id)
    value: Json = {
        "cron_id": cron_id,
        "thread_id": thread_id and uuid.UUID(thread_id),
        "user_id": call.caller.identity,
        "schedule": body.schedule,
        "payload": _payload(body) | {"assistant_id": assistant.assistant_id},
        "metadata": dict(body.metadata),
    }
    await call.permit("crons", "create", value)
    cron = Cron(
        cron_id=str(cron_id),
        assistant_id=assistant.assistant_id,
        thread_id=thread_id,
        schedule=body.schedule,
        timezone=None,
        end_time=None,
        enabled=1,
        on_run_completed=None if thread_id else "delete",
        payload=value["payload"],
        metadata=value["payload"].get("metadata", {}) | value["metadata"],
        owner=call.caller.identity,
        caller=call.caller.user.stored() if call.caller.user else None,
        next_run_date=None,
        created_at=now,
        updated_at=now,
    )
    await _prepare(call, cron, body)
    await call.service.records.write(CRONS.insert, cron)
    return _shown(cron)


@route("POST", "/runs/crons/search")
async def search_crons(call: Call, body: bodies.CronSearch) -> Any:
    """Crons by assistant, thread or metadata."""
    page = Page(body.sort_by, body.sort_order == "desc", body.limit, body.offset)
    found = await call.service.records.read(CRONS.search, await _where(call, body), page)
    return [selected(_shown(cron), body.select) for cron in found]


@route("POST", "/runs/crons/count")
async def count_crons(call: Call, body: bodies.CronSearch) -> int:
    """How many crons a search would find."""
    return await call.service.records.read(CRONS.count, await _where(call, body))


@route("GET", "/runs/crons/{cron_id}")
async def get_cron(call: Call) -> Any:
    """One cron."""
    return _shown(await _find(call, "read", {}))


@route("PATCH", "/runs/crons/{cron_id}")
async def update_cron(call: Call, body: bodies.CronUpdate) -> Any:
    """Change a cron. From then on it runs as the user who changed it."""
    value: Json = {"payload": _payload(body), "schedule": body.schedule, "metadata": body.metadata}
    cron = await _find(call, "update", value)
    cron.payload, cron.metadata = cron.payload | value["payload"], cron.metadata | value["metadata"]
    cron.updated_at = wire.now()
    if call.caller.user:
        cron.caller = call.caller.user.stored()
    await _prepare(call, cron, body)
    changes = msgspec.structs.asdict(cron)
    if not await call.service.records.write(lambda tx: CRONS.update(tx, cron.cron_id, **changes)):
        raise not_found("Cron")
    return _shown(cron)


@route("DELETE", "/runs/crons/{cron_id}")
async def delete_cron(call: Call) -> Response:
    """Delete a cron. Runs that it has started go on."""
    cron = await _find(call, "delete", {})
    await call.service.records.write(CRONS.delete, "cron_id", cron.cron_id)
    return no_content()


def _shown(cron: Cron) -> Json:
    payload = {name: value for name, value in cron.payload.items() if name != "config"}
    computed = {"payload": payload, "enabled": bool(cron.enabled), "user_id": cron.owner}
    return {name: getattr(cron, name) for name in _SHOWN} | computed


def _payload(body: bodies.CronUpdate) -> Json:
    if body.context:
        raise _context_would_not_last()
    body.config.configurable = admission.free_configurable(body.config.configurable)
    given = msgspec.to_builtins(body)
    kept = given.keys() & bodies.RunSettings.__struct_fields__
    return {name: given[name] for name in sorted(kept) if given[name] != {} or name == "input"}


def _context_would_not_last() -> Refusal:
    fix = f"Save it in an assistant, and {TO_STORE}"
    return invalid("context", f"is not stored, so a cron cannot have one. {fix}")


async def _prepare(call: Call, cron: Cron, body: bodies.CronUpdate) -> None:
    """Take the timing from `body`, and refuse now a run that would be refused when it is due."""
    cron.schedule = cron.schedule if body.schedule is None else body.schedule
    cron.timezone = body.timezone or cron.timezone
    cron.on_run_completed = body.on_run_completed or cron.on_run_completed
    cron.enabled = cron.enabled if body.enabled is None else int(body.enabled)
    if body.end_time is not msgspec.UNSET:
        try:
            cron.end_time = wire.timestamp(body.end_time) if body.end_time else None
        except OverflowError:
            raise invalid("end_time", "is out of range") from None
    cron.next_run_date = schedule.next_time(cron)
    run = msgspec.convert(cron.payload, bodies.RunCreate)
    client = call.caller._replace(operator=False)  # as it will be when it fires
    application, _ = await admission.apply(call.service, client, cron.thread_id, run)
    assistant = await admission.find_assistant(call.service, client, cron.assistant_id)
    if assistant.context != stored_context(assistant):
        raise _context_would_not_last()
    if cron.thread_id:
        await thread_within(call, application.scope, cron.thread_id)


async def _find(call: Call, action: str, value: Json) -> Cron:
    value["cron_id"] = uuid.UUID(call.path["cron_id"])
    scope = await call.permit("crons", action, value)
    cron = await call.service.records.read(CRONS.get, call.path["cron_id"])
    if cron is None or not scope.admits(cron):
        raise not_found("Cron")
    return cron


async def _where(call: Call, body: bodies.CronSearch) -> Where:
    scope = await call.permit("crons", "search", msgspec.structs.asdict(body) | {"metadata": {}})
    served = call.service.graphs.get(body.assistant_id or "")
    where = call.service.records.where(
        assistant_id=served.assistant.assistant_id if served else body.assistant_id,
        thread_id=body.thread_id and str(body.thread_id),
        enabled=None if body.enabled is None else int(body.enabled),
    )
    return where.within(scope).with_metadata(body.metadata)
