"""Who may use the inspector, and in whose name its runs are made."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Router
from starlette.types import Message, Receive, Scope, Send

from stepgraph.server import wire
from stepgraph.server.api.routing import Identify, json_response, refused
from stepgraph.server.auth import Caller, User
from stepgraph.server.inspector.files import HEADERS
from stepgraph.server.records import THREADS
from stepgraph.server.refusals import Refusal
from stepgraph.server.service import Service

# A header, unlike a cookie, goes to no other port of this host, and no other page can cause it.
TOKEN, USER = "x-inspector-token", "x-inspector-user"

_SHUT = Refusal(401, "Open the inspector by the link that the server printed.")


class Door:
    """Routes a request only if it has the token."""

    def __init__(self, token: str, routes: Sequence[BaseRoute]) -> None:
        self._token = token
        self._ticket: str | None = None
        no_route = refused(Refusal(404, "There is no such route."))
        self._app = Router(routes, redirect_slashes=False, default=no_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unstorable(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(raw=list(message["headers"]))
                headers.update(HEADERS | {"Cache-Control": "no-store"})
                message = {**message, "headers": headers.raw}
            await send(message)

        app = self._app if _presents(Headers(scope=scope), self._token) else refused(_SHUT)
        await app(scope, receive, send_unstorable)

    def issue_ticket(self) -> str:
        """Good for the token, once. It goes on a browser's command line, which others can read."""
        self._ticket = secrets.token_urlsafe()
        return self._ticket

    async def redeem_ticket(self, request: Request) -> Response:
        if not _presents(request.headers, self._ticket):
            return refused(_SHUT)
        self._ticket = None
        return json_response(self._token, headers={"Cache-Control": "no-store"})


def _presents(headers: Headers, secret: str | None) -> bool:
    given = unquote_to_bytes(headers.get(TOKEN, ""))
    return secrets.compare_digest(given, secret.encode()) if secret else False


def operator_of(service: Service) -> Identify:
    async def identify(request: Request) -> Caller:
        """On a user's thread the operator acts as that user, so that its context stays theirs."""
        if USER not in request.headers or not service.access.enforced:
            return Caller(operator=True)
        fields = wire.decode(unquote_to_bytes(request.headers[USER]))
        if not isinstance(fields, dict):
            raise Refusal(422, "The user's fields must be an object.")
        if thread_id := request.path_params.get("thread_id"):
            thread = await service.records.read(THREADS.get, thread_id)
            if thread and thread.owner:
                fields["identity"] = thread.owner
        if not (fields.get("identity") and isinstance(fields["identity"], str)):
            raise Refusal(422, "Say which user to run as: this server has sign-in.")
        return Caller(User(fields), operator=True)

    return identify
