"""From a request to a handler's typed argument, and from its result to a response."""

from __future__ import annotations

import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stepgraph.errors import StorageError
from stepgraph.server import records, wire
from stepgraph.server.auth import Caller
from stepgraph.server.bodies import RunConfig
from stepgraph.server.refusals import Refusal, invalid, logged
from stepgraph.server.service import Service

Identify = Callable[[Request], Awaitable[Caller]]
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

UUID_PARAMETERS = ("thread_id", "run_id", "cron_id")
_LIST_PARAMETERS = ("select", "stream_mode")
_NULL_IS_A_VALUE = ("end_time",)


class Call(NamedTuple):
    service: Service
    caller: Caller
    request: Request
    path: dict[str, str]

    async def scope(self, resource: str, action: str, /, **value: Any) -> records.Scope:
        """What the caller may reach. Handlers get ids as UUIDs, as the SDK's types promise."""
        ids = {name: uuid.UUID(value[name]) for name in UUID_PARAMETERS if value.get(name)}
        return await self.service.access.scope(self.caller, resource, action, value | ids)

    async def permit(self, resource: str, action: str, value: dict[str, Any]) -> records.Scope:
        """`scope`, for an action whose handler may edit `value`."""
        return await self.service.access.scope(self.caller, resource, action, value)

    def url(self, path: str) -> str:
        return f"{self.request.scope.get('root_path', '')}{path}"


class Operation(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    body: Any
    query: Any
    public: bool
    """Whether it is answered without signing in."""


class Router:
    """Collects a module's handlers. Their `body` and `query` annotations say what to parse."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def __call__(
        self, method: str, path: str, public: bool = False
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            hints = get_type_hints(handler, include_extras=True)
            body, query = hints.get("body"), hints.get("query")
            self.operations.append(Operation(method, path, handler, body, query, public))
            return handler

        return add


def json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(wire.encode(value), status, headers, "application/json")


def refused(refusal: Refusal) -> Response:
    return json_response({"detail": refusal.detail}, refusal.status, refusal.headers)


def no_content() -> Response:
    return Response(status_code=204)


def selected(shown: dict[str, Any], fields: list[str] | None) -> dict[str, Any]:
    return {name: shown[name] for name in fields if name in shown} if fields else shown


class Endpoint:
    """The ASGI app of one path."""

    def __init__(self, service: Service, identify: Identify, methods: dict[str, Operation]) -> None:
        self._service = service
        self._identify = identify
        self._methods = methods

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if (operation := self._methods.get(request.method)) is None:
            refusal = Refusal(405, "Method not allowed.", {"Allow": ", ".join(self._methods)})
            return await refused(refusal)(scope, receive, send)
        try:
            result = await self._answer(operation, request)
            response = result if isinstance(result, Response) else json_response(result)
        except Refusal as refusal:
            response = refused(refusal)
        except ClientDisconnect:
            return None
        except Exception as error:
            error_id = logged(f"{operation.method} {operation.path}", error)
            status = 503 if type(error) is StorageError else 500
            response = refused(Refusal(status, f"The request failed. Error id {error_id}."))
        counter = self._service.metrics.requests
        counter.labels(operation.method, operation.path, response.status_code).inc()
        return await response(scope, receive, send)

    async def _answer(self, operation: Operation, request: Request) -> Any:
        caller = Caller() if operation.public else await self._identify(request)
        arguments = {}
        if operation.query:
            arguments["query"] = _convert(_query_of(request), operation.query, strict=False)
        if operation.body:
            given = wire.decode(await _read(request, self._service.limits.body_bytes) or b"{}")
            arguments["body"] = _convert(_as_meant(given), operation.body, strict=True)
        call = Call(self._service, caller, request, _path_of(request))
        return await operation.handler(call, **arguments)


async def _read(request: Request, limit: int) -> bytes:
    too_large = Refusal(413, f"The body is larger than {limit} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise too_large
    return b"".join(chunks)


def _path_of(request: Request) -> dict[str, str]:
    found = dict(request.path_params)
    for name in UUID_PARAMETERS:
        if name in found:
            try:
                found[name] = str(uuid.UUID(found[name]))
            except ValueError:
                raise invalid(name, "must be a UUID") from None
    return found


def _query_of(request: Request) -> dict[str, Any]:
    query = request.query_params
    found: dict[str, Any] = {name: value for name, value in query.items() if value}
    for name in _LIST_PARAMETERS:
        if name in found:  # clients repeat the name, join with commas, or send JSON
            found[name] = re.findall(r"[\w.-]+", ",".join(query.getlist(name)))
    return found


def _as_meant(given: Any) -> Any:
    """Clients send null for what they leave out, and write a config as `invoke` takes it."""
    if isinstance(given, list):
        return [_as_meant(each) if isinstance(each, dict) else each for each in given]
    if not isinstance(given, dict):
        return given
    body = {k: v for k, v in given.items() if v is not None or k in _NULL_IS_A_VALUE}
    if isinstance(config := body.get("config"), dict):
        config = {k: v for k, v in config.items() if v is not None and k != "callbacks"}
        loose = {k: v for k, v in config.items() if k not in RunConfig.__struct_fields__}
        if loose and isinstance(named := config.get("configurable", {}), dict):
            config["configurable"] = loose | named
        body["config"] = config
    return body


def _convert(given: Any, shape: Any, *, strict: bool) -> Any:
    try:
        return msgspec.convert(given, shape, strict=strict)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).rpartition(" - at `$")
        if not problem:
            raise Refusal(422, f"{error}.") from None
        raise invalid(place.strip(".`"), f"is refused: {problem[:300]}") from None
