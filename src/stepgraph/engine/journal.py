"""What a run writes to its thread: a checkpoint for each step, and notes on unfinished ones.

A step with one task needs no note, since its checkpoint follows at once. In a step with several,
each is noted as it ends, so that it is not run again if another fails or pauses.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stepgraph.channels.base import MISSING
from stepgraph.checkpoint.codec import LIST, Tree, freeze, thaw
from stepgraph.checkpoint.log.records import (
    ANSWERED,
    ASKED,
    CALLED,
    DONE,
    FAILED,
    INPUT,
    META,
    TRAIL,
    WAITING,
    Changes,
    Checkpoint,
    Due,
    Image,
    TaskKey,
    changes_between,
)
from stepgraph.constants import START
from stepgraph.engine import configs
from stepgraph.engine.crew import is_failure
from stepgraph.engine.images import describe_error
from stepgraph.engine.questions import questions_in

if TYPE_CHECKING:
    from stepgraph.checkpoint.log.writing import Log
    from stepgraph.engine.driver import Driver
    from stepgraph.engine.machine import Run
    from stepgraph.engine.state import Writes
    from stepgraph.engine.task import Task
    from stepgraph.schema.views import Values


class Journal:
    def __init__(self, run: Run, log: Log, labels: dict[str, Any]) -> None:
        self.run = run
        self.log = log
        self.session = log.session
        self.imager = run.plan.imager
        self.labels = labels
        outer = run.parent.run if run.parent else None
        self.describe(configs.checkpoint_map(outer), run.origin if outer else None)
        self.held: Checkpoint | None = None
        """A turn's first checkpoint. It is written with the second, if the input proves good."""
        self.sound = False
        """Whether the run's values are those of the current checkpoint, in-place edits aside."""
        self.resumed = False
        self._exact: Checkpoint | None = None
        """The last checkpoint that was known to have every change in place."""
        self._recorded: dict[str, Tree] = {}
        """The current step's answers by question, and its calls' results by key."""
        self._unedited: Image | None = None
        """The current checkpoint as it was, if tasks' edits in place have been added to it."""

    def describe(self, parents: dict[str, str], origin: str | None) -> None:
        """Say which call is making the checkpoints that follow."""
        self.meta = freeze([self.labels, parents, origin])

    @property
    def checkpoint(self) -> Checkpoint:
        assert self.log.current
        return self.log.current

    def recall(self) -> None:
        """Take up the current checkpoint's step where it was left."""
        self.resumed = self.sound = True
        self._exact = self.checkpoint
        notes = self.checkpoint.notes
        self._recorded = dict(n.content for n in notes if n.kind in (ANSWERED, CALLED))

    def begin_turn(self) -> None:
        run, last = self.run, self.log.current
        image = last.image if last else {}
        fresh = [name for name in self.imager.stored if name in run.values and name not in image]
        image = self.imager.image(run.values, image, fresh)
        image = {name: tree for name, tree in image.items() if not name.startswith(TRAIL)}
        seed = self.session.position()
        self.held = self.log.current = Checkpoint(
            ns=self.log.ns,
            position=seed if self.session.at_exit else 0,
            parent=last.position if last else 0,
            number=run.step - 1,
            source="input",
            seed=seed,
            by=last.by if last else (),
            due=Due([START]),
            image=image | {META: self.meta},
        )
        self.resumed = False

    def step(self, done: Sequence[Task], writes: Writes, before: Values) -> bool:
        """Record the checkpoint that the run has just reached. Say whether to `flush` now."""
        last = self.checkpoint
        self.sound = self.resumed = False
        self._recorded, self.log.children = {}, {}
        at_exit = self.session.at_exit
        checkpoint = self.next_checkpoint(done, "loop", () if at_exit else self.run.tasks)
        if (askers := self.imager.askers) and any(task.node in askers for task in self.run.tasks):
            self._exact = checkpoint
        if at_exit:
            if self._unedited:
                self._take_edits_back()
            if self._exact is checkpoint:
                checkpoint.image = self.imager.image(self.run.values, last.image)
            # Only its identity for now: it is filled in if it turns out to be the last.
            checkpoint.position = checkpoint.seed = self.session.position()
            checkpoint.parent = last.position if self.log.at_head else last.parent
            self.log.current, self.held = checkpoint, None
        else:
            alone = done[0].node.name if len(done) == 1 else None
            checkpoint.image = image = last.image.copy()
            changes, result = self.imager.advance(image, before, self.run.values, writes, alone)
            self._keep_extras(image, changes)
            if self._exact is checkpoint:
                checkpoint.image = self.imager.image(self.run.values, image)
                changes = changes_between(last.image, checkpoint.image)
            results = (
                [(done[0].key, self.imager.result(result, alone) if writes.merges else result)]
                if alone
                else ()
            )
            if self.held:
                self._write_turn(self.held, checkpoint, changes, results)
            elif alone or not self._unedited:
                self.log.step(checkpoint, changes, results)
            else:
                with self.session.adding:
                    self._take_edits_back()
                    self.log.step(checkpoint)
        self.sound = True
        return self.session.must_flush()

    def next_checkpoint(
        self, done: Sequence[Task], source: str, tasks: Sequence[Task]
    ) -> Checkpoint:
        run, last = self.run, self.checkpoint
        by = [done[0].node.name] if len(done) == 1 else list({t.node.name: 0 for t in done})
        due = self.imager.due(tasks, _chosen(done))
        return Checkpoint(last.ns, 0, last.position, run.step - 1, source, 0, by, due, last.image)

    def _write_turn(
        self, held: Checkpoint, checkpoint: Checkpoint, changes: Changes, results: Any
    ) -> None:
        with self.session.adding:
            self.write_held()
            checkpoint.parent = held.position
            self.log.step(checkpoint, changes, results, self._outer_log())

    def _take_edits_back(self) -> None:
        """The step has ended, so its edits belong to the next checkpoint and not to this one."""
        assert self._unedited
        self.log.amend(self._unedited)
        self._unedited = None

    def write_held(self) -> None:
        assert self.held
        held, self.held = self.held, None
        self.log.step(held)

    def _outer_log(self) -> Log | None:
        """A subgraph's input is mostly its parent's state, which need not be stored again."""
        parent = self.run.parent
        lasts = self.run.graph.checkpointer is True
        return parent.run.journal.log if parent and parent.run.journal and not lasts else None

    def whole_image(self) -> Image:
        """The run's state as it is now, in-place edits included."""
        image = self.imager.image(self.run.values, self.checkpoint.image)
        self._keep_extras(image, {})
        return image

    def _keep_extras(self, image: Image, changes: Changes) -> None:
        run = self.run
        if image.get(META) is self.meta and not (run.plan.waits or run.trail):
            return
        extras = {META: self.meta}
        if run.plan.waits:
            extras[WAITING] = freeze(run.waiting.dump())
        for name, writes in run.trail.writes.items() if run.trail else ():
            stored = image.get(TRAIL + name, [LIST])
            extras[TRAIL + name] = stored + self.imager.freeze(writes[len(stored) - 1 :], name)[1:]
        changes.update(changes_between({n: image[n] for n in extras if n in image}, extras))
        image.update(extras)

    def task_ended(self, task: Task) -> bool:
        if task.error is None:
            if len(self.run.tasks) == 1:
                return False
            if task.edited:
                self._unedited = self._unedited or self.checkpoint.image
                self.log.amend(
                    self.imager.image(self.run.values, self.checkpoint.image, task.edited)
                )
            self.log.note(DONE, task.key, [*self.imager.outcome(task), task.failure is not None])
        elif asked := questions_in(task.error):
            self.log.note(ASKED, task.key, self.imager.questions(asked, task.node.name))
        elif is_failure(task.error):
            self.failed(task, task.error, handled=False)
        return True

    def failed(self, task: Task, error: BaseException, *, handled: bool) -> None:
        self.log.note(FAILED, task.key, [*describe_error(error), handled])

    def refused(self, tasks: Sequence[Task], error: Exception) -> None:
        """Their writes do not fit together. Those at fault must run again, or it would recur."""
        key = getattr(error, "key", None)
        for task in tasks:
            if key in task.written():
                self.failed(task, error, handled=False)

    def answered(self, task: Task, question: str, answer: Any) -> None:
        self._record(ANSWERED, task, question, self.imager.freeze(answer, "Command(resume=...)"))

    def called(self, task: Task, value: Any, part: str = "") -> None:
        tree = self.imager.freeze(value, f"result of {task.node.name}")
        self._record(CALLED, task, f"{task.key}{part}", tree)

    def _record(self, kind: int, task: Task, key: str, tree: Tree) -> None:
        self._recorded[key] = tree
        self.log.note(kind, task.owner.key, (key, tree))

    @property
    def has_records(self) -> bool:
        return bool(self._recorded)

    def recorded(self, key: str) -> Any:
        """The answer to a question or the result of a call, or `MISSING`."""
        return thaw(self._recorded[key]) if key in self._recorded else MISSING

    async def flush(self, driver: Driver) -> None:
        if self.session.saver.blocks:
            await driver.blocking(self.session.flush)
        else:
            self.session.flush()

    def finish(self, *, quiet: bool) -> None:
        """Make the stored head equal the run's state. If `quiet`, nodes may be changing it."""
        run, checkpoint = self.run, self.log.current
        if self.held and checkpoint:
            if run.tasks[0].after is not None:  # the input was good, and a router stopped the run
                self.log.note(INPUT, START, self.imager.writes(run.tasks[0]))
                self.write_held()
        elif not (self.sound and checkpoint):
            return
        elif not self.log.at_head:
            if run.parent and not (run.tasks or self.log.written or run.graph.checkpointer):
                return  # a subgraph that ran straight through: its parent has all that matters
            checkpoint.image = self._without_unfinished_edits(self.whole_image())
            checkpoint.due = self.imager.due(run.tasks, checkpoint.due.chosen)
            self.log.step(checkpoint, leaning_on=self._outer_log())
        elif not quiet:
            image = self.imager.image(run.values, checkpoint.image)
            self.log.amend(self._without_unfinished_edits(image))

    def _without_unfinished_edits(self, image: Image) -> Image:
        """Take back what the tasks of a halted step changed in place: they will do it again.

        That needs a checkpoint with every earlier change. After a failure any will do, as after
        a crash.
        """
        run, checkpoint = self.run, self.checkpoint
        errors = [task.error for task in run.tasks if not (task.finished and task.restored)]
        if not errors or not all(is_failure(error) or questions_in(error) for error in errors):
            return image
        failed = any(map(is_failure, errors)) and self.log.at_head
        if not failed and self._exact is not checkpoint:
            return image
        names = run.state.keys.keys() & changes_between(checkpoint.image, image)
        before = {name: checkpoint.image[name] for name in names if name in checkpoint.image}
        run.values = run.values | {name: thaw(tree) for name, tree in before.items()}
        return image | before


def _chosen(done: Sequence[Task]) -> list[TaskKey]:
    chosen: list[TaskKey] = []
    sent = 0
    for task in done:
        if task.chosen:
            nodes, sends = task.chosen
            chosen += [*(node.name for node in task.next[:nodes]), *range(sent, sent + sends)]
        sent += len(task.sends)
    return chosen
