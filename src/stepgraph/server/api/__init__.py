"""The routes that `langgraph-sdk` calls.

`routes(service)` serves clients. The same routes, given an `identify` that returns
`Caller(operator=True)`, serve the operator: every record, private keys, errors and all.
"""

from __future__ import annotations

from starlette.routing import Route

from stepgraph.server.api import assistants, crons, runs, state, store, system, threads
from stepgraph.server.api.routing import Endpoint, Identify, Operation
from stepgraph.server.service import Service

OPERATIONS: list[Operation] = [
    operation
    for module in (runs, crons, threads, state, assistants, store, system)
    for operation in module.route.operations
]


def routes(
    service: Service, identify: Identify | None = None, operations: list[Operation] = OPERATIONS
) -> list[Route]:
    by_path: dict[str, dict[str, Operation]] = {}
    # A fixed path such as /threads/search must come before one with an id in its place.
    for operation in sorted(operations, key=lambda each: each.path.count("{")):
        by_path.setdefault(operation.path, {})[operation.method] = operation
    identify = identify or service.access.identify
    return [Route(path, Endpoint(service, identify, methods)) for path, methods in by_path.items()]
