"""The machine: one run of a graph, step by step.

A step runs the tasks that are due, each on the state as the step found it. If all of them
finish, their writes make the next state and their routes make the next tasks. Otherwise the run
halts, and the step is left as it was, to be taken up again.

Only `steps` and `Task.attempt` are on the path of every step. All else hides behind three tests:
`check_at` for what may stop a run, `supervised` for what wraps its tasks, and `observed` for what
is told of its steps.
"""

from __future__ import annotations

from collections.abc import Awaitable, Collection, Mapping, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from stepgraph._lazy import lazy
from stepgraph.checkpoint.log import ids
from stepgraph.constants import CONF
from stepgraph.engine import configs, limits, questions
from stepgraph.engine.driver import begin_within
from stepgraph.engine.plan import Node, Plan, by_order
from stepgraph.engine.supervision import report, run_tasks
from stepgraph.engine.task import Task
from stepgraph.engine.waiting import Waiting
from stepgraph.errors import (
    GraphBubbleUp,
    GraphInterrupt,
    ParentCommand,
)
from stepgraph.runtime import RunControl

if TYPE_CHECKING:
    from stepgraph.cache.base import BaseCache
    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.engine.driver import Driver
    from stepgraph.engine.events import Events
    from stepgraph.engine.graph import Graph
    from stepgraph.engine.handover import Trail
    from stepgraph.engine.hooks import Tracer
    from stepgraph.engine.journal import Journal
    from stepgraph.engine.slots import Slots
    from stepgraph.engine.state import State, Writes
    from stepgraph.engine.streams import Listener
    from stepgraph.schema.views import Keys, Values
    from stepgraph.store.base import BaseStore
    from stepgraph.types import Durability, Interrupt, Send

_is_finished = attrgetter("finished")


class _Lazily:
    """Gives a class with slots the `__dict__` that its lazy attributes need."""


