"""The OpenAPI document, made from the routes and from each graph's own schemas."""

from __future__ import annotations

import re
from typing import Any

import msgspec

from stepgraph.server.api.routing import UUID_PARAMETERS, Operation
from stepgraph.server.graphs import Served
from stepgraph.server.service import Service

Json = dict[str, Any]

_REF = "#/components/schemas/"
_RUN_BODIES = ("RunCreate", "BatchedRun", "CronCreate")
_STREAMS = ("stream_run", "join_run_stream", "join_thread_stream")
_RESULTS = ("wait_for_run", "join_run")
_ERROR = {"type": "object", "properties": {"detail": {}}, "required": ["detail"]}
_FAILURE = {"type": "object", "properties": {"__error__": {}}, "required": ["__error__"]}
_PAUSE = {"type": "object", "properties": {"__interrupt__": {}}, "required": ["__interrupt__"]}


def document(service: Service, operations: list[Operation], version: str) -> Json:
    shapes = list(dict.fromkeys(s for each in operations for s in (each.body, each.query) if s))
    refs, schemas = msgspec.json.schema_components(shapes, ref_template=_REF + "{name}")
    described = dict(zip(shapes, refs, strict=True))
    graphs = list(service.graphs.values())
    for served in graphs:
        schemas |= _graph_schemas(served)
    for name in _RUN_BODIES:
        schemas[name] = _for_each_graph(name, schemas[name], graphs)
    outputs = [{"$ref": f"{_REF}{_label(served)}.output"} for served in graphs]
    schemas["RunResult"] = {"anyOf": [*outputs, _PAUSE, _FAILURE, {"type": "null"}]}
    schemas["Error"] = _ERROR
    paths: dict[str, Json] = {}
    for operation in operations:
        entry = _operation(operation, described, schemas, list(service.graphs))
        paths.setdefault(operation.path, {})[operation.method.lower()] = entry
    auth = service.config.auth.openapi if service.config.auth else {}
    return {
        "openapi": "3.1.0",
        "info": {"title": "stepgraph", "version": version},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": auth.get("securitySchemes", {})},
        "security": auth.get("security", []),
    }


def _label(served: Served) -> str:
    return re.sub(r"[^\w.-]", "_", served.name, flags=re.ASCII)


def _graph_schemas(served: Served) -> Json:
    found, shown = {}, served.client.view.schemas(served.graph)
    for side in ("input", "output"):
        name = f"{_label(served)}.{side}"
        text = msgspec.json.encode(shown[f"{side}_schema"]).decode()
        found[name] = schema = msgspec.json.decode(text.replace('"#/$defs/', f'"{_REF}{name}.'))
        found |= {f"{name}.{inner}": value for inner, value in schema.pop("$defs", {}).items()}
    return found


def _for_each_graph(name: str, general: Json, graphs: list[Served]) -> Json:
    variants = []
    for served in graphs:
        own = {
            "assistant_id": {"enum": [served.name, served.assistant.assistant_id]},
            "input": {"$ref": f"{_REF}{_label(served)}.input"},
        }
        properties = general["properties"] | own
        variants.append(general | {"title": f"{name} for {served.name}", "properties": properties})
    return {"anyOf": [*variants, general]}


def _operation(operation: Operation, described: Json, schemas: Json, graphs: list[str]) -> Json:
    name = operation.handler.__name__
    path_names = re.findall(r"{(\w+)}", operation.path)
    parameters = [_path_parameter(each, graphs) for each in path_names]
    if operation.query:
        query = schemas[operation.query.__name__]
        parameters += [
            {"name": field, "in": "query", "required": field in query["required"], "schema": schema}
            for field, schema in query["properties"].items()
        ]
    entry = {
        "operationId": "_".join([name, *(each.removesuffix("_id") for each in path_names)]),
        "summary": operation.handler.__doc__,
        "tags": [operation.handler.__module__.rpartition(".")[2]],
        "parameters": parameters,
        "responses": {
            "2XX": {"description": "Done.", "content": _content(name)},
            "default": {"description": "Refused.", "content": _json({"$ref": f"{_REF}Error"})},
        },
    }
    if operation.body:
        entry["requestBody"] = {"content": _json(described[operation.body])}
    return entry | ({"security": []} if operation.public else {})


def _path_parameter(name: str, graphs: list[str]) -> Json:
    schema: Json = {"type": "string"}
    if name in UUID_PARAMETERS:
        schema["format"] = "uuid"
    elif name == "assistant_id":
        schema["examples"] = graphs
    return {"name": name, "in": "path", "required": True, "schema": schema}


def _content(handler: str) -> Json:
    if handler in _STREAMS or handler == "get_metrics":
        return {"text/event-stream" if handler in _STREAMS else "text/plain": {}}
    return _json({"$ref": f"{_REF}RunResult"} if handler in _RESULTS else {})


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
