"""Assistants: a graph with saved, versioned settings."""

from __future__ import annotations

import uuid
from functools import partial
from typing import Any

import msgspec
from starlette.responses import Response

from stepgraph._db import Transaction
from stepgraph.server import admission, bodies, wire
from stepgraph.server.api.routing import Call, Router, json_response, no_content, selected
from stepgraph.server.graphs import Served
from stepgraph.server.records import ASSISTANTS, CRONS, THREADS, VERSIONS, Assistant, Page
from stepgraph.server.records.tables import Where
from stepgraph.server.refusals import Refusal, not_found
from stepgraph.server.saved_contexts import stored_context

route = Router()

Json = dict[str, Any]

_SETTINGS = ("graph_id", "name", "description", "config", "context", "metadata")
_SHOWN = (
    "assistant_id", "graph_id", "name", "description", "config", "metadata", "version",
    "created_at", "updated_at",
)  # fmt: skip


@route("POST", "/assistants")
async def create_assistant(call: Call, body: bodies.AssistantCreate) -> Any:
    """Save settings for a graph."""
    assistant_id, now = body.assistant_id or uuid.uuid4(), wire.now()
    value: Json = {"name": "Untitled", "config": {}, "context": {}, **_settings(call, body)}
    value |= {"assistant_id": assistant_id, "if_exists": body.if_exists}
    await call.permit("assistants", "create", value)
    taken = Refusal(409, "An assistant with this id already exists.")
    try:
        with call.service.saved_contexts.saving(str(assistant_id), value):
            assistant = Assistant(
                assistant_id=str(assistant_id),
                owner=call.caller.identity,
                created_at=now,
                updated_at=now,
                **{name: value[name] for name in _SETTINGS if name in value},
            )
            if await call.service.records.write(_create, assistant):
                return _shown(call, assistant)
            raise taken
    except Refusal as refusal:
        if refusal is not taken or body.if_exists == "raise":
            raise
    try:
        return _shown(
            call, await admission.find_assistant(call.service, call.caller, str(assistant_id))
        )
    except Refusal:
        raise taken from None


@route("POST", "/assistants/search")
async def search_assistants(call: Call, body: bodies.AssistantSearch) -> Response:
    """Assistants by graph, name or metadata."""
    page = Page(body.sort_by, body.sort_order == "desc", body.limit + 1, body.offset)
    found = await call.service.records.read(ASSISTANTS.search, await _where(call, body), page)
    more = {"X-Pagination-Next": str(body.offset + body.limit)} if found[body.limit :] else {}
    shown = [selected(_shown(call, each), body.select) for each in found[: body.limit]]
    return json_response(shown, headers=more)


@route("POST", "/assistants/count")
async def count_assistants(call: Call, body: bodies.AssistantSearch) -> int:
    """How many assistants a search would find."""
    return await call.service.records.read(ASSISTANTS.count, await _where(call, body))


@route("GET", "/assistants/{assistant_id}")
async def get_assistant(call: Call) -> Any:
    """One assistant."""
    return _shown(call, await _find(call))


@route("PATCH", "/assistants/{assistant_id}")
async def update_assistant(call: Call, body: bodies.AssistantUpdate) -> Any:
    """Make a new version, and use it from now on."""
    value = _settings(call, body)
    assistant = await _find_to_change(call, "update", value)
    changes = {name: value[name] for name in _SETTINGS if name in value}
    with call.service.saved_contexts.saving(assistant.assistant_id, changes):
        revised = await call.service.records.write(_revise, assistant.assistant_id, changes)
    return _shown(call, revised)


@route("DELETE", "/assistants/{assistant_id}")
async def delete_assistant(call: Call, query: bodies.AssistantDelete) -> Response:
    """Delete an assistant, with its versions and crons."""
    assistant, records = await _find_to_change(call, "delete", {}), call.service.records
    if query.delete_threads:
        where = records.where().with_metadata({"assistant_id": assistant.assistant_id})
        reached = []
        for thread in await records.read(partial(THREADS.select, **where.params), str(where)):
            if (await call.scope("threads", "delete", thread_id=thread.thread_id)).admits(thread):
                reached.append(thread.thread_id)
        await call.service.delete_threads(reached)
    call.service.saved_contexts.forget(await records.write(_delete, assistant.assistant_id))
    return no_content()


@route("POST", "/assistants/{assistant_id}/versions")
async def list_versions(call: Call, body: bodies.VersionSearch) -> Any:
    """An assistant's versions, newest first."""
    assistant, records = await _find(call), call.service.records
    where = records.where(assistant_id=assistant.assistant_id).with_metadata(body.metadata)
    table = ASSISTANTS if assistant.built_in else VERSIONS
    found = await records.read(table.search, where, Page("version", True, body.limit, body.offset))
    return [_shown(call, version) for version in found]


@route("POST", "/assistants/{assistant_id}/latest")
async def choose_version(call: Call, body: bodies.VersionChoice) -> Any:
    """Use this version from now on."""
    assistant = await _find_to_change(call, "update", {"version": body.version, "metadata": {}})
    chosen = await call.service.records.write(_choose, assistant.assistant_id, body.version)
    return _shown(call, chosen)