@dataclass(slots=True, eq=False, repr=False)
class Run(_Lazily):
    graph: Graph
    driver: Driver
    config: configs.Config
    plan: Plan = field(init=False)
    state: State = field(init=False)
    configurable: Mapping[str, Any] = field(init=False)
    variables: Context = field(init=False)
    """The caller's context variables. Each task gets a copy."""

    # Set before it starts, by `launch`.
    lender: Task | None = None
    """The task that called it, which gives up its slot meanwhile."""
    parent: Task | None = None
    """That task again, unless this run has a thread of its own."""
    ordinal: int = 0
    """How many graphs that task had called before it."""
    context: Any = None
    saver: BaseCheckpointSaver | None = None
    durability: Durability = "async"
    store: BaseStore | None = None
    cache: BaseCache[Any] | None = None
    control: RunControl | None = None
    slots: Slots | None = None
    journal: Journal | None = None
    listener: Listener | None = None
    """The reader of this run's own stream."""
    events: Events | None = None
    tracer: Tracer | None = None
    trail: Trail | None = None
    loop: Any = None
    output_keys: Keys | None = None
    break_before: Collection[str] = ()
    break_after: Collection[str] = ()
    observed: bool = False
    """Whether anything is told of each step."""
    supervised: bool = False
    """Whether anything wraps each task."""

    # What changes as it goes.
    values: Values = field(init=False)
    tasks: list[Task] = field(init=False)
    step: int = 0
    """The number of the step that is about to run, or is running."""
    last_step: int = 0
    resumed_at: int | None = None
    check_at: int = 0
    interrupts: tuple[Interrupt, ...] | None = None
    """The open questions once the run has paused. At a breakpoint there are none."""
    output: Any = None

    def __post_init__(self) -> None:
        self.plan = plan = self.graph.plan
        self.state = plan.state
        self.configurable = self.config[CONF]
        self.variables = copy_context()

    async def steps(self) -> None:
        """Go on until nothing is due, the run pauses, or it raises."""
        while tasks := self.tasks:
            if self.step >= self.check_at:
                if self.driver.is_async and limits.out_of_breath(self):
                    await self.driver.sleep(0)
                if limits.stops_before_step(self):
                    self.interrupts = ()
                    return
            task, before = tasks[0], self.values
            node = task.node
            if len(tasks) > 1 or self.supervised or node.guarded or task.send:
                await run_tasks(self, tasks)
                if not all(map(_is_finished, tasks)):
                    break
                writes = self.apply(tasks)
                self.tasks = self.schedule(tasks)
            else:
                if not task.finished:
                    if waiting := begin_within(self.variables.copy(), task.work(node.action)):
                        await waiting
                    if self.observed:
                        report(task)
                    if task.error is not None:
                        break
                self.values, writes = task.after or task.settle(), task
                following = task.next + node.successors
                if len(following) > 1 or task.sends or self.plan.waits:
                    self.tasks = self.schedule(tasks)
                else:
                    self.tasks = [Task(self, following[0])] if following else []
            self.step += 1
            if self.observed:
                if waiting := self._tell_of_step(tasks, writes, before):
                    await waiting
                if self.break_after and limits.any_of(tasks, self.break_after):
                    self.interrupts = ()
                    return
        if tasks:
            self._halt()
        else:
            if self.step >= self.check_at:
                limits.check_recursion(self)
            if self.state.channels:
                self.values = self.state.finish(self.values)

    def _tell_of_step(
        self, done: list[Task], writes: Writes, before: Values
    ) -> Awaitable[None] | None:
        """Record and report a step. If that means waiting, give what to wait for."""
        if self.trail:
            self.trail.extend(done, writes, before, self.values)
        if self.parent:
            self.parent.progress()
        if self.journal and self.journal.step(done, writes, before):
            return self._commit_and_report(writes, before)
        return self.events.step_ended(writes, before) if self.events else None

    async def _commit_and_report(self, writes: Writes, before: Values) -> None:
        assert self.journal
        await self.journal.flush(self.driver)
        if self.events and (waiting := self.events.step_ended(writes, before)):
            await waiting

    def apply(self, tasks: Sequence[Task]) -> Writes:
        """Make the next state from the tasks' writes."""
        if len(tasks) == 1:
            self.values = tasks[0].after or tasks[0].settle()
            return tasks[0]
        try:
            writes = self.state.combine(tasks)
            after = self.state.apply(self.values, writes, self.observed)
            if self.state.model:
                self.state.validate(self.values, after, writes, tasks)
        except Exception as error:
            if self.journal:
                self.journal.refused(tasks, error)
            raise
        self.values = after
        return writes

    def values_so_far(self) -> Values:
        """The state of a halted step, with what its finished tasks wrote, if that fits together."""
        if finished := [task for task in self.tasks if task.finished]:
            with suppress(Exception):
                return self.state.preview(self.values, self.state.combine(finished))
        return self.values

    def schedule(self, done: Sequence[Task]) -> list[Task]:
        """The tasks that follow, in the order that their writes will be reduced."""
        nodes: list[Node] = []
        sends: list[Send] = []
        for task in done:
            nodes += task.next + task.node.successors
            sends += task.sends
        if self.plan.waits:
            nodes = self.waiting.release(done, nodes, busy=bool(sends))
        return self.tasks_for(nodes, sends) if nodes or sends else []

    def tasks_for(self, nodes: Collection[Node], sends: Sequence[Send]) -> list[Task]:
        ordered = sorted(set(nodes), key=by_order) if len(nodes) > 1 else nodes
        tasks = [Task(self, node) for node in ordered]
        for index, send in enumerate(sends):
            task = Task(self, self.plan.nodes[send.node])
            task.send, task.key = send, index
            if type(send.arg) is dict:
                task.sent = send.arg.copy()
            tasks.append(task)
        return tasks

    def _halt(self) -> None:
        """A failure outranks a pause, and a pause outranks leaving for the parent."""
        errors = [task.error for task in self.tasks if task.error is not None]
        for error in errors:
            if not isinstance(error, GraphBubbleUp):
                raise error
        if any(isinstance(error, GraphInterrupt) for error in errors):
            self.interrupts = questions.distinct(
                q for e in errors for q in questions.questions_in(e)
            )
            return
        for error in errors:
            if not isinstance(error, ParentCommand):
                raise error
        leaving = [command for error in errors for command in error.args]
        action = next(task.node.action for task in self.tasks if task.error is not None)
        raise ParentCommand(*(action.target.leave(self, leaving) if action.is_native else leaving))

    @property
    def cancelled(self) -> bool:
        task = self.lender
        return bool(task and (task.abandoned or task.owner.abandoned or task.run.cancelled))

    @property
    def is_stored(self) -> bool:
        """Whether it, or a graph around it, may be resumed."""
        return bool(self.journal or (self.parent and self.parent.run.is_stored))

    def shared_control(self) -> RunControl:
        """The run's control, made now if the caller gave none."""
        if self.control is None:
            self.control = self.parent.run.shared_control() if self.parent else RunControl()
            self.check_at = limits.EVERY_STEP
        return self.control

    @lazy
    def waiting(self) -> Waiting:
        return Waiting(self.plan)

    @lazy
    def answers(self) -> questions.Answers:
        """What `Command(resume=...)` brought, by question."""
        return self.parent.run.answers if self.parent else {}

    @lazy
    def ns(self) -> tuple[str, ...]:
        if not self.parent:
            return ()
        ns = (*self.parent.ns, str(self.ordinal)) if self.ordinal else self.parent.ns
        return stateful_ns(ns) if self.graph.checkpointer is True else ns

    @property
    def thread_id(self) -> str | None:
        given = self.configurable.get("thread_id")
        return None if given is None else str(given)

    @lazy
    def origin(self) -> str:
        """Tells this call from every other, and is the same when its parent's task runs again."""
        return f"{self.parent.id}:{self.ordinal}" if self.parent else f"{ids.now()}:{id(self)}"

    @property
    def seed(self) -> int:
        """What the ids of the current step's tasks are made from."""
        if self.journal:
            return self.journal.checkpoint.seed
        return int(ids.digest(f"{self.origin}:{self.step}", 8), 16) >> 4

    @property
    def position(self) -> int:
        return (self.journal and self.journal.checkpoint.position) or self.seed


def stateful_ns(ns: Sequence[str]) -> tuple[str, ...]:
    return tuple(part.partition(":")[0] for part in ns)
