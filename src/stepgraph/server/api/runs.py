"""Runs: starting, listening, cancelling."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, json
from starlette.responses import Response

from stepgraph.server import admission, bodies, wire
from stepgraph.server.api.live import Live, frames
from stepgraph.server.api.lookup import find_run, find_thread, graph_of
from stepgraph.server.api.routing import Call, Router, json_response, no_content, selected
from stepgraph.server.events import Audience, Event
from stepgraph.server.failures import ROLLED_BACK
from stepgraph.server.records import RUNS, THREADS, Page, Run, runs
from stepgraph.server.refusals import Refusal, invalid, not_found

route = Router()

_SHOWN = (
    "run_id", "thread_id", "assistant_id", "status", "metadata", "multitask_strategy",
    "cancel_reason", "created_at", "updated_at",
)  # fmt: skip
_CONTROL_EVENTS = ("metadata", "error", "gap")


@route("POST", "/runs/wait")
@route("POST", "/threads/{thread_id}/runs/wait")
async def wait_for_run(call: Call, body: bodies.RunCreate) -> Response:
    """Start a run, and answer with its output."""
    run = await _start(call, body)
    return _live(call, run, _result(call, run), "join", body.on_disconnect == "cancel")


@route("POST", "/runs/stream")
@route("POST", "/threads/{thread_id}/runs/stream")
async def stream_run(call: Call, body: bodies.RunCreate) -> Response:
    """Start a run, and stream its events."""
    body.stream_mode = body.stream_mode or "values"
    run = await _start(call, body)
    return _live(
        call, run, _frames(call, run, None, None), "stream", body.on_disconnect == "cancel"
    )


@route("POST", "/runs")
@route("POST", "/threads/{thread_id}/runs")
async def create_run(call: Call, body: bodies.RunCreate) -> Response:
    """Start a run in the background."""
    body.stream_mode = body.stream_mode or "values"
    run = await _start(call, body)
    return json_response(_shown(call, run), headers={"Content-Location": _url(call, run)})


@route("POST", "/runs/batch")
async def create_runs(
    call: Call, body: Annotated[list[bodies.BatchedRun], Meta(max_length=1000)]
) -> Any:
    """Start several runs in the background. None starts unless all are valid."""
    service, admitted = call.service, []
    for each in body:
        each.stream_mode = each.stream_mode or "values"
        thread_id = str(each.thread_id) if each.thread_id else None
        admitted.append(await admission.apply(service, call.caller, thread_id, each))
    return [_shown(call, await admission.submit(service, *each)) for each in admitted]


@route("POST", "/runs/cancel")
async def cancel_runs(call: Call, body: bodies.RunsCancel, query: bodies.RunCancel) -> Response:
    """Cancel runs by their ids, or by their status."""
    if not body.status and not body.run_ids:
        raise invalid("run_ids", "or 'status' must be given")
    records, named = call.service.records, {str(run_id) for run_id in body.run_ids or ()}
    by_thread: dict[str, list[str]] = {}
    for run in await records.read(runs.unfinished, body.thread_id and str(body.thread_id)):
        if body.status in (None, "all", run.status) and (not named or run.run_id in named):
            by_thread.setdefault(run.thread_id, []).append(run.run_id)
    cancelled = []
    for thread_id, run_ids in by_thread.items():
        try:
            value = {"thread_id": thread_id, "metadata": {}, "action": query.action}
            scope = await call.scope("threads", "update", **value)
        except Refusal:
            continue
        if (thread := await records.read(THREADS.get, thread_id)) and scope.admits(thread):
            cancelled += await call.service.cancel(thread_id, run_ids, query.action)
    if named and not cancelled:
        raise not_found("Unfinished run")
    return no_content()


@route("GET", "/threads/{thread_id}/runs")
async def list_runs(call: Call, query: bodies.RunList) -> Any:
    """A thread's runs, newest first."""
    thread, records = await find_thread(call), call.service.records
    where = records.where(thread_id=thread.thread_id, status=query.status)
    found = await records.read(RUNS.search, where, Page("number", True, query.limit, query.offset))
    return [selected(_shown(call, run), query.select) for run in found]


