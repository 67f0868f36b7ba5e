"""Work that a task adds in mid-step: `@task` calls, and the branches of a node such as ToolNode.

Each has a key that does not depend on timing: its name, its arguments, and how many identical
calls came before. On a resume, a recorded result therefore goes only to the call that made it.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, TypeVar

from stepgraph._current import CURRENT_TASK
from stepgraph.channels.base import MISSING
from stepgraph.engine import hooks, imported, questions
from stepgraph.engine.crew import MOST_THREADS, Crew
from stepgraph.engine.driver import THREADS, Driver, asyncio_driver, within
from stepgraph.engine.pushes import push
from stepgraph.engine.supervision import supervise
from stepgraph.engine.task import Task
from stepgraph.errors import GraphBubbleUp, GraphInterrupt
from stepgraph.schema.copies import detached

if TYPE_CHECKING:
    from stepgraph.engine.action import Action
    from stepgraph.engine.journal import Journal
    from stepgraph.engine.plan import Node
    from stepgraph.schema.views import Keys
    from stepgraph.types import Interrupt

T = TypeVar("T")
Arguments = tuple[tuple[Any, ...], dict[str, Any]]

_PUSHED = "+pushed"


class Call(Task):
    """A part of a task. It has a value where a task has writes and routes."""

    value: Any = None
    pushed: tuple[tuple[str, Any], ...] = ()
    """The writes that it has made on its owner's behalf."""

    def __init__(self, caller: Task, node: Node, key: str, input: Any, driver: Driver) -> None:
        super().__init__(caller.run, node)
        self.caller = caller
        self.key = f"{caller.key}/{key}"
        self.input = input
        around = hooks.active.ambient_config()
        self.callbacks = around.get("callbacks") if around else caller.callbacks
        self.variables = copy_context()
        if around:
            hooks.active.enter(self.variables)
        self._driver = driver

    @property
    def owner(self) -> Task:
        return self.caller.owner

    @property
    def ns(self) -> tuple[str, ...]:
        """A `@task` lies within its caller. A branch stands beside it, under the same name."""
        outer = self.caller.ns
        return (
            *(outer[:-1] if self.node is self.caller.node else outer),
            f"{self.node.name}:{self.id}",
        )

    @property
    def driver(self) -> Driver:
        return self._driver

    async def attempt(self, action: Action | Callable[[Any], Any]) -> None:
        context = self.variables.copy()
        context.run(CURRENT_TASK.set, self)
        try:
            result = context.run(action if callable(action) else action[self._driver], self.input)
            if isawaitable(result):
                result = await within(context, result)
            if not self.restored and result is not None:
                self.value = result
        except Exception as error:
            self.fail(error)
        except BaseException as error:
            await self.escape(error)
        if self.reaches_out:
            await questions.conclude(self)

    def take(self, result: Any) -> None:
        self.value = result

    def outcome(self) -> list[Any]:
        return [self.value]

    def restore(self, outcome: Sequence[Any]) -> None:
        (self.value,), self.restored = outcome, True

    def cache_keys(self, input: Arguments, key_func: Callable[..., Any] | None) -> tuple[str, str]:
        return super().cache_keys(input, key_func and (lambda _: key_func(*input[0], **input[1])))

    def recall(self, recorded: Callable[[str], Any]) -> Any:
        """Its value from an earlier attempt, or `MISSING`. What it pushed then is pushed again."""
        value = recorded(str(self.key))
        if value is not MISSING and (pushed := recorded(f"{self.key}{_PUSHED}")) is not MISSING:
            push(self, pushed)
        return value

    def record(self, journal: Journal) -> bool:
        if self.error is None:
            if self.pushed:
                journal.called(self, self.pushed, _PUSHED)
            journal.called(self, self.value)
        return self.error is None

    def writes(self) -> dict[str, list[Any]]:
        return {}

    def update(self, keys: Keys, limited: bool) -> Any:
        return None if limited else self.value


class CallFuture(Future[T]):
    """The result of a `@task`: take it with `result()`, or await it."""

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


