"""A run as langchain-core's callbacks see it: nested chains, labelled as LangGraph labels them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.runnables import config as runnable_config
from langchain_core.tracers import LangChainTracer, LogStreamCallbackHandler
from langchain_core.tracers.base import AsyncBaseTracer, BaseTracer
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler
from langchain_core.utils.uuid import uuid7

from stepgraph import callbacks as lifecycle
from stepgraph.bridge.ambient import CURRENT_CONFIG
from stepgraph.bridge.taps import add_taps, without_taps
from stepgraph.bridge.watching import Side, Span, Watcher, as_arguments, under_policy
from stepgraph.checkpoint.log import ids
from stepgraph.constants import START, TAG_HIDDEN
from stepgraph.engine import configs

if TYPE_CHECKING:
    from uuid import UUID

    from stepgraph.engine.action import Action
    from stepgraph.engine.driver import Driver
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task

_EVENT_STREAMS = (_AstreamEventsCallbackHandler, LogStreamCallbackHandler)


class Chain(Span):
    """One chain run. Tracers may be shown other payloads than the other handlers are."""

    def __init__(self, manager: Any, redact: Callable[[Side, Any], Any] | None = None) -> None:
        self.manager, self.redact = manager, redact
        self.started: list[tuple[Any, bool]] = []

    async def start(self, name: str, input: Any, run_id: UUID | None = None) -> None:
        self.id = run_id or uuid7()
        for manager, redacted in self._audiences():
            shown = self.redact("process_inputs", input) if self.redact and redacted else input
            started = await _sent(manager.on_chain_start(None, shown, self.id, name=name))
            self.started.append((started, redacted))

    def _audiences(self) -> list[tuple[Any, bool]]:
        if not (self.redact and any(map(_is_tracer, self.manager.handlers))):
            return [(self.manager, False)]
        tracers, others = self.manager.copy(), self.manager.copy()
        tracers.handlers = [one for one in tracers.handlers if _is_tracer(one)]
        others.handlers = [one for one in others.handlers if not _is_tracer(one)]
        return [(tracers, True), (others, False)]

    def child(self, tag: str | None = None) -> Any:
        """The callbacks for what runs inside it."""
        return self.started[0][0].get_child(tag)

    async def end(self, output: Any, error: BaseException | None) -> None:
        for started, redacted in self.started:
            if error:
                await _sent(started.on_chain_error(error))
            else:
                shown = (
                    self.redact("process_outputs", output) if self.redact and redacted else output
                )
                await _sent(started.on_chain_end(shown))


class Chains(Watcher, Span):
    def __init__(self, run: Run, manager: Any) -> None:
        self.run = run
        self.chain = Chain(manager)
        self.tasks: dict[Task, _TaskChain] = {}

    @classmethod
    def of(cls, run: Run) -> Chains | None:
        config = run.config
        metadata = {"ls_integration": "langgraph", **configs.run_metadata(run)}
        manager = _manager(run.driver, config.get("callbacks"), config.get("tags"), metadata)
        if settings := configs.settings(run):
            manager.handlers = _forgetting(settings, manager.handlers)
            manager.inheritable_handlers = _forgetting(settings, manager.inheritable_handlers)
        return cls(run, manager) if manager.handlers else None

    async def start_run(self, input: Any) -> Span:
        config = self.run.config
        name = config.get("run_name") or self.run.graph.name
        await self.chain.start(name, input, config.get("run_id"))
        return self

    async def resumed(self) -> None:
        await self._announce("on_resume", lifecycle.GraphResumeEvent, "pending")

    async def end(self, output: Any, error: BaseException | None) -> None:
        run = self.run
        try:
            if run.interrupts is not None and not run.parent:
                event = lifecycle.GraphInterruptEvent
                await self._announce("on_interrupt", event, _pause(run), interrupts=run.interrupts)
        except Exception as raised:
            error = raised
            raise
        finally:
            await self.chain.end(output, error)

    async def _announce(self, method: str, kind: type, status: str, **more: Any) -> None:
        run, config = self.run, {"callbacks": self.chain.manager}
        manager: Any = (
            lifecycle.get_async_graph_callback_manager_for_config
            if run.driver.is_async
            else lifecycle.get_sync_graph_callback_manager_for_config
        )(config)
        if manager.handlers:
            event = kind(self.chain.id, status, ids.checkpoint_id(run.position), run.ns, **more)
            await _sent(getattr(manager, method)(event))

    async def start_task(self, task: Task, input: Any) -> Span:
        is_call = task.owner is not task
        parent = task.callbacks if is_call else self.chain.child(f"graph:step:{self.run.step}")
        config = configs.for_task(task)
        if task.node.name == START:
            config["tags"].append(TAG_HIDDEN)
        manager = _manager(task.driver, parent, config["tags"], config["metadata"])
        chain = self.tasks[task] = _TaskChain(self, task, manager, config)
        await chain.start(task.node.name, as_arguments(task, input))
        chain.enter(chain.child("seq:step:1"))
        return chain

    async def start_router(self, task: Task, router: Action, input: Any) -> Span | None:
        node = self.tasks[task]
        node.steps += 1
        parent = node.child(f"seq:step:{node.steps}")
        if router.is_runnable or router.is_native:  # it reports itself
            node.enter(parent)
            return None
        chain = Chain(_manager(task.driver, parent, node.config["tags"], None))
        await chain.start(router.name, input)
        node.enter(chain.child())
        return chain


class _TaskChain(Chain):
    def __init__(self, graph: Chains, task: Task, manager: Any, config: dict[str, Any]) -> None:
        super().__init__(
            manager, partial(under_policy, task) if task.node.spec.trace_policy else None
        )
        self.graph, self.task, self.config = graph, task, config
        self.outer_callbacks = task.callbacks
        self.steps = 1 if task.node.name == START else 2
        """LangGraph numbers a node's parts: its function, its writes, and then each router."""

    def enter(self, callbacks: Any) -> None:
        """Have what the task calls from now on report to `callbacks`."""
        task = self.task
        task.callbacks = callbacks
        config: Any = self.config.copy()
        add_taps(task, config)
        vars(task)["config"] = config
        if any(isinstance(handler, LangChainTracer) for handler in callbacks.handlers):
            runnable_config._set_config_context(config)  # so that `@traceable` nests here
        runnable_config.var_child_runnable_config.set(CURRENT_CONFIG)  # type: ignore[arg-type]

    async def end(self, output: Any, error: BaseException | None) -> None:
        del self.graph.tasks[self.task]
        self.task.callbacks = self.outer_callbacks
        for handler in () if error else self.manager.handlers:
            if isinstance(handler, _EVENT_STREAMS):
                list(handler.tap_output_iter(self.id, iter([output])))
        await super().end(output, error)


