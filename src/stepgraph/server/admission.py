"""What a request must pass to become a run."""

from __future__ import annotations

import uuid
from typing import Any

import msgspec

from stepgraph.errors import ContextError
from stepgraph.rules import did_you_mean
from stepgraph.server import wire
from stepgraph.server.auth import Caller
from stepgraph.server.bodies import Checkpoint, RunConfig, RunCreate, RunSettings, Ttl
from stepgraph.server.driving import Offer
from stepgraph.server.graphs import Served
from stepgraph.server.records import ASSISTANTS, THREADS, Assistant, Run, RunSpec, Scope, Thread
from stepgraph.server.records.runs import Application
from stepgraph.server.records.threads import check_graph, expiry
from stepgraph.server.refusals import Refusal, invalid, not_found
from stepgraph.server.saved_contexts import stored_context
from stepgraph.server.service import Service

Json = dict[str, Any]

_RESERVED = ("__", "langgraph_", "stepgraph_", "checkpoint_")
_IDS = ("thread_id", "run_id", "assistant_id", "graph_id")


async def start_run(
    service: Service,
    caller: Caller,
    thread_id: str | None,
    body: RunCreate,
    *,
    cron_id: str | None = None,
) -> Run:
    """Admit a run, and return once it is on disk. With no `thread_id` it is stateless."""
    application, offer = await apply(service, caller, thread_id, body, cron_id=cron_id)
    return await submit(service, application, offer)


async def apply(
    service: Service,
    caller: Caller,
    thread_id: str | None,
    body: RunCreate,
    *,
    cron_id: str | None = None,
) -> tuple[Application, Offer]:
    """Authorize and validate a run. Nothing is written."""
    assistant = await find_assistant(service, caller, body.assistant_id)
    served = graph_named(service, assistant.graph_id)
    run_id, stateless = uuid.uuid4(), thread_id is None
    thread_id = thread_id or str(uuid.uuid4())
    value = _for_handlers(body, assistant, thread_id, run_id)
    sent = dict(body.context or {})
    scope = await service.access.scope(caller, "threads", "create_run", value)
    given, metadata = value["kwargs"], value["metadata"]
    spec = _spec(service, served, caller, assistant, body, given)
    spec.temporary = stateless and body.on_completion == "delete"
    if stateless and spec.input is None and not spec.command:
        raise invalid("input", "is missing, and there is no thread to carry on")
    if spec.checkpoint or served.boundary(caller).gate.missing(spec.input):
        await _check_against_thread(service, served, caller, thread_id, scope, spec)
    context = await _context(service, served, caller, assistant, given.get("context"), sent)
    configurable = free_configurable(given["config"].get("configurable", {}))
    offer = Offer(caller.user, context, configurable)
    spec.needs = [name for name in ("context", "configurable") if getattr(offer, name)]
    if cron_id and configurable and configurable == body.config.configurable:
        spec.cron_id = cron_id  # no handler changed it, so a recovery can take the cron's
        spec.needs.remove("configurable")
    spec.input, spec.command = (served.sealed(v, str(run_id)) for v in (spec.input, spec.command))
    thread = None
    if stateless or body.if_not_exists == "create":
        # Marked so that the filter which let the run in also finds its thread.
        marks = dict(scope.metadata or {})
        thread = await new_thread(service, caller, thread_id, marks, temporary=spec.temporary)
    now = wire.now()
    run = Run(
        run_id=str(run_id),
        thread_id=thread_id,
        assistant_id=assistant.assistant_id,
        graph_id=served.name,
        multitask_strategy=body.multitask_strategy,
        metadata=metadata,
        spec=spec,
        caller=caller.user.stored() if caller.user else None,
        due_at=wire.now(body.after_seconds) if body.after_seconds else now,
        created_at=now,
        updated_at=now,
    )
    graphs, limits = service.sharing_threads_with(served), service.limits
    return Application(run, thread, scope, graphs, limits.queued, limits.queued_per_thread), offer