class Calls:
    """The `@task` calls of one task."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.counts: Counter[str] = Counter()
        self.place = imported.place_of(task)
        self.results: dict[str | int, Any] = {}
        """By key, so that a retry of the task repeats none of its finished calls."""
        self.running: dict[Call, Any] = {}
        self.asked: list[Interrupt] = []
        self.ended: Any = None
        self.threads = Crew(THREADS, (), self._run_on_thread, MOST_THREADS)

    def start(self, node: Node, arguments: Arguments) -> Any:
        task, run = self.task, self.task.run
        asyncio = sys.modules.get("asyncio")
        on_loop = bool(run.loop and asyncio and asyncio._get_running_loop() is run.loop)
        driver = asyncio_driver() if on_loop or (run.loop and not node.action.blocks) else THREADS
        call = Call(task, node, self._key(node, arguments), arguments, driver)
        if self.place:
            call.key, call.place = self.place.call(node.name, self._count("") - 1)
        future: Any = run.loop.create_future() if on_loop else CallFuture()
        if (value := self._recorded(call)) is not MISSING:
            future.set_result(value)
            return future
        task.progress()
        if run.slots:
            run.slots.lend(task)
        if on_loop:
            future = run.loop.create_task(self._run(call))
        elif asyncio and driver.is_async:
            future = asyncio.run_coroutine_threadsafe(self._run(call), run.loop)
        self.running[call] = future
        future.add_done_callback(lambda _: self._end(call))
        if not driver.is_async:
            self.threads.add(call)
        return future

    def _key(self, node: Node, arguments: Arguments) -> str:
        name = node.name
        if self.task.run.is_stored or self.task.node.policies.retry:
            from stepgraph.checkpoint.codec import fingerprint

            name = f"{name}:{fingerprint(arguments)[:16]}"
        return f"{name}:{self._count(name)}"

    def _count(self, name: str) -> int:
        with self.threads.lock:
            self.counts[name] += 1
            return self.counts[name]

    def _recorded(self, call: Call) -> Any:
        if journal := call.run.journal:
            return call.recall(journal.recorded)
        return call.recall(self._remembered) if self.results else MISSING

    def _remembered(self, key: str) -> Any:
        return detached(self.results.get(key, MISSING), records=True)

    async def _run(self, call: Call) -> Any:
        if (events := call.run.events) and events.of_tasks:
            events.task_starting(call, call.input)
        await supervise(call)
        if call.run.slots:
            await call.run.slots.reclaim(self.task, call.driver)
        self.task.progress()
        if call.error is not None:
            self.asked += questions.questions_in(call.error)
            raise call.error
        if self.task.node.policies.retry:
            self.results[call.key] = detached(call.value, records=True)
            self.results[f"{call.key}{_PUSHED}"] = call.pushed
        return call.value

    async def _run_on_thread(self, call: Any) -> None:
        future = self.running.get(call)
        if future and future.set_running_or_notify_cancel():
            try:
                value = await self._run(call)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(value)

    def _end(self, call: Call) -> None:
        future = self.running.pop(call)
        if isinstance(call.error, GraphBubbleUp) and not future.cancelled():
            future.exception()  # seen to by `finish`, so asyncio need not log it
        if self.ended:
            self.ended.set()

    async def finish(self, *, cancel: bool) -> list[Interrupt]:
        """Wait until none is running, and give the questions that they paused on."""
        self.ended = self.task.driver.signal()
        if cancel:
            self.cancel(only_async=True)
        try:
            while self.running:
                await self.ended.wait()
        except BaseException as error:
            await self.abandon(error)
            raise
        return self.asked

    async def abandon(self, error: BaseException) -> None:
        """Cancel them all. On a cancelled event loop, wait until those on it have unwound."""
        driver = self.task.driver
        self.ended = driver.signal()
        self.cancel()
        if isinstance(error, driver.cancellation):
            await driver.wait_out(
                self.ended, lambda: any(call.driver.is_async for call in list(self.running))
            )

    def cancel(self, *, only_async: bool = False) -> None:
        for call, future in list(self.running.items()):
            if not (only_async and call.node.action.blocks):
                call.abandon()
                future.cancel()

    def restart(self) -> None:
        self.counts.clear()
        self.asked = []


def start_call(task: Task, node: Node, arguments: Arguments) -> Any:
    """Start `node` on the arguments, and return a future."""
    if task.calls is None:
        task.calls = vars(task).setdefault("calls", Calls(task))
    task.reaches_out = True
    return task.calls.start(node, arguments)


async def run_branches(
    task: Task, branches: Mapping[str, Callable[[Task], Awaitable[T]]], driver: Driver, keep: bool
) -> list[T]:
    """For a native node: run `branches` side by side, and give their results in order.

    Each is given a task of its own, so its questions and subgraphs are its own. If one pauses or
    fails, and `keep` is set, the others' results are stored, and they do not run again.
    """
    # LangGraph keeps the answers and subgraphs of all the branches as the task's own, in order.
    if len(branches) == 1 or imported.place_of(task):
        return [await branch(task) for branch in branches.values()]
    journal = task.run.journal if keep else None
    calls = [Call(task, task.node, key, None, driver) for key in branches]
    for call, branch in zip(calls, branches.values(), strict=True):
        call.input = branch
        if journal and (value := call.recall(journal.recorded)) is not MISSING:
            call.restore([value])
    pending = [call for call in calls if not call.restored]
    if slots := task.run.slots:
        slots.lend(task)
    await Crew(driver, pending, _run_branch, slots.size if slots else MOST_THREADS).run()
    if slots:
        await slots.reclaim(task, driver)
    errors = [call.error for call in pending if call.error is not None]
    if not errors:
        return [call.value for call in calls]
    for call in pending:
        if journal and call.finished:
            call.record(journal)
    for error in errors:
        if not isinstance(error, GraphInterrupt):
            raise error
    raise questions.raised_in(task, [q for error in errors for q in questions.questions_in(error)])


async def _run_branch(call: Any) -> None:
    if slots := call.run.slots:
        await slots.enter(call)
    try:
        await call.attempt(lambda branch: branch(call))
    finally:
        if slots:
            slots.leave(call)
