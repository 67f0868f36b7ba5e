"""The machine: one run of a graph, step by step.

A step runs the tasks that are due, each on the state as the step found it. If all of them
finish, their writes make the next state and their routes make the next tasks. Otherwise the run
halts, and the step is left as it was, to be taken up again.

Only `_steps` and `Task.attempt` are on the path of every step. All else hides behind two tests:
`check_at` for what may stop a run, and `supervised` for what watches it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from stepgraph._lazy import lazy
from stepgraph.checkpoint.log import ids
from stepgraph.constants import CONF
from stepgraph.engine import configs, questions
from stepgraph.engine.driver import Abandoned
from stepgraph.engine.plan import Node, by_order
from stepgraph.engine.supervision import run_tasks
from stepgraph.engine.task import Task
from stepgraph.engine.waiting import Waiting
from stepgraph.errors import (
    GraphBubbleUp,
    GraphDrained,
    GraphInterrupt,
    GraphRecursionError,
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
    from stepgraph.engine.state import Writes
    from stepgraph.engine.streams import Listener
    from stepgraph.schema.views import Keys, Values
    from stepgraph.store.base import BaseStore
    from stepgraph.types import Durability, Interrupt, Send

_STEPS_BETWEEN_BREATHS = 128
"""Nodes that never wait would otherwise keep an event loop from everything else."""
_ALWAYS = -2


class Run:
    # Set up before it starts, by `launch`. What a run does not use stays at these defaults.
    parent: Task | None = None
    """The task that called it, if it is a subgraph of the same thread."""
    ordinal = 0
    """How many graphs that task had called before it."""
    lender: Task | None = None
    """The task that called it, on any thread, and that gives up its slot meanwhile."""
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
    supervised = False

    # What changes as it goes.
    values: Values
    tasks: list[Task]
    step = 0
    """The number of the step that is about to run, or is running."""
    last_step = 0
    resumed_at: int | None = None
    check_at = _ALWAYS
    interrupts: tuple[Interrupt, ...] | None = None
    """The open questions once the run has paused. At a breakpoint there are none."""
    output: Any = None

    def __init__(self, graph: Graph, driver: Driver, config: configs.Config) -> None:
        self.graph = graph
        self.plan = graph.plan
        self.state = graph.plan.state
        self.driver = driver
        self.config = config
        self.configurable: Mapping[str, Any] = config[CONF]
        self.variables = copy_context()

    async def steps(self) -> None:
        """Go on until nothing is due, the run pauses, or it raises."""
        while tasks := self.tasks:
            if self.step >= self.check_at and await self._stops_before_step():
                return None
            task = tasks[0]
            if len(tasks) > 1 or self.supervised or task.node.guarded or task.send:
                await run_tasks(self, tasks)
                if not all(task.finished for task in tasks):
                    return self._halt()
            else:
                await task.attempt(task.node.action)
                if task.error:
                    return self._halt()
            before = self.values
            writes = self.apply(tasks)
            self.tasks = self.schedule(tasks)
            self.step += 1
            if self.supervised and await self._stops_after_step(tasks, writes, before):
                return None
        self._check_limit()

    def apply(self, tasks: Sequence[Task]) -> Writes:
        """Make the next state from the tasks' writes."""
        if len(tasks) == 1:
            self.values = tasks[0].after or tasks[0].settle()
            return tasks[0]
        try:
            writes = self.state.combine(tasks)
            after = self.state.apply(self.values, writes, self.supervised)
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
                return self.state.apply(self.values, self.state.combine(finished), protect=True)
        return self.values

    def schedule(self, done: Sequence[Task]) -> list[Task]:
        """The tasks that follow, in the order that their writes will be reduced."""
        nodes: list[Node] = []
        sends: list[Send] = []
        for task in done:
            nodes += task.next or task.node.successors
            if task.next:
                nodes += task.node.successors
            if task.sends:
                sends += task.sends
        if self.plan.waits:
            nodes = self.waiting.release(done, nodes, busy=bool(sends))
        if len(nodes) == 1 and not sends:
            return [Task(self, nodes[0])]
        return self.tasks_for(nodes, sends)

    def tasks_for(self, nodes: Collection[Node], sends: Sequence[Send]) -> list[Task]:
        tasks = [Task(self, node) for node in sorted(set(nodes), key=by_order)]
        for index, send in enumerate(sends):
            task = Task(self, self.plan.nodes[send.node])
            task.send, task.index = send, index
            tasks.append(task)
        return tasks

    async def _stops_before_step(self) -> bool:
        self._check_limit()
        if (
            self.break_before
            and self.step != self.resumed_at
            and _any_in(self.tasks, self.break_before)
        ):
            self.interrupts = ()
            return True
        if self.lender and self.cancelled:
            raise Abandoned
        if self.control and self.control.drain_requested and self._may_drain():
            raise GraphDrained(self.control.drain_reason or "shutdown")
        if managed := self.state.managed:
            left = self.last_step - self.step
            self.values = self.values | {name: value(left) for name, value in managed.items()}
        if (
            self.driver.is_async
            and self.step % _STEPS_BETWEEN_BREATHS == _STEPS_BETWEEN_BREATHS - 1
        ):
            await self.driver.sleep(0)
        if not (self.break_before or self.lender or self.control or managed):
            breath = self.step + 1 | _STEPS_BETWEEN_BREATHS - 1
            self.check_at = min(self.last_step + 1, breath)
        return False

    async def _stops_after_step(self, done: list[Task], writes: Writes, before: Values) -> bool:
        if self.trail:
            self.trail.extend(done, writes, before, self.values)
        if journal := self.journal:
            journal.step(done, writes, before)
            if journal.session.must_flush():
                await journal.flush(self.driver)
        if self.events:
            self.events.step_ended(writes, before)
            await self.events.pace()
        if self.parent:
            self.parent.progress()
        if self.break_after and _any_in(done, self.break_after):
            self.interrupts = ()
        return self.interrupts is not None

    def _check_limit(self) -> None:
        if self.step > self.last_step:
            limit = self.config.get("recursion_limit", configs.RECURSION_LIMIT)
            due = f", with '{self.tasks[0].node.name}' still to run" if self.tasks else ""
            raise GraphRecursionError(
                f"Recursion limit of {limit} reached without hitting a stop condition{due}. If "
                "the graph is meant to take more steps, raise `recursion_limit` in its config."
            )

    def _may_drain(self) -> bool:
        """A subgraph that is not saved as it goes must finish, or its steps would be run twice."""
        if self.tasks[0].node is self.plan.start:
            return False
        return not self.parent or bool(self.journal and not self.journal.session.at_exit)

    def _halt(self) -> None:
        """A failure outranks a pause, and a pause outranks leaving for the parent."""
        errors = [task.error for task in self.tasks if task.error]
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
        raise ParentCommand(*(command for error in errors for command in error.args))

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
            self.check_at = _ALWAYS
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


def _any_in(tasks: Sequence[Task], names: Collection[str]) -> bool:
    return any(task.node.name in names for task in tasks)