async def submit(service: Service, application: Application, offer: Offer) -> Run:
    if service.draining:
        raise Refusal(503, "The server is shutting down.", {"Retry-After": "1"})
    service.events.open(application.run)
    try:
        accepted = await service.dispatcher.submit(application, offer)
    except Exception:
        await service.events.close(application.run, None)
        raise
    service.events.announce(accepted.run.thread_id)
    await service.stop(accepted.displaced)
    return accepted.run


async def find_assistant(service: Service, caller: Caller, name_or_id: str) -> Assistant:
    """A graph's name stands for its default assistant."""
    if served := service.graphs.get(name_or_id) or service.by_assistant.get(name_or_id):
        return served.assistant
    try:
        assistant_id = uuid.UUID(name_or_id)
    except ValueError:
        hint = did_you_mean(name_or_id, service.graphs)
        raise Refusal(404, f"There is no graph or assistant '{name_or_id}'{hint}.") from None
    value = {"assistant_id": assistant_id, "metadata": {}}
    scope = await service.access.scope(caller, "assistants", "read", value)
    assistant = await service.records.read(ASSISTANTS.get, str(assistant_id))
    if assistant is None or not scope.admits(assistant):
        raise not_found("Assistant")
    return assistant


def graph_named(service: Service, name: str) -> Served:
    if name not in service.graphs:
        raise Refusal(404, f"There is no graph '{name}'{did_you_mean(name, service.graphs)}.")
    return service.graphs[name]


async def new_thread(
    service: Service,
    caller: Caller,
    thread_id: str,
    metadata: Json,
    ttl: Ttl | None = None,
    *,
    temporary: bool = False,
) -> Thread:
    """A thread that the caller may create, as the auth handlers have marked it."""
    value = {"thread_id": uuid.UUID(thread_id), "metadata": metadata, "if_exists": "raise"}
    try:
        await service.access.scope(caller, "threads", "create", value)
    except Refusal:
        if not temporary:  # a stateless run needs no right to create threads
            raise
    default = service.config.checkpointer.ttl
    minutes = ttl.ttl if ttl else default.default_ttl if default else None
    seconds = None if minutes is None else round(minutes * 60)
    if temporary:
        seconds = service.limits.stateless_result_seconds
    now = wire.now()
    return Thread(
        thread_id=thread_id,
        metadata=value["metadata"],  # type: ignore[arg-type]
        owner=caller.identity,
        temporary=int(temporary),
        ttl_seconds=seconds,
        expires_at=None if temporary else expiry(seconds),
        created_at=now,
        updated_at=now,
        state_updated_at=now,
    )


def free_configurable(configurable: Json) -> Json:
    """Without the keys that address a thread or speak for the server."""
    return {k: v for k, v in configurable.items() if k not in _IDS and not k.startswith(_RESERVED)}


def check_settings(service: Service, served: Served, caller: Caller, body: RunSettings) -> None:
    gate = served.boundary(caller).gate
    gate.nodes("interrupt_before", body.interrupt_before)
    gate.nodes("interrupt_after", body.interrupt_after)
    check_config(service, body.config)
    if body.webhook is not None:
        raise invalid("webhook", "is not supported. Join the run, or call out from a node")


def check_config(service: Service, config: RunConfig) -> None:
    if (config.recursion_limit or 0) > service.limits.steps:
        raise invalid("config.recursion_limit", f"may be at most {service.limits.steps}")


def check_context_is_welcome(service: Service, caller: Caller) -> None:
    if service.access.enforced and not service.make_context and not caller.operator:
        raise invalid("context", "is not allowed: the server sets it from the signed-in user")


def address_in(checkpoint: Checkpoint | None, checkpoint_id: str | None = None) -> Json:
    given = msgspec.to_builtins(checkpoint or Checkpoint())
    found = {"checkpoint_id": checkpoint_id} | given
    return {name: value for name, value in found.items() if value}


