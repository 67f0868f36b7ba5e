"""What a run tells its listeners. An event is built only if one of them wants it."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from threading import get_ident
from typing import TYPE_CHECKING, Any

from stepgraph.constants import INTERRUPT, START
from stepgraph.engine import configs
from stepgraph.engine.boundary import typed
from stepgraph.engine.questions import questions_in
from stepgraph.errors import GraphBubbleUp
from stepgraph.schema.views import Keys, Values, project

if TYPE_CHECKING:
    from stepgraph.checkpoint.log.records import Checkpoint
    from stepgraph.engine.machine import Run
    from stepgraph.engine.state import Writes
    from stepgraph.engine.streams import Listener
    from stepgraph.engine.task import Task
    from stepgraph.types import Interrupt

_BACKLOG = 1024
"""How far a subgraph may run ahead of the reader, in events."""


class Events:
    def __init__(self, run: Run, listeners: Sequence[Listener]) -> None:
        self.run = run
        self.ns = run.ns
        self.listeners = listeners
        self.modes = frozenset().union(*(listener.modes for listener in listeners))
        self.of_values = [(one, self._keys(one)) for one in listeners if "values" in one.modes]
        self.of_updates = [(one, self._keys(one)) for one in listeners if "updates" in one.modes]
        self.of_tasks = not self.modes.isdisjoint(("tasks", "debug"))
        self.of_checkpoints = not self.modes.isdisjoint(("checkpoints", "debug"))
        self.of_nodes = self.of_tasks or bool(run.listener and run.listener.live)
        """Whether there may be events to hand over before a node has ended."""
        self.turn: Checkpoint | None = None

    @classmethod
    def of(cls, run: Run, own: list[Listener], caller: Task | None) -> Events | None:
        output = run.plan.output
        for listener in own:
            listener.keys = run.output_keys or (output.keys if output.private else None)
        outer = caller.run.events.listeners if caller and caller.run.events else ()
        listeners = own + [listener for listener in outer if listener.subgraphs]
        return cls(run, listeners) if listeners else None

    def _keys(self, listener: Listener) -> Keys:
        run = self.run
        if listener is run.listener:
            return listener.keys or run.state.shown
        keys = run.plan.output.keys if run.plan.output.private else run.state.shown
        if listener.keys is None:
            return keys
        allowed = [listener.keys] if isinstance(listener.keys, str) else listener.keys
        return [name for name in ([keys] if isinstance(keys, str) else keys) if name in allowed]

    def emit(self, mode: str, data: Any) -> None:
        for listener in self.listeners:
            if mode in listener.modes:
                listener.put(self.ns, mode, data)

    def _pace(self) -> Awaitable[None] | None:
        """Between steps: hand over this run's events, and do not outrun an outer reader."""
        run = self.run
        own = run.listener
        if run.lender and any(len(one.queue) > _BACKLOG for one in self.listeners):
            return self._let_readers_catch_up()
        # The last events wait until the thread is stored, so that editing them cannot change it.
        return own.deliver() if own and own.queue and (run.tasks or not run.journal) else None

    async def _let_readers_catch_up(self) -> None:
        run = self.run
        for listener in self.listeners:
            if listener is run.listener:
                await listener.deliver()
            elif run.driver.is_async or get_ident() != listener.thread:
                while len(listener.queue) > _BACKLOG and not (listener.closed or run.cancelled):
                    await run.driver.sleep(0.001)

    def begun(self) -> Awaitable[None] | None:
        run = self.run
        self.turn = run.journal.held if run.journal else None
        if not (run.tasks and run.tasks[0].node is run.plan.start):
            self._values(None)
            self._checkpoint()
        return self._pace()

    def tasks_starting(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            if task.node.name == START:
                continue
            if task.finished:
                self._update(task)
            elif self.of_tasks:
                self.task_starting(task, task.peek())

    def task_starting(self, task: Task, input: Any) -> None:
        payload = {
            "id": task.id,
            "name": task.node.name,
            "input": input,
            "triggers": configs.triggers(task),
        }
        if metadata := configs.user_metadata(task):
            payload["metadata"] = metadata
        self._debug("tasks", "task", self.run.step, payload)

    def task_ended(self, task: Task) -> None:
        if task.key == START:
            return
        if task.error is None:
            self._update(task)
        if self.of_tasks:
            writes = task.writes() if task.error is None else {}
            payload = {
                "id": task.id,
                "name": task.node.name,
                "error": None if isinstance(task.error, GraphBubbleUp) else task.error,
                "result": as_result(writes, self.run.state.shown),
                "interrupts": [asdict(question) for question in questions_in(task.error)],
            }
            self._debug("tasks", "task_result", self.run.step, payload)

    def step_ended(self, writes: Writes, before: Values) -> Awaitable[None] | None:
        if self.of_checkpoints and self.turn:
            self._checkpoint(self.turn, before)
            self.turn = None
        if self.of_values:
            self._values(writes.written())
        if self.of_checkpoints:
            self._checkpoint()
        return self._pace()

    def paused(self) -> None:
        run = self.run
        asked = [questions for task in run.tasks if (questions := questions_in(task.error))]
        for questions in asked or ([] if run.parent else [()]):
            for listener, _ in self.of_updates:
                listener.put(self.ns, "updates", {INTERRUPT: questions})
            if questions:
                self._values(None, questions)
        finished = [task for task in run.tasks if task.finished]
        if finished and not run.parent:
            self._values({n for task in finished for n in task.written()}, (), run.values_so_far())

    def _update(self, task: Task) -> None:
        for listener, keys in self.of_updates:
            event = {task.node.name: task.update(keys, listener.keys is not None)}
            if task.restored:
                event["__metadata__"] = {"cached": True}
            listener.put(self.ns, "updates", event)

    def _values(
        self,
        written: set[str] | None,
        questions: tuple[Interrupt, ...] = (),
        values: Values | None = None,
    ) -> None:
        """Show the state to each listener that can see a `written` key."""
        run = self.run
        values = run.values if values is None else values
        changed = values.keys() if written is None else written
        for listener, keys in self.of_values:
            if questions or not changed.isdisjoint((keys,) if isinstance(keys, str) else keys):
                data = project(values, keys)
                if listener.typed and run.output_keys is None:
                    data = typed(run.plan.output.schema, run.state, data)
                listener.put(self.ns, "values", data, questions)

    def _checkpoint(self, at: Checkpoint | None = None, values: Values | None = None) -> None:
        run = self.run
        if not (self.of_checkpoints and run.journal):
            return
        from stepgraph.engine.snapshots import payload_of

        payload = payload_of(run, at, run.values if values is None else values)
        self._debug("checkpoints", "checkpoint", payload["metadata"]["step"], payload)

    def _debug(self, mode: str, kind: str, step: int, payload: dict[str, Any]) -> None:
        run = self.run
        for listener in self.listeners:
            data = payload
            if listener.typed and "values" in payload:
                data = payload | {"values": typed(run.state.schema, run.state, payload["values"])}
            if mode in listener.modes:
                listener.put(self.ns, mode, data)
            if "debug" in listener.modes:
                now = datetime.now(UTC).isoformat()
                event = {"step": step, "timestamp": now, "type": kind, "payload": data}
                listener.put(self.ns, "debug", event)


def as_result(writes: Mapping[str, Sequence[Any]], keys: Keys) -> Any:
    """A task's writes as snapshots and the `tasks` stream show them."""
    names = (keys,) if isinstance(keys, str) else keys
    return {n: w[0] if len(w) == 1 else {"$writes": w} for n, w in writes.items() if n in names}