@route("GET", "/threads/{thread_id}/runs/{run_id}")
async def get_run(call: Call) -> Any:
    """One run."""
    return _shown(call, await find_run(call))


@route("DELETE", "/threads/{thread_id}/runs/{run_id}")
async def delete_run(call: Call) -> Response:
    """Delete a finished run's record. The thread keeps its steps."""
    run = await find_run(call, "delete")
    if not run.finished:
        raise Refusal(409, "The run has not finished. Cancel it first.")
    await call.service.records.write(RUNS.delete, "run_id", run.run_id)
    return no_content()


@route("GET", "/threads/{thread_id}/runs/{run_id}/join")
async def join_run(call: Call, query: bodies.RunJoin) -> Response:
    """Wait for a run, and answer with its output."""
    run = await _joined(call, query)
    return _live(call, run, _result(call, run), "join", query.cancel_on_disconnect)


@route("GET", "/runs/{run_id}/stream")
@route("GET", "/threads/{thread_id}/runs/{run_id}/stream")
async def join_run_stream(call: Call, query: bodies.RunJoin) -> Response:
    """Stream a run's events from the first, or from the one after `Last-Event-ID`."""
    run, after = await _joined(call, query), call.request.headers.get("last-event-id") or None
    chunks = _frames(call, run, after, query.stream_mode)
    return _live(call, run, chunks, "stream", query.cancel_on_disconnect)


@route("POST", "/threads/{thread_id}/runs/{run_id}/cancel")
async def cancel_run(call: Call, query: bodies.RunCancel) -> Response:
    """Stop a run, keeping its steps or rolling them back."""
    run = await find_run(call, "update", metadata={}, action=query.action)
    if not await call.service.cancel(run.thread_id, [run.run_id], query.action):
        raise Refusal(409, "The run has already finished.")
    if not query.wait:
        return Response(status_code=202)
    await call.service.events.result(run)
    return no_content()


@route("GET", "/threads/{thread_id}/stream")
async def join_thread_stream(call: Call, query: bodies.ThreadJoin) -> Response:
    """Stream the events of every run on a thread, from now on."""
    thread, records = await find_thread(call), call.service.records
    number, _, after = call.request.headers.get("last-event-id", "").partition(":")
    if number.isdecimal() and len(number) < 10:
        first = int(number)
    elif number in ("-", "-1"):
        first = 0
    else:
        first = await records.read(runs.first_to_follow, thread.thread_id)
    chunks = _follow(
        call, thread.thread_id, first, after or None, query.stream_mode or ["run_modes"]
    )
    return Live(call.service, chunks, "text/event-stream")


async def _start(call: Call, body: bodies.RunCreate) -> Run:
    return await admission.start_run(call.service, call.caller, call.path.get("thread_id"), body)


async def _joined(call: Call, query: bodies.RunJoin) -> Run:
    if query.cancel_on_disconnect:
        await find_run(call, "update", metadata={}, action="interrupt")
    return await find_run(call)


def _url(call: Call, run: Run) -> str:
    return call.url(f"/threads/{run.thread_id}/runs/{run.run_id}")


def _live(call: Call, run: Run, chunks: AsyncGenerator[bytes], rejoin: str, cancels: bool) -> Live:
    url = _url(call, run)
    media_type = "text/event-stream" if rejoin == "stream" else "application/json"
    cancel = partial(call.service.cancel, run.thread_id, [run.run_id], "interrupt")
    headers = {"Location": f"{url}/{rejoin}", "Content-Location": url}
    return Live(call.service, chunks, media_type, headers, cancel if cancels else None)


def _shown(call: Call, run: Run) -> dict[str, Any]:
    spec, served = run.spec, call.service.graphs.get(run.graph_id)
    given = served and served.boundary(call.caller).view.values(
        served.unsealed(spec.input, run.run_id)
    )
    kwargs = {
        "input": given,
        "stream_mode": spec.stream_mode,
        "subgraphs": spec.subgraphs,
        "durability": spec.durability,
        "temporary": spec.temporary,
    }
    return {name: getattr(run, name) for name in _SHOWN} | {"kwargs": kwargs}


