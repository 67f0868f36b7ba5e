"""An attempt's work: build its context and config, stream its graph, and publish what is shown."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Raw

from stepgraph.runtime import RunControl
from stepgraph.server import wire
from stepgraph.server.auth import User, restored
from stepgraph.server.boundary.streams import without_interrupts
from stepgraph.server.boundary.voices import MODEL_LABELS
from stepgraph.server.events import Audience
from stepgraph.server.failures import CannotRun
from stepgraph.server.graphs import Served
from stepgraph.server.records import CRONS, VERSIONS, Run, runs
from stepgraph.server.records.logs import GuardedSaver
from stepgraph.server.saved_contexts import stored_context

if TYPE_CHECKING:
    from stepgraph.server.executor import Executor

Json = dict[str, Any]
Part = tuple[tuple[str, ...], str, Any]

_TURN_SECONDS = 0.01


class Offer(NamedTuple):
    """What came with a request and is never stored."""

    user: User | None = None
    context: Json | None = None
    configurable: Json | None = None


class Driving:
    def __init__(self, executor: Executor, run: Run, offer: Offer | None) -> None:
        self.run = run
        self.control = RunControl()
        self.saver: GuardedSaver | None = None
        self.paused = False
        self._executor = executor
        self._records = executor.records
        self._offer = offer
        self._values: Any = None
        self._interrupts: dict[str, Any] = {}

    def output(self) -> bytes | None:
        if self._values is None and not self._interrupts:
            return None
        view = self._executor.graphs[self.run.graph_id].client.view
        return wire.encode(view.output(self._values, self._interrupts.values()))

    def kept_output(self) -> bytes | None:
        if not self.run.spec.temporary or (output := self.output()) is None:
            return None
        served = self._executor.graphs[self.run.graph_id]
        return wire.encode(served.sealed(Raw(output), self.run.run_id))

    async def tell_all(self, name: str, data: bytes) -> None:
        await self._executor.events.publish(self.run, "client", name, data)
        if self.run.spec.watch_mode:
            await self._executor.events.publish(self.run, "operator", name, data)

    async def drive(self) -> None:
        run = self.run
        await self.tell_all("metadata", wire.encode({"run_id": run.run_id, "attempt": run.attempt}))
        served = self._check_runnable()
        self.saver = saver = self._records.saver(partial(runs.fence, run=run), served.serde)
        user = self._offer.user if self._offer else restored(run.caller)
        with saver.noting_outage():
            configurable, offered = await self._settings()
        config = self._config(user, configurable)
        begun = (
            run.attempt > 1 and await asyncio.to_thread(saver.head, run.thread_id) != run.base_head
        )
        try:
            async with AsyncExitStack() as stack:
                context = offered
                if make := self._executor.make_context:
                    context = await make.build(run, user, offered, stack)
                served = await served.for_attempt(config, user, context, stack)
                graph, given = served.on(saver), None
                if not begun:
                    given = self._input(served)
                    config["configurable"] |= run.spec.checkpoint or {}
                elif await self._is_at_breakpoint(graph, config):
                    return
                await self._stream(served, graph, given, config, context)
        except (SystemExit, KeyboardInterrupt) as error:  # these would stop the event loop
            raise RuntimeError("A node tried to end the process.") from error

    def _check_runnable(self) -> Served:
        run = self.run
        if run.graph_id not in self._executor.graphs:
            raise CannotRun(f"Graph '{run.graph_id}' is no longer served.")
        if run.attempt > self._executor.limits.attempts:
            raise CannotRun(f"The run was cut short {run.attempt - 1} times, and is given up.")
        if run.spec.needs and self._offer is None:
            raise CannotRun(
                f"The run's {' and '.join(run.spec.needs)} came with its request and is never "
                "stored, and the process that held it is gone. Send it again, in a run with no "
                "input to carry on from the thread's last step."
            )
        return self._executor.graphs[run.graph_id]

    async def _settings(self) -> tuple[Json, Json | None]:
        """The `configurable` and the context on offer: the assistant's, then the request's."""
        spec, offer = self.run.spec, self._offer or Offer()
        configurable, context = offer.configurable or {}, offer.context
        if spec.cron_id and not configurable:
            if (cron := await self._records.read(CRONS.get, spec.cron_id)) is None:
                raise CannotRun("The run's cron has been deleted, and its config with it.")
            configurable = cron.payload.get("config", {}).get("configurable", {})
        if spec.assistant_version is not None:
            found = await self._records.read(
                partial(VERSIONS.select, id=self.run.assistant_id, v=spec.assistant_version),
                "assistant_id = :id AND version = :v",
            )
            if not found:
                raise CannotRun("The run's assistant has been deleted.")
            configurable = found[0].config.get("configurable", {}) | configurable
            context = stored_context(found[0]) | (context or {}) or None
        return configurable, context

    def _config(self, user: User | None, configurable: Json) -> Json:
        run = self.run
        ids = {name: getattr(run, name) for name in ("run_id", "graph_id", "assistant_id")}
        configurable = {**configurable, **ids, "thread_id": run.thread_id}
        if user:
            configurable["langgraph_auth_user"] = user
            configurable["langgraph_auth_user_id"] = user.identity
            configurable["langgraph_auth_permissions"] = user.permissions
        metadata = {name: v for name, v in run.metadata.items() if name not in MODEL_LABELS}
        metadata |= {**ids, "thread_id": run.thread_id}
        return {**run.spec.config, "configurable": configurable, "metadata": metadata}

    def _input(self, served: Served) -> Any:
        spec = self.run.spec
        gate = (served.operator if spec.by_operator else served.client).gate
        given = served.unsealed(spec.command or spec.input, self.run.run_id)
        return gate.command(given) if spec.command else gate.input(given)

    async def _is_at_breakpoint(self, graph: Any, config: Json) -> bool:
        """Whether an earlier attempt paused before it died. Carrying on would skip the pause."""
        spec, state = self.run.spec, await graph.aget_state(config)
        if not state.next or (state.metadata or {}).get("run_id") != self.run.run_id:
            return False
        before = _breakpoints(spec.interrupt_before, graph.interrupt_before_nodes)
        after = _breakpoints(spec.interrupt_after, graph.interrupt_after_nodes)
        ran = (await graph.aget_state(state.parent_config)).next if state.parent_config else ()
        ran = [name for name in ran if name in graph.plan.nodes]
        self.paused = _names(before, state.next) or _names(after, ran)
        self._values = state.values
        return self.paused

    async def _stream(
        self, served: Served, graph: Any, given: Any, config: Json, context: Any
    ) -> None:
        spec, events = self.run.spec, self._executor.events
        audiences: dict[Audience, Any] = {}
        if spec.stream_mode:
            audiences["client"] = served.client.stream(spec.stream_mode, subgraphs=spec.subgraphs)
        if spec.watch_mode:
            audiences["operator"] = served.operator.stream(spec.watch_mode, subgraphs=True)
        modes = {"values", "updates"}.union(*(each.engine_modes for each in audiences.values()))
        options = {
            "context": context,
            "stream_mode": sorted(modes - {"events"}),
            "subgraphs": spec.subgraphs or bool(spec.watch_mode),
            "durability": spec.durability,
            "interrupt_before": _breakpoints(spec.interrupt_before, graph.interrupt_before_nodes),
            "interrupt_after": _breakpoints(spec.interrupt_after, graph.interrupt_after_nodes),
            "control": self.control,
        }
        if spec.watch_mode and served.client.view.closed and not graph.plan.state.wrap:
            options["output_keys"] = graph.plan.state.readable
        source = _parts_and_events if "events" in modes else _parts
        turn_ends = time.monotonic() + _TURN_SECONDS
        async with aclosing(source(graph, given, config, options)) as parts:
            async for namespace, mode, data in parts:
                if not namespace:
                    self._note(mode, data)
                for audience, stream in audiences.items():
                    for name, shown in stream.show(namespace, mode, data):
                        await events.publish(self.run, audience, name, wire.encode(shown))
                if time.monotonic() > turn_ends:  # async nodes that never wait would hold the loop
                    await asyncio.sleep(0)
                    turn_ends = time.monotonic() + _TURN_SECONDS

    def _note(self, mode: str, data: Any) -> None:
        if mode == "values":
            values, interrupts = without_interrupts(data)
            if values or not interrupts:
                self._values = values
        elif mode == "updates" and "__interrupt__" in data:
            self.paused = True
            self._interrupts |= {each.id: each for each in data["__interrupt__"]}


async def _parts(graph: Any, given: Any, config: Json, options: Json) -> AsyncGenerator[Part]:
    async with aclosing(graph.astream(given, config, **options)) as parts:
        async for part in parts:
            yield part if options["subgraphs"] else ((), part[0], part[1])


async def _parts_and_events(
    graph: Any, given: Any, config: Json, options: Json
) -> AsyncGenerator[Part]:
    async with aclosing(graph.astream_events(given, config, version="v2", **options)) as events:
        async for event in events:
            if event["event"] == "on_chain_stream" and not event["parent_ids"]:
                part = event["data"]["chunk"]
                yield part if options["subgraphs"] else ((), part[0], part[1])
            else:
                yield (), "events", event


def _breakpoints(asked: Any, compiled: Any) -> Any:
    """A client may add to the graph's own breakpoints, and cannot take one away."""
    return "*" if "*" in (asked, compiled) else sorted({*(asked or ()), *(compiled or ())})


def _names(breakpoints: Any, nodes: Any) -> bool:
    return bool(nodes) and (breakpoints == "*" or not set(breakpoints or ()).isdisjoint(nodes))