@route("GET", "/assistants/{assistant_id}/graph")
async def get_graph(call: Call, query: bodies.GraphQuery) -> Any:
    """The graph's nodes and edges."""
    served = await _served(call)
    return served.boundary(call.caller).view.drawing(served.graph.get_graph(xray=query.xray))


@route("GET", "/assistants/{assistant_id}/schemas")
async def get_schemas(call: Call) -> Any:
    """The JSON Schemas of what the graph takes and gives."""
    served = await _served(call)
    return {"graph_id": served.name} | served.boundary(call.caller).view.schemas(served.graph)


@route("GET", "/assistants/{assistant_id}/subgraphs")
@route("GET", "/assistants/{assistant_id}/subgraphs/{namespace}")
async def get_subgraphs(call: Call, query: bodies.SubgraphQuery) -> Any:
    """The schemas of the graph's subgraphs."""
    served = await _served(call)
    view, namespace = served.boundary(call.caller).view, call.path.get("namespace")
    return {
        name: {"graph_id": served.name} | view.inside(name.split("|")).schemas(graph)
        for name, graph in served.graph.get_subgraphs(namespace=namespace, recurse=query.recurse)
    }


def _shown(call: Call, assistant: Assistant) -> Json:
    context = stored_context(assistant) if call.caller.operator else {}
    return {name: getattr(assistant, name) for name in _SHOWN} | {"context": context}


def _settings(call: Call, body: bodies.AssistantUpdate) -> Json:
    if body.graph_id is not None:
        admission.graph_named(call.service, body.graph_id)
    if body.context:
        admission.check_context_is_welcome(call.service, call.caller)
    if body.config:
        admission.check_config(call.service, body.config)
        body.config.configurable = admission.free_configurable(body.config.configurable)
    given = {name: getattr(body, name) for name in _SETTINGS}
    return {name: msgspec.to_builtins(value) for name, value in given.items() if value is not None}


async def _find(call: Call) -> Assistant:
    found = await admission.find_assistant(call.service, call.caller, call.path["assistant_id"])
    if not found.built_in:
        return found
    # Anyone may run a default assistant, and a handler can still forbid looking at one.
    await call.scope("assistants", "read", assistant_id=uuid.UUID(found.assistant_id), metadata={})
    return await call.service.records.read(ASSISTANTS.get, found.assistant_id) or found


async def _served(call: Call) -> Served:
    return admission.graph_named(call.service, (await _find(call)).graph_id)


async def _find_to_change(call: Call, action: str, value: Json) -> Assistant:
    assistant = await admission.find_assistant(call.service, call.caller, call.path["assistant_id"])
    if assistant.built_in:
        raise Refusal(409, "A graph's default assistant cannot be changed. Create your own.")
    value["assistant_id"] = uuid.UUID(assistant.assistant_id)
    if not (await call.permit("assistants", action, value)).admits(assistant):
        raise not_found("Assistant")
    return assistant


async def _where(call: Call, body: bodies.AssistantSearch) -> Where:
    value: Json = {"graph_id": body.graph_id, "metadata": dict(body.metadata or {})}
    scope = await call.permit(
        "assistants", "search", value | {"limit": body.limit, "offset": body.offset}
    )
    where = call.service.records.where(graph_id=body.graph_id).within(scope, or_else="built_in = 1")
    if body.name:
        name = where.param(body.name)
        where.add(f"replace(lower(name), lower({name}), '') <> lower(name)")
    return where.with_metadata(body.metadata)


def _create(tx: Transaction, assistant: Assistant) -> bool:
    return ASSISTANTS.insert(tx, assistant) and VERSIONS.insert(tx, assistant)


def _revise(tx: Transaction, assistant_id: str, changes: Json) -> Assistant:
    if (current := ASSISTANTS.update(tx, assistant_id, updated_at=wire.now())) is None:
        raise not_found("Assistant")
    [(latest,)] = tx.query(
        f"SELECT max(version) FROM {VERSIONS.name} WHERE assistant_id = :id", id=assistant_id
    )
    changes = changes | {"metadata": current.metadata | changes["metadata"], "version": latest + 1}
    VERSIONS.insert(tx, msgspec.structs.replace(current, created_at=current.updated_at, **changes))
    return ASSISTANTS.update(tx, assistant_id, **changes) or current


def _choose(tx: Transaction, assistant_id: str, version: int) -> Assistant:
    found = VERSIONS.select(tx, "assistant_id = :id AND version = :v", id=assistant_id, v=version)
    if not found:
        raise not_found("Version")
    changes = {name: getattr(found[0], name) for name in (*_SETTINGS, "version")}
    return ASSISTANTS.update(tx, assistant_id, updated_at=wire.now(), **changes) or found[0]


def _delete(tx: Transaction, assistant_id: str) -> list[Assistant]:
    versions = VERSIONS.select(tx, "assistant_id = :id", id=assistant_id)
    for table in (ASSISTANTS, VERSIONS, CRONS):
        table.delete(tx, "assistant_id", assistant_id)
    return versions
