"""The ASGI app: the routes, behind checks on where a request comes from."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Sequence

import msgspec
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import BaseRoute, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from stepgraph.server.api import routes
from stepgraph.server.api.routing import refused
from stepgraph.server.config import Cors, Http
from stepgraph.server.refusals import Refusal
from stepgraph.server.service import Service

_SDK_READS = ["Content-Location", "Location", "X-Pagination-Next"]


def build_app(service: Service, *, loopback: bool, extra: Sequence[BaseRoute] = ()) -> ASGIApp:
    """`extra` routes pass the Host and Origin checks, and must check their own credentials."""
    http = service.config.http
    no_route = refused(Refusal(404, "There is no such route."))
    app: ASGIApp = Router([*routes(service), *extra], redirect_slashes=False, default=no_route)
    if http.cors:
        options = msgspec.structs.asdict(http.cors)
        options["expose_headers"] = [*http.cors.expose_headers, *_SDK_READS]
        app = CORSMiddleware(app, **options)
    return _KnownSources(app, http, loopback)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class _KnownSources:
    """Keeps web pages out. One can send a request to loopback, or point its own name there."""

    def __init__(self, app: ASGIApp, http: Http, loopback: bool) -> None:
        self._app = app
        self._hosts = {host.lower() for host in http.allowed_hosts}
        self._any_host = "*" in self._hosts or not (loopback or self._hosts)
        self._cors = http.cors or Cors()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope))
        await (refused(refusal) if refusal else self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Refusal | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = re.sub(r":\d+$", "", host)
        if not (self._any_host or name in self._hosts or is_loopback(name)):
            return Refusal(403, "This Host is not allowed. Add it to http.allowed_hosts.")
        if origin is not None and origin.partition("://")[2] != host and not self._listed(origin):
            return Refusal(403, "This Origin is not allowed. Add it to http.cors.allow_origins.")
        return None

    def _listed(self, origin: str) -> bool:
        listed, pattern = self._cors.allow_origins, self._cors.allow_origin_regex
        return "*" in listed or origin in listed or bool(pattern and re.fullmatch(pattern, origin))
