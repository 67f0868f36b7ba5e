"""A run as a tree of spans: the graph, each attempt at a node or `@task`, and each router."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Literal, cast

from stepgraph.constants import START
from stepgraph.errors import ParentCommand

if TYPE_CHECKING:
    from stepgraph.engine.action import Action
    from stepgraph.engine.driver import Driver, Work
    from stepgraph.engine.machine import Run
    from stepgraph.engine.plan import Node
    from stepgraph.engine.task import Task

Side = Literal["process_inputs", "process_outputs"]


class Span:
    async def end(self, output: Any, error: BaseException | None) -> None: ...


class Watcher:
    """One party's view of one run. A task's spans start in the context that its code runs in."""

    sees_routers = True

    async def start_run(self, input: Any) -> Span | None:
        return None

    async def resumed(self) -> None: ...

    async def start_task(self, task: Task, input: Any) -> Span | None:
        return None

    async def start_router(self, task: Task, router: Action, input: Any) -> Span | None:
        return None

    def handlers(self, task: Task) -> Sequence[Any]:
        """Its callback handlers for the models and tools that a task calls. Each is a `Tap`."""
        return ()


class Watchers:
    """The tracer that the engine is given."""

    def __init__(self, run: Run, watchers: Sequence[Watcher]) -> None:
        self.run = run
        self.watchers = watchers
        self.sees_routers = any(watcher.sees_routers for watcher in watchers)

    async def around_run(self, input: Any, work: Work[None]) -> None:
        run, failure = self.run, None
        spans: list[Span | None] = []
        try:
            for watcher in self.watchers:
                spans.append(await watcher.start_run(input))
            try:
                await work
            except Exception:
                await self._hand_over_stream()
                raise
            await self._hand_over_stream()
        except BaseException as error:
            failure = error
            work.close()
            raise
        finally:
            await _end(spans, run.output, failure)

    async def _hand_over_stream(self) -> None:
        """`astream_events` stops reading a run's stream once it hears that the run has ended."""
        if (listener := self.run.listener) and listener.queue:
            await listener.deliver()

    async def resumed(self) -> None:
        for watcher in self.watchers:
            await watcher.resumed()

    async def attempt(self, task: Task, action: Action) -> None:
        node = task.node
        routed = node.routers and self.sees_routers
        if node.name == START and not routed:
            return await task.attempt(action)
        watched = _Watched(self.watchers, task, action)
        if routed:
            task.node = self._with_watched_routers(task)
        failure = None
        try:
            await task.attempt(cast("Action", watched))
        except BaseException as error:
            failure = error
            raise
        finally:
            task.node, output = node, watched.output
            failure = failure or task.error or watched.handed_up
            if output is None and failure is None:  # a subgraph or a cache writes for itself
                output = _written(task)
            await _end(watched.spans, output, failure)

    def _with_watched_routers(self, task: Task) -> Node:
        node = copy.copy(task.node)
        node.routers = tuple(
            replace(r, action=cast("Action", _WatchedRouter(self.watchers, task, r.action)))
            for r in node.routers
        )
        return node


class _Watched:
    """Stands in for a node's action. Its spans stay open until the routers have run."""

    output: Any = None
    handed_up: ParentCommand | None = None
    """A subgraph's command, which the task obeys and traces show as the way that it ended."""

    def __init__(self, watchers: Sequence[Watcher], task: Task, action: Action) -> None:
        self.watchers, self.task, self.action = watchers, task, action
        self.spans: list[Span | None] = []

    def __getitem__(self, driver: Driver) -> Callable[[Any], Work[Any]]:
        return self.call

    async def call(self, input: Any) -> Any:
        task = self.task
        shown = _written(task) if task.node.name == START else input
        for watcher in self.watchers:
            self.spans.append(await watcher.start_task(task, shown))
        return await self._act(input)

    async def _act(self, input: Any) -> Any:
        try:
            result = self.action[self.task.driver](input)
            if type(result) is not dict and isawaitable(result):
                result = await result
        except ParentCommand as command:
            self.handed_up = command
            raise
        self.output = result
        return result


class _WatchedRouter(_Watched):
    async def call(self, input: Any) -> Any:
        failure = None
        try:
            for watcher in self.watchers:
                self.spans.append(await watcher.start_router(self.task, self.action, input))
            return await self._act(input)
        except BaseException as error:
            failure = error
            raise
        finally:
            await _end(self.spans, self.output, failure)


def _written(task: Task) -> Any:
    return task.update(task.run.state.shown, limited=False)


async def _end(spans: list[Span | None], output: Any, error: BaseException | None) -> None:
    """End every span, innermost first, even if ending one raises."""
    while spans:
        if span := spans.pop():
            try:
                await span.end(output, error)
            except BaseException as raised:
                await _end(spans, None, raised)
                raise


def as_arguments(task: Task, input: Any) -> Any:
    """A task's input as traces show it: for a `@task`, its arguments by name."""
    if task.owner is task:
        return input
    args, kwargs = input
    try:
        bound = task.node.action.signature.bind_partial(*args, **kwargs)
    except TypeError:  # the call itself is about to say so
        return {"args": args, **kwargs}
    bound.apply_defaults()
    return dict(bound.arguments)


def under_policy(task: Task, side: Side, value: Any) -> Any:
    """What the node's `TracePolicy` lets a trace record."""
    process = getattr(task.node.spec.trace_policy, side, None)
    try:
        return process(value) if process else value
    except Exception:
        import logging

        logging.getLogger("stepgraph").exception("%s of node '%s' failed", side, task.node.name)
        return value
