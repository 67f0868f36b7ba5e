"""What the page asks for, beyond the few routes that it shares with clients."""

from __future__ import annotations

import asyncio
from itertools import islice
from typing import Annotated, Any

from msgspec import Meta, Struct, json

from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.reading import Reader
from stepgraph.checkpoint.log.records import Checkpoint
from stepgraph.checkpoint.log.session import catch_up
from stepgraph.server import api, bodies
from stepgraph.server.admission import graph_named
from stepgraph.server.api.lookup import find_run, find_thread, graph_of
from stepgraph.server.api.routing import Call, Router
from stepgraph.server.api.state import store_updates
from stepgraph.server.config import GraphEntry
from stepgraph.server.graphs import Served
from stepgraph.server.inspector import changes, outline, tracebacks
from stepgraph.server.inspector.graphs import described
from stepgraph.server.records import RUNS, THREADS, Page, Run, Thread, tables
from stepgraph.server.refusals import not_found
from stepgraph.types import Overwrite, StateUpdate

route = Router()

Json = dict[str, Any]

STEPS_A_PAGE = 20_000
_RUN_FIELDS = "run_id, number, status, base_head, due_at"


class ThreadQuery(Struct):
    graph: bodies.Name
    status: bodies.ThreadStatus | None = None
    match: bodies.Name | None = None
    limit: bodies.Limit = 50


class Titles(Struct):
    thread_ids: bodies.Ids


class Place(Struct):
    ns: bodies.Name = ""


class OutlineQuery(Place):
    start: bodies.Name | None = None
    """The last step that the page has. It is sent again, since notes may have been added to it."""
    runs: Annotated[int, Meta(ge=1)] = 200
    """How many of the latest to list."""


class ValueQuery(Place, kw_only=True):
    key: bodies.Name
    last: Annotated[int, Meta(ge=1)] | None = None


class Edit(Place, kw_only=True):
    values: Json


@route("GET", "/server")
async def describe_server(call: Call) -> Any:
    service, make = call.service, call.service.make_context
    return {
        "graphs": list(service.graphs),
        "sign_in": service.access.enforced,
        "users": service.config.inspector.users,
        "takes_offer": bool(make and make.takes_offer),
    }


@route("GET", "/graphs/{name:path}")
async def describe_graph(call: Call) -> Any:
    service = call.service
    served = graph_named(service, call.path["name"])
    entry = service.config.graphs[served.name]
    found = await asyncio.to_thread(described, served, with_context=not service.make_context)
    return found | {"examples": entry.examples if isinstance(entry, GraphEntry) else []}


@route("GET", "/errors/{error_id}")
async def get_traceback(call: Call) -> Any:
    return tracebacks.recent.get(call.path["error_id"])


@route("GET", "/recent")
async def list_threads(call: Call, query: ThreadQuery) -> Any:
    records = call.service.records
    where = records.where(graph_id=query.graph, status=query.status).add("temporary = 0")
    if query.match:
        start = f"substr({{}}, 1, {len(query.match)}) = {where.param(query.match)}"
        where.add(" OR ".join(map(start.format, ("thread_id", "owner"))))
    found = await records.read(THREADS.search, where, Page("created_at", limit=query.limit))
    return [_thread(thread) for thread in found]


@route("POST", "/titles")
async def title_threads(call: Call, body: Titles) -> Any:
    """The first words of each thread's first input."""
    records, titles = call.service.records, {}
    where = records.where(number=1).among("thread_id", list(map(str, body.thread_ids)))
    for run in await records.read(RUNS.search, where, Page("number", limit=len(body.thread_ids))):
        if served := call.service.graphs.get(run.graph_id):
            titles[run.thread_id] = _first_text(served.unsealed(run.spec.input, run.run_id))[:100]
    return titles


@route("GET", "/threads/{thread_id}/outline")
async def outline_thread(call: Call, query: OutlineQuery) -> Any:
    """A thread's runs, its steps from `start` on, and what its last step is waiting for."""
    thread, served, reader = await _open(call)
    runs = await call.service.records.read(_runs_of, thread.thread_id)
    start = _position(query.start) if query.start else 0

    def read() -> Json:
        catch_up(reader.saver, thread.thread_id)
        steps = list(islice(outline.bare_steps(reader, query.ns, start), STEPS_A_PAGE))
        stopwatch = outline.Stopwatch([run[3:] for run in runs if run[2] != "pending"])
        first, more = next(reader.rows(query.ns), None), len(steps) == STEPS_A_PAGE
        head = steps[-1] if steps and not more and not query.ns else None
        return {
            "first": first and ids.checkpoint_id(first.position),
            "steps": [outline.row_of(step, stopwatch) for step in steps],
            "more": more,
            "tasks": list(outline.unfinished(reader, served.graph, head)) if head else [],
            "questions": outline.questions_of(head) if head else [],
        }

    shown = [{"id": run[0], "status": run[2]} for run in runs[-query.runs :]]
    return await asyncio.to_thread(read) | {"thread": _thread(thread), "runs": shown}