async def _result(call: Call, run: Run) -> AsyncGenerator[bytes]:
    yield await call.service.events.result(run) or await _recorded_result(call, run)


async def _recorded_result(call: Call, run: Run) -> bytes:
    service = call.service
    ended = await service.records.read(RUNS.get, run.run_id)
    if ended is None:
        return ROLLED_BACK
    served, config = (
        service.graphs.get(run.graph_id),
        {"configurable": {"thread_id": run.thread_id}},
    )
    if ended.result or run.spec.temporary or served is None:
        kept = json.decode(ended.result or "null")
        return wire.encode(served.unsealed(kept, run.run_id) if served else kept)
    state = await call.service.state(served, run.thread_id, {})
    if ended.attempt and (state.metadata or {}).get("run_id") != run.run_id:
        graph, of_run = service.reader(served), {"run_id": run.run_id}
        steps = [each async for each in graph.aget_state_history(config, filter=of_run, limit=1)]
        state = steps[0] if steps else state
    return wire.encode(served.client.view.output(state.values, state.interrupts))


async def _events(
    call: Call, run: Run, after: str | None, modes: Collection[str] | None
) -> AsyncGenerator[list[Event]]:
    audience: Audience = "operator" if call.caller.operator and run.spec.watch_mode else "client"
    kinds = {mode.partition("-")[0] for mode in (*modes, *_CONTROL_EVENTS)} if modes else None
    heard = False
    async with aclosing(call.service.events.listen(run, audience, after)) as batches:
        async for batch in batches:
            heard = heard or any(event.id for event in batch)
            yield [e for e in batch if kinds is None or _kind(e.name) in kinds]
    if (
        not heard and run.status == "error" and run.result
    ):  # its events are gone, its failure is not
        yield [Event(None, "error", wire.encode(json.decode(run.result)["__error__"]))]


def _kind(name: str) -> str:
    return name.partition("|")[0].partition("/")[0]


async def _frames(
    call: Call, run: Run, after: str | None, modes: Collection[str] | None
) -> AsyncGenerator[bytes]:
    async with aclosing(_events(call, run, after, modes)) as batches:
        async for batch in batches:
            yield frames(batch)


async def _follow(
    call: Call, thread_id: str, number: int, after: str | None, modes: Collection[str]
) -> AsyncGenerator[bytes]:
    """The runs from `number` on. An event's id is its run's number and then its own."""
    records = call.service.records
    with call.service.events.watching(thread_id) as announced:
        while await _is_reachable(call):
            announced.clear()
            if (run := await records.read(runs.numbered_from, thread_id, number)) is None:
                await announced.wait()
                continue
            shown = None if "run_modes" in modes else ["metadata"]
            async with aclosing(_events(call, run, after, shown)) as batches:
                async for batch in batches:
                    yield frames(e._replace(id=e.id and f"{run.number}:{e.id}") for e in batch)
            ended = await records.read(RUNS.get, run.run_id)
            # A run that was rolled back leaves its number to the next.
            number, after = run.number + (ended is not None), None
            yield frames(await _after_run(call, ended or run, modes, f"{number}:"))


async def _is_reachable(call: Call) -> bool:
    """A thread can be deleted, or access to it taken away, while its stream is open."""
    try:
        await find_thread(call)
    except Refusal:
        return False
    return True


async def _after_run(call: Call, run: Run, modes: Collection[str], event_id: str) -> list[Event]:
    events = []
    if "state_update" in modes and (served := graph_of(call, await find_thread(call))):
        state = served.boundary(call.caller).view.state(
            await call.service.state(served, run.thread_id, {})
        )
        events.append(Event(event_id, "state_update", wire.encode({"state": state})))
    done = wire.encode({"status": "run_done", "run_id": run.run_id})
    return [*events, Event(event_id, "metadata", done)]
