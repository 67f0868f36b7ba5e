"""A run as langchain-core's callbacks see it: nested chains, labelled as LangGraph labels them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import AsyncCallbackManager, CallbackManager
from langchain_core.runnables import config as runnable_config
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.base import AsyncBaseTracer, BaseTracer
from langchain_core.utils.uuid import uuid7

from stepgraph import callbacks as lifecycle
from stepgraph.bridge.ambient import CURRENT_CONFIG
from stepgraph.bridge.event_streams import EVENT_STREAMS, make_inline, send_chunk
from stepgraph.bridge.taps import without_taps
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

    def child(self, tags: Sequence[str] = (), kind: Any = CallbackManager) -> Any:
        """The callbacks for what runs inside it. `get_child` does the same, more slowly."""
        outer = self.manager
        return kind(
            outer.inheritable_handlers.copy(),
            outer.inheritable_handlers.copy(),
            self.id,
            tags=[*tags, *outer.inheritable_tags],
            inheritable_tags=outer.inheritable_tags.copy(),
            metadata=outer.inheritable_metadata.copy(),
            inheritable_metadata=outer.inheritable_metadata.copy(),
        )

    async def end(self, output: Any, error: BaseException | None) -> None:
        if not self.started:
            return
        started, redacted = self.started.pop()
        try:
            if error:
                await _sent(started.on_chain_error(error))
            elif self.redact and redacted:
                await _sent(started.on_chain_end(self.redact("process_outputs", output)))
            else:
                await _sent(started.on_chain_end(output))
        finally:  # the other audience hears of the end, even if this one raised or was cancelled
            await Chain.end(self, output, error)


class Chains(Watcher, Span):
    def __init__(self, run: Run, manager: Any) -> None:
        self.run = run
        self.chain = Chain(manager)
        self.tasks: dict[Task, _TaskChain] = {}
        known = *manager.inheritable_handlers, *getattr(run.config.get("callbacks"), "handlers", ())
        self.switched_on = [
            one
            for one in manager.handlers
            if not (one in known or isinstance(one, LangChainTracer))
        ]
        """Handlers such as that of `collect_runs`, which are added to each run, not inherited.

        A LangSmith tracer is always inherited, although as another copy of itself.
        """

    @classmethod
    def of(cls, run: Run) -> Chains | None:
        config = run.config
        metadata = {"ls_integration": "langgraph", **configs.run_metadata(run)}
        manager = _manager(run.driver, config.get("callbacks"), config.get("tags"), metadata)
        if settings := configs.settings(run):
            _forget(manager, settings.keys() - metadata.keys())
        make_inline(manager.handlers)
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
        metadata = configs.metadata_of(task)
        if task.owner is task:
            manager = self._inside(self.chain, f"graph:step:{self.run.step}", task)
            manager.metadata |= metadata
            manager.inheritable_metadata |= metadata
        else:
            manager = _manager(task.driver, task.callbacks, self.run.config.get("tags"), metadata)
        if task.node.name == START:
            manager.add_tags([TAG_HIDDEN])
        chain = self.tasks[task] = _TaskChain(self, task, manager)
        await chain.start(task.node.name, as_arguments(task, input))
        _report_to(chain.child(["seq:step:1"]), task)
        return chain

    async def start_router(self, task: Task, router: Action, input: Any) -> Span | None:
        node = self.tasks[task]
        node.steps += 1
        tag = f"seq:step:{node.steps}"
        if router.function is None:  # a Runnable or a graph reports itself
            _report_to(node.child([tag]), task)
            return None
        chain = Chain(self._inside(node, tag, task))
        await chain.start(router.name, input)
        _report_to(chain.child(), task)
        return chain

    def _inside(self, outer: Chain, tag: str, task: Task) -> Any:
        manager = outer.child([tag], _kind(task.driver))
        manager.handlers += self.switched_on
        return manager


class _TaskChain(Chain):
    def __init__(self, graph: Chains, task: Task, manager: Any) -> None:
        policy = task.node.spec.trace_policy
        super().__init__(manager, partial(under_policy, task) if policy else None)
        self.graph, self.task = graph, task
        self.outer_callbacks = task.callbacks
        self.steps = 1 if task.node.name == START else 2
        """LangGraph numbers a node's parts: its function, its writes, and then each router."""

    async def end(self, output: Any, error: BaseException | None) -> None:
        del self.graph.tasks[self.task]
        self.task.callbacks = self.outer_callbacks
        if error is None:
            send_chunk(self.manager.handlers, self.id, output)
        await super().end(output, error)


def _report_to(callbacks: Any, task: Task) -> None:
    """Put what the task calls from now on under `callbacks`. Call it in the task's context."""
    task.callbacks = callbacks
    vars(task).pop("config", None)
    if any(isinstance(handler, LangChainTracer) for handler in callbacks.handlers):
        runnable_config._set_config_context({"callbacks": callbacks})  # for `@traceable`
        runnable_config.var_child_runnable_config.set(CURRENT_CONFIG)  # type: ignore[arg-type]


def _kind(driver: Driver) -> type[CallbackManager | AsyncCallbackManager]:
    return AsyncCallbackManager if driver.is_async else CallbackManager


def _manager(driver: Driver, parent: Any, tags: Any, metadata: Any) -> Any:
    """With whatever has been switched on in the present context."""
    callbacks = without_taps(parent)
    return _kind(driver).configure(callbacks, inheritable_tags=tags, inheritable_metadata=metadata)


def _forget(manager: Any, settings: set[str]) -> None:
    """Drop the labels that a chain around the graph has made of `configurable` values."""

    def without_settings(handler: Any) -> Any:
        labels = handler.tracing_metadata if isinstance(handler, LangChainTracer) else None
        if labels and not settings.isdisjoint(labels):
            handler = copy.copy(handler)
            handler.tracing_metadata = {n: v for n, v in labels.items() if n not in settings}
        return handler

    manager.handlers = list(map(without_settings, manager.handlers))
    manager.inheritable_handlers = list(map(without_settings, manager.inheritable_handlers))
    manager.remove_metadata(settings & {"model"})


def _is_tracer(handler: Any) -> bool:
    records = isinstance(handler, BaseTracer | AsyncBaseTracer)
    return records and not isinstance(handler, EVENT_STREAMS)


def _pause(run: Run) -> str:
    if any(task.error for task in run.tasks):
        return "pending"
    before = any(task.node.name in run.break_before for task in run.tasks)
    return "interrupt_before" if before else "interrupt_after"


async def _sent(outcome: Any) -> Any:
    """What a manager's method gives, whether the manager is sync or async."""
    return await outcome if type(outcome) is CoroutineType else outcome