def _manager(driver: Driver, parent: Any, tags: Any, metadata: Any) -> Any:
    kind = AsyncCallbackManager if driver.is_async else CallbackManager
    return kind.configure(
        without_taps(parent), inheritable_tags=tags, inheritable_metadata=metadata
    )


def _forgetting(settings: Mapping[str, Any], handlers: Sequence[Any]) -> list[Any]:
    """A chain around the graph has told its LangSmith tracer to label every run with these."""
    kept = list(handlers)
    for index, handler in enumerate(handlers):
        labels = isinstance(handler, LangChainTracer) and handler.tracing_metadata
        if labels and not settings.keys().isdisjoint(labels):
            kept[index] = tracer = copy.copy(handler)
            tracer.tracing_metadata = {n: v for n, v in labels.items() if n not in settings}
    return kept


def _is_tracer(handler: Any) -> bool:
    records = isinstance(handler, BaseTracer | AsyncBaseTracer)
    return records and not isinstance(handler, _EVENT_STREAMS)


def _pause(run: Run) -> str:
    if any(task.error for task in run.tasks):
        return "pending"
    before = any(task.node.name in run.break_before for task in run.tasks)
    return "interrupt_before" if before else "interrupt_after"


async def _sent(outcome: Any) -> Any:
    """What a manager's method gives, whether the manager is sync or async."""
    return await outcome if isawaitable(outcome) else outcome
