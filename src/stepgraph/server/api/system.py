"""About the server itself."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from stepgraph.server.api.routing import Call, Router
from stepgraph.server.records import runs
from stepgraph.server.refusals import Refusal

route = Router()

VERSION = version("stepgraph")


@route("GET", "/ok", public=True)
async def check_health(call: Call) -> Any:
    """Whether the server takes runs."""
    if call.service.draining:
        raise Refusal(503, "The server is shutting down.")
    return {"ok": True}


@route("GET", "/info", public=True)
async def get_info(call: Call) -> Any:
    """The server's version and features."""
    return {"version": VERSION, "flags": {"assistants": True, "crons": True, "strict_resume": True}}


@route("GET", "/metrics", public=True)
async def get_metrics(call: Call) -> Response:
    """Metrics, in Prometheus's text format."""
    metrics = call.service.metrics
    metrics.pending.set(await call.service.records.read(runs.count_pending))
    return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


@route("GET", "/openapi.json")
async def get_openapi(call: Call) -> Any:
    """This document."""
    from stepgraph.server.api import OPERATIONS
    from stepgraph.server.api.openapi import document

    return document(call.service, OPERATIONS, VERSION)
