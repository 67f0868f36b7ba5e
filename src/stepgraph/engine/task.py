"""One run of one node: call it, read what it returned, and ask its routers where to go.

An attempt never raises. A failure, a pause or a command for the parent becomes `task.error`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import isawaitable
from time import monotonic
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from stepgraph._current import CURRENT_TASK
from stepgraph._lazy import lazy
from stepgraph.checkpoint.log import ids
from stepgraph.constants import PREVIOUS
from stepgraph.engine import configs, questions
from stepgraph.engine.crew import Job
from stepgraph.engine.driver import Driver, begin_within
from stepgraph.engine.limits import EVERY_STEP
from stepgraph.engine.results import read_command, read_result, write_all
from stepgraph.engine.routes import follow
from stepgraph.engine.state import Writes
from stepgraph.engine.task_runtime import runtime_of
from stepgraph.engine.tracebacks import add_note
from stepgraph.errors import GraphBubbleUp, NodeError, ParentCommand
from stepgraph.types import Command, Interrupt, Send

if TYPE_CHECKING:
    from stepgraph.engine.action import Action
    from stepgraph.engine.calls import Calls
    from stepgraph.engine.imported import Place
    from stepgraph.engine.journal import Journal
    from stepgraph.engine.machine import Run
    from stepgraph.engine.plan import Node
    from stepgraph.schema.views import Keys, Values

_set_current = CURRENT_TASK.set


class Task(Writes, Job):
    """What few steps read has a class-level default, which is free to set up but slow to read."""

    send: Send | None
    key: str | int
    """Names it within its step: its node's name, or its place among the `Send`s."""
    sent: dict[str, Any] | None = None
    """The dict that its `Send` carried, before the node could change it."""
    failure: NodeError | None = None
    """The error that it is handling, once its node has given way to an error handler."""
    gave_runtime = False
    tries = 1
    first_tried: float | None = None
    restored = False
    """Whether its outcome came from a cache or a journal."""
    last_progress = 0.0
    refreshes = False
    took_thread = False
    """Whether its native node has begun sync work, which cannot be stopped."""
    callbacks: Any = None
    """Set by a tracer, for what the node runs."""

    # What an attempt leaves behind, besides its writes.
    input: Any
    after: Values | None
    """The state with only this task's writes, if its routers needed that."""
    next: tuple[Node, ...]
    sends: Sequence[Send]
    chosen: tuple[int, int] | None = None
    """How many of `next` and of `sends` came from gotos. The rest came from routers."""
    shown: dict[str, Any] | None = None
    """What streams show for a key, where that is not its write."""
    asked = 0
    questions: tuple[Interrupt, ...] = ()
    calls: Calls | None = None
    place: Place | None = None
    """Set on a call that LangGraph may have begun."""
    children = 0
    """How many graphs it has called."""
    outputs: dict[int, dict[str, Any]] | None = None
    """What they last gave it, by graph."""
    running: tuple[Run, ...] = ()
    """Those that have not yet ended."""
    reaches_out: bool
    """Whether it has left questions or calls, which must be seen to before it ends."""

    def __init__(self, run: Run, node: Node) -> None:
        self.run = run
        self.node = node
        self.key = node.name
        self.sets = {}
        self.input = self.send = self.merges = self.after = self.error = None
        self.next = self.sends = ()
        self.reaches_out = self.finished = False

    async def attempt(self, action: Action) -> None:
        if waiting := begin_within(self.run.variables.copy(), self.work(action)):
            await waiting

    async def work(self, action: Action) -> None:
        """The body of an attempt, which must run in context variables of its own."""
        _set_current(self)
        run, node = self.run, self.node
        driver, view = run.driver, node.view
        try:
            self.input = input = view(run.values) if self.send is None else self.send.arg
            try:
                result = action[driver](input)
                if type(result) is not dict and type(result) is not Command and _is_pending(result):
                    result = await result
            except ParentCommand as handed_up:
                result = list(handed_up.args)
            if type(result) is dict and result is not input and not run.state.wrap:
                write_all(self, result)
            elif type(result) is Command:
                read_command(self, result)
            elif result is not None:
                read_result(self, result)
            for router in node.routers:
                given = after = self.after = self.after or self.settle()
                if router.view:
                    given = router.view(after)
                fields = router.snapshot and (after if router.sees_all else router.snapshot(given))
                choice = router.action[driver](given)
                if type(choice) is not str and _is_pending(choice):
                    choice = await choice
                if fields is not None:
                    router.refuse_write(node, fields, given)
                if type(choice) is str and choice in router.routes:
                    self.next += router.routes[choice]
                else:
                    follow(self, choice, router)
        except Exception as error:
            self.fail(error)
        except BaseException as error:
            await self.escape(error)
        if self.reaches_out:
            await questions.conclude(self)

    def settle(self) -> Values:
        """The state before the step, plus this task's writes."""
        run = self.run
        state = run.state
        if not self.merges and state.is_plain:
            return run.values | self.sets
        if len(run.tasks) > 1 or (self.node.guarded and self.node.routers):
            after = state.preview(run.values, self)
        else:
            after = state.apply(run.values, self, run.observed)
        if state.model:
            state.validate(run.values, after, self, (self,))
        return after

    def show_as(self, name: str, value: Any) -> None:
        self.shown = {**(self.shown or {}), name: value}

    def fail(self, error: Exception) -> None:
        if isinstance(error, RuntimeError) and isinstance(error.__cause__, StopIteration):
            error = error.__cause__ if "coroutine raised" in str(error) else error
        if not isinstance(error, GraphBubbleUp):
            note = f"In node '{self.node.name}', at step {self.run.step}."
            if type(error) is KeyError and (key := self._unwritten(error.args)):
                note += f" Neither the input nor a node has written the key '{key}' yet."
            add_note(error, note)
        self.error = error

    def _unwritten(self, names: Sequence[Any]) -> str | None:
        keys, values = self.run.state.keys, self.run.values
        return next((n for n in names if type(n) is str and n in keys and n not in values), None)

    async def escape(self, error: BaseException) -> None:
        """Let a cancellation pass, taking down what the task started."""
        if failure := self.driver.as_failure(error, self.node.name):
            return self.fail(failure)
        if self.calls:
            await self.calls.abandon(error)
        raise error

    def abandon(self) -> None:
        """A thread cannot be stopped, but the graphs that it is running can, at their next step."""
        self.abandoned = True
        for run in self.running:
            run.check_at = EVERY_STEP
            for task in getattr(run, "tasks", ()):
                task.abandon()

    def reset(self) -> None:
        """Forget an attempt, in order to make another."""
        self.sets, self.merges, self.edited, self.prevalidated = {}, None, frozenset(), False
        self.error = self.after = self.chosen = self.shown = None
        self.next = self.sends = self.questions = ()
        self.asked = self.children = 0
        self.abandoned = self.restored = self.gave_runtime = False
        if self.calls:
            self.calls.restart()
        for derived in ("config", "ordinals"):
            vars(self).pop(derived, None)

    # What streams show of it.

    def peek(self) -> Any:
        """The input that it is about to be given."""
        return self.node.view(self.run.values) if self.send is None else self.send.arg

    def writes(self) -> dict[str, list[Any]]:
        writes = {name: [value] for name, value in self.sets.items()}
        if self.merges:
            writes |= self.merges
        if self.shown:
            many = self.merges if self.node.action.function and self.merges else {}
            writes |= {n: [v] for n, v in self.shown.items() if len(many.get(n, ())) < 2}
        return writes

    def update(self, keys: Keys, limited: bool) -> Any:
        """Its `updates` event. Several writes to one key make a list of updates."""
        if not (self.merges or self.shown or limited or type(keys) is str):
            return self.sets.copy() or None
        writes = self.writes()
        if isinstance(keys, str):
            values = writes.get(keys, [None])
            return values if len(values) > 1 else values[0]
        pairs = [(n, value) for n, values in writes.items() if n in keys for value in values]
        update = dict(pairs)
        return update or None if len(update) == len(pairs) else [dict([pair]) for pair in pairs]

    # What caches and journals keep of it.

    def take(self, result: Any) -> None:
        read_result(self, result)

    def outcome(self) -> list[Any]:
        next = [node.name for node in self.next]
        return [self.sets, self.merges, next, list(self.sends), self.chosen]

    def restore(self, outcome: Sequence[Any]) -> None:
        self.sets, self.merges, next, self.sends, self.chosen = outcome
        self.next = tuple(map(self.run.plan.node, next))
        self.restored = True

    def cache_keys(self, input: Any, key_func: Callable[..., Any] | None) -> tuple[str, str]:
        """The key of a result that follows from the input, and of one that is this caller's own."""
        from stepgraph.checkpoint.codec import fingerprint

        shared = fingerprint(key_func(input) if key_func else input, strict=True)
        if key_func:
            return shared, shared
        return shared, fingerprint([shared, self.run.context, configs.settings(self.run)])

    @property
    def saw_its_caller(self) -> bool:
        """Whether context or config may have reached it, or anything that it started."""
        return bool(self.children or self.calls or self.gave_runtime or "config" in vars(self))

    def record(self, journal: Journal) -> bool:
        """Note how it ended, and say whether there was anything to note."""
        return journal.task_ended(self)

    # What the node can ask for. Each is made when it is first wanted.

    @lazy
    def id(self) -> str:
        return ids.task_id(self.run.seed, self.key)

    @property
    def ns(self) -> tuple[str, ...]:
        return (*self.run.ns, f"{self.node.name}:{self.id}")

    @property
    def owner(self) -> Task:
        """The task of the step that this one is, or is a part of."""
        return self

    @property
    def blocks(self) -> bool:
        return self.took_thread or bool(self.node.action.blocks)

    @property
    def driver(self) -> Driver:
        return self.run.driver

    @lazy
    def config(self) -> dict[str, Any]:
        return configs.for_task(self)

    runtime = property(runtime_of)
    """Not kept, since that cycle would leave the whole run to the garbage collector."""

    @property
    def previous(self) -> Any:
        return self.run.values.get(PREVIOUS)

    def innermost_config(self) -> dict[str, Any]:
        """The config of the Runnable that the node is inside of, or else the node's."""
        return configs.ambient() or self.config

    def ask(self, value: Any, response_schema: Any) -> Any:
        return questions.ask(self, value, response_schema)

    def write(self, chunk: Any) -> None:
        self.progress()
        if self.run.events:
            self.run.events.emit("custom", chunk)

    def heartbeat(self) -> None:
        self.last_progress = monotonic()

    def progress(self) -> None:
        """Report a sign of life to every idle timeout that is waiting on this task."""
        task: Task | None = self
        while task:
            for watched in (task, task.owner):
                if watched.refreshes:
                    watched.heartbeat()
            task = task.run.parent


def _is_pending(result: Any) -> bool:
    return type(result) is CoroutineType or (hasattr(result, "__await__") and isawaitable(result))