def _for_handlers(body: RunCreate, assistant: Assistant, thread_id: str, run_id: uuid.UUID) -> Json:
    return {
        "assistant_id": uuid.UUID(assistant.assistant_id),
        "thread_id": uuid.UUID(thread_id),
        "run_id": run_id,
        "status": "pending",
        "metadata": body.config.metadata | body.metadata,
        "multitask_strategy": body.multitask_strategy,
        "if_not_exists": body.if_not_exists,
        "after_seconds": body.after_seconds,
        "kwargs": {
            "input": body.input,
            "command": msgspec.to_builtins(body.command) or None,
            "config": {"configurable": {}} | msgspec.to_builtins(body.config),
            "context": dict(body.context or {}),
        },
    }


def _spec(
    service: Service,
    served: Served,
    caller: Caller,
    assistant: Assistant,
    body: RunCreate,
    given: Json,
) -> RunSpec:
    check_settings(service, served, caller, body)
    gate = served.boundary(caller).gate
    if body.after_seconds > service.limits.after_seconds:
        raise invalid("after_seconds", f"may be at most {service.limits.after_seconds:g}")
    if given["command"] and given["input"] not in (None, {}):
        raise invalid("command", "cannot be given together with 'input'")
    if given["command"]:
        gate.command(given["command"])
    else:
        gate.input(given["input"])
    pointed_at = body.config.configurable.get("checkpoint_id")
    checkpoint_id = body.checkpoint_id or (pointed_at if isinstance(pointed_at, str) else None)
    checkpoint = address_in(body.checkpoint, checkpoint_id)
    if gate.at(checkpoint) is not gate:
        if "checkpoint_id" not in checkpoint:
            raise invalid("checkpoint.checkpoint_id", "must say which of the subgraph's steps")
        if given["input"] is not None and not given["command"]:
            raise invalid("input", "cannot be given to a subgraph's checkpoint")
    config = assistant.config | given["config"]
    modes = [body.stream_mode] if isinstance(body.stream_mode, str) else body.stream_mode or []
    saved = stored_context(assistant) or assistant.config.get("configurable")
    return RunSpec(
        input=None if given["command"] else given["input"],
        command=given["command"],
        checkpoint=checkpoint or None,
        config={k: v for k, v in config.items() if k not in ("configurable", "metadata")},
        assistant_version=assistant.version if saved else None,
        stream_mode=list(modes),
        subgraphs=body.stream_subgraphs,
        interrupt_before=body.interrupt_before or None,
        interrupt_after=body.interrupt_after or None,
        durability=body.durability or ("async" if body.checkpoint_during else "exit"),
        by_operator=caller.operator,
    )


async def _context(
    service: Service, served: Served, caller: Caller, assistant: Assistant, given: Any, sent: Json
) -> Json | None:
    """The context to offer. `given` is what the client `sent`, after the auth handlers."""
    if service.make_context and not service.make_context.takes_offer:
        return None
    given = await service.saved_contexts.held(assistant) | (given or {})
    if service.make_context:
        return given or None
    if sent or assistant.context:
        check_context_is_welcome(service, caller)
    if schema := served.graph.plan.context:
        try:
            schema.admit(stored_context(assistant) | given or None)
        except ContextError as error:
            field = f"context.{error.key}" if error.key else "context"
            raise invalid(field, "is missing, unknown or of the wrong type") from None
        except (TypeError, ValueError):
            raise invalid("context", "does not fit the graph's context schema") from None
    return given or None


async def _check_against_thread(
    service: Service, served: Served, caller: Caller, thread_id: str, scope: Scope, spec: RunSpec
) -> None:
    """A checkpoint must exist, and a required key that the input lacks must be in the state."""
    boundary, held, found = served.boundary(caller), {}, False
    thread = await service.records.read(THREADS.get, thread_id)
    if thread and not scope.admits(thread):
        raise not_found("Thread")
    if thread:
        check_graph(thread, service.sharing_threads_with(served))
        state = await service.state(served, thread_id, spec.checkpoint or {})
        held, found = state.values, state.created_at is not None
    if spec.checkpoint and not found:
        raise not_found("Checkpoint")
    for name in boundary.gate.missing(spec.input):
        if name not in held or not found:
            raise invalid(f"input.{name}", "is missing")