@route("GET", "/threads/{thread_id}/steps/{step_id}")
async def get_step(call: Call, query: Place) -> Any:
    _, served, reader = await _open(call)

    def read() -> Json:
        step, parent = _with_parent(reader, query.ns, _position(call.path["step_id"]))
        state, graph = changes.state_in(step.image), served.graph.subgraph_at(query.ns)
        ran = outline.tasks_of(reader, graph, parent) if graph and parent else ()
        readable = served.client.view.inside(query.ns.split("|")).keys
        keys = list(graph.plan.state.readable) if graph else []
        state = {key: state[key] for key in keys if key in state} | state  # in the schema's order
        return {
            "created_at": ids.time_of(step.position),
            "state": [{"key": key} | changes.summary_of(tree) for key, tree in state.items()],
            "diff": changes.changes_by_key(changes.state_in(parent.image if parent else {}), state),
            "editable": keys if graph and not graph.plan.state.wrap else [],
            "public_keys": None if readable is None else sorted(readable),
            "subgraphs": [task for task in ran if task["ns"] and step.source == "loop"],
            "tasks": list(outline.tasks_of(reader, graph, step)) if graph else [],
            "questions": outline.questions_of(step),
        }

    return await asyncio.to_thread(read)


@route("GET", "/threads/{thread_id}/steps/{step_id}/value")
async def get_value(call: Call, query: ValueQuery) -> Any:
    *_, reader = await _open(call)

    def read() -> Json:
        state = changes.state_in(_at(reader, query.ns, _position(call.path["step_id"])).image)
        tree = state.get(query.key)
        return {"value": changes.value_of(tree, query.last), "length": changes.length_of(tree)}

    return await asyncio.to_thread(read)


@route("POST", "/threads/{thread_id}/steps/{step_id}/edit")
async def edit_step(call: Call, body: Edit) -> Any:
    """Fork from a step with some keys replaced. Unlike a state update, this skips reducers."""
    thread, served, reader = await _open(call)
    step = await asyncio.to_thread(_at, reader, body.ns, _position(call.path["step_id"]))
    at = {"checkpoint_id": step.id, "checkpoint_ns": body.ns}
    given = served.operator.gate.at(at).update("values", body.values)
    keys = served.graph.subgraph_at(body.ns).plan.state.keys
    values = {key: value if keys[key].plain else Overwrite(value) for key, value in given.items()}
    # As all the nodes that ran side by side, so that each one's edges are followed again.
    nodes = list(step.by) if len(step.by) > 1 else [None]
    updates = [StateUpdate(values, nodes[0]), *(StateUpdate(None, node) for node in nodes[1:])]
    made = await store_updates(call, thread, served, [updates], at)
    return {"id": made["configurable"]["checkpoint_id"]}


@route("GET", "/threads/{thread_id}/turns/{run_id}")
async def get_turn(call: Call) -> Any:
    """What a run was given, and what it left."""
    (_, served, reader), run = await _open(call), await find_run(call)
    turn = {
        "input": served.unsealed(run.spec.input, run.run_id),
        "command": served.unsealed(run.spec.command, run.run_id),
        "by_operator": run.spec.by_operator,
        "status": run.status,
    }
    if run.status == "error" and run.result:
        turn["error"] = json.decode(run.result)["__error__"]
    elif run.status == "success":
        turn |= await asyncio.to_thread(_left_by, run, served, reader)
    return turn


def _left_by(run: Run, served: Served, reader: Reader) -> Json:
    end = reader.latest("", outline.position_at(run.updated_at))
    if end is None:
        return {}
    if end.due.named():
        return {"questions": outline.questions_of(end)}
    state, names = changes.state_in(end.image), served.graph.plan.output.names
    output = [{"key": key} | changes.summary_of(state[key]) for key in state if key in names]
    return {"step": end.id, "output": output}


async def _open(call: Call) -> tuple[Thread, Served, Reader]:
    thread = await find_thread(call)
    if (served := graph_of(call, thread)) is None:
        raise not_found("A run on this thread")
    return thread, served, Reader(call.service.reader(served).checkpointer, thread.thread_id)


def _thread(thread: Thread) -> Json:
    return {
        "id": thread.thread_id,
        "graph": thread.graph_id,
        "status": thread.status,
        "owner": thread.owner,
        "updated_at": thread.updated_at,
    }


def _runs_of(db: tables.Reader, thread_id: str) -> list[Any]:
    sql = f"SELECT {_RUN_FIELDS} FROM {RUNS.name} WHERE thread_id = :id ORDER BY number"
    return list(db.query(sql, id=thread_id))


def _position(step_id: str) -> int:
    try:
        return ids.position_of(step_id)
    except ValueError:
        raise not_found("Step") from None


def _at(reader: Reader, ns: str, position: int) -> Checkpoint:
    if (step := reader.at(ns, position)) is None:
        raise not_found("Step")
    return step


def _with_parent(reader: Reader, ns: str, position: int) -> tuple[Checkpoint, Checkpoint | None]:
    """In one reading where it can be, so that the two share the trees that did not change."""
    history = reader.history(ns, position)
    if (step := next(history, None)) is None or step.position != position:
        raise not_found("Step")
    if (before := next(history, None)) and before.position == step.parent:
        return step, before
    return step, reader.at(ns, step.parent) if step.parent else None


def _first_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [value["content"]] if "content" in value else list(value.values())
    if isinstance(value, list):
        is_role_and_text = len(value) == 2 and value[0] in ("user", "human", "text")
        return next(filter(None, map(_first_text, value[is_role_and_text:])), "")
    return value.strip() if isinstance(value, str) else ""


_SHARED = {
    ("POST", "/threads/{thread_id}/runs"),
    ("GET", "/threads/{thread_id}/runs/{run_id}/stream"),
    ("POST", "/threads/{thread_id}/runs/{run_id}/cancel"),
}
OPERATIONS = route.operations + [o for o in api.OPERATIONS if (o.method, o.path) in _SHARED]
