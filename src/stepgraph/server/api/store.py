"""Long-term memory. With auth on, and no handler that decides, each user has a store apart."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from stepgraph.server import bodies, user_namespace
from stepgraph.server.api.routing import Call, Router, no_content
from stepgraph.server.records import EVERYTHING
from stepgraph.server.refusals import Refusal, invalid
from stepgraph.store.base import NOT_PROVIDED, Item

route = Router()

Namespace = tuple[str, ...]


@route("PUT", "/store/items")
async def put_item(call: Call, body: bodies.ItemPut) -> Response:
    """Store an item."""
    if not body.namespace:
        raise invalid("namespace", "cannot be empty")
    index = None if body.index is True else body.index
    root, value = await _permit(
        call, "put", body.namespace, key=body.key, value=body.value, index=index
    )
    with _bad_arguments():
        await call.service.store.aput(
            root + value["namespace"],
            value["key"],
            value["value"],
            value["index"],
            ttl=body.ttl or NOT_PROVIDED,
        )
    return no_content()


@route("GET", "/store/items")
async def get_item(call: Call, query: bodies.ItemQuery) -> Any:
    """One item, or null. The namespace's labels are joined with periods."""
    root, value = await _permit(call, "get", query.namespace.split("."), key=query.key)
    with _bad_arguments():
        item = await call.service.store.aget(
            root + value["namespace"], value["key"], refresh_ttl=query.refresh_ttl
        )
    return _shown(item, root) if item else None


@route("DELETE", "/store/items")
async def delete_item(call: Call, body: bodies.ItemAddress) -> Response:
    """Delete an item."""
    root, value = await _permit(call, "delete", body.namespace, key=body.key)
    with _bad_arguments():
        await call.service.store.adelete(root + value["namespace"], value["key"])
    return no_content()


@route("POST", "/store/items/search")
async def search_items(call: Call, body: bodies.ItemSearch) -> Any:
    """Items in and below a namespace, by filter or by meaning."""
    terms = {name: getattr(body, name) for name in ("filter", "query", "limit", "offset")}
    root, value = await _permit(call, "search", body.namespace_prefix, **terms)
    with _bad_arguments():
        items = await call.service.store.asearch(
            root + value["namespace"],
            refresh_ttl=body.refresh_ttl,
            **{name: value[name] for name in terms},
        )
    return {"items": [_shown(item, root) | {"score": item.score} for item in items]}


@route("POST", "/store/namespaces")
async def list_namespaces(call: Call, body: bodies.NamespaceSearch) -> Any:
    """The namespaces that hold items."""
    terms = {name: getattr(body, name) for name in ("suffix", "max_depth", "limit", "offset")}
    root, value = await _permit(call, "list_namespaces", body.prefix or [], **terms)
    terms = {name: value[name] for name in terms}
    terms["max_depth"] = terms["max_depth"] and terms["max_depth"] + len(root)
    with _bad_arguments():
        found = await call.service.store.alist_namespaces(prefix=root + value["namespace"], **terms)
    return {"namespaces": [namespace[len(root) :] for namespace in found]}


async def _permit(
    call: Call, action: str, labels: list[str], /, **value: Any
) -> tuple[Namespace, dict[str, Any]]:
    """The namespace below which the caller is kept, and the request as its handler left it."""
    value["namespace"] = asked = tuple(labels)
    scope = await call.permit("store", action, value)
    value["namespace"] = tuple(value["namespace"] or ())
    # Items have no metadata, so a handler that only returns a filter has not confined anything.
    if scope == EVERYTHING or value["namespace"] != asked or call.caller.identity is None:
        return (), value
    return user_namespace(call.caller.identity), value


@contextmanager
def _bad_arguments() -> Iterator[None]:
    """The store's own complaints are about the request. An embedding model's may hold anything."""
    try:
        yield
    except (ValueError, TypeError) as error:
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        if trace and trace.tb_frame.f_globals["__name__"].startswith("stepgraph."):
            raise Refusal(422, str(error)) from None
        raise


def _shown(item: Item, root: Namespace) -> dict[str, Any]:
    fields = {name: getattr(item, name) for name in ("key", "value", "created_at", "updated_at")}
    return {"namespace": item.namespace[len(root) :], **fields}
