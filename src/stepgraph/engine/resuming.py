"""Beginning a run on a thread: a new turn, or the step that an earlier call left unfinished."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph.checkpoint.codec import thaw
from stepgraph.checkpoint.log import shapes
from stepgraph.checkpoint.log.records import DONE, FAILED, INPUT, TRAIL, WAITING, Checkpoint, Due
from stepgraph.constants import START
from stepgraph.engine import imported, opening, questions
from stepgraph.engine.images import revive_error, thaw_outcome, thaw_sends, thaw_writes
from stepgraph.engine.limits import count_from
from stepgraph.engine.policies import hand_to_handler
from stepgraph.engine.threads import Meta
from stepgraph.errors import InvalidUpdateError
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.engine.journal import Journal
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task


def begin(run: Run, journal: Journal, input: Any) -> None:
    checkpoint = journal.log.current
    load_values(run, checkpoint)
    imported.validate_state(journal)
    if checkpoint and run.parent and Meta.of(checkpoint).origin == run.origin:
        _resume(run, journal, None)  # the task that called it is running again
    elif input is not None and not isinstance(input, Command):
        opening.new_turn(run, input, after=checkpoint.number if checkpoint else -2)
        journal.begin_turn()
    elif checkpoint or input is not None:
        _resume(run, journal, input)
    else:
        raise opening.no_input()


def load_values(run: Run, checkpoint: Checkpoint | None) -> None:
    run.values = run.plan.imager.values(checkpoint.image) if checkpoint else {}
    if run.state.model:
        run.state.model.convert(run.values)
    if checkpoint and run.plan.waits:
        run.waiting.load(shapes.checked(thaw(checkpoint.image.get(WAITING)), shapes.WAITING_ENTRY))


def _resume(run: Run, journal: Journal, command: Command[Any] | None) -> None:
    checkpoint = journal.log.current
    run.state.seed(run.values)
    run.tasks = tasks_of(run, checkpoint) if checkpoint else []
    count_from(run, checkpoint.number if checkpoint else -1)
    if command:
        if command.resumes:
            run.answers = _answers(run, checkpoint, command.resume)
        opening.obey(run, command)
    if checkpoint is None:
        journal.begin_turn()
        journal.checkpoint.due = journal.imager.due(run.tasks)
        journal.write_held()
    elif command and (command.goto or command.update is not None):
        due = journal.imager.due(run.tasks, checkpoint.due.chosen) if command.goto else None
        journal.log.amend(journal.imager.image(run.values, checkpoint.image), due)
    if checkpoint and run.trail:
        trails = {n: tree for n, tree in checkpoint.image.items() if n.startswith(TRAIL)}
        writes = {n.removeprefix(TRAIL): thaw(tree) for n, tree in trails.items()}
        run.trail.resume(shapes.checked(writes, shapes.WRITES))
    run.resumed_at = run.step if checkpoint else None
    journal.recall()


def tasks_of(run: Run, checkpoint: Checkpoint) -> list[Task]:
    """The tasks that are due, with what has been noted of each."""
    tasks = due_tasks(run, checkpoint.due)
    by_key = {task.key: task for task in tasks}
    outcomes = checkpoint.outcomes()
    for note in checkpoint.notes:
        task = by_key.get(note.task)
        if task is None:
            continue
        if note.kind == INPUT:
            opening.give_again(task, thaw_writes(note.content))
        elif note.kind == FAILED and note.content[3] and task.node.handler:
            hand_to_handler(task, revive_error(*note.content[1:3]))
        elif note.kind == DONE and note is outcomes[note.task]:
            task.restore(thaw_outcome(note.content))
            imported.sort_writes(task)
            task.finished = True
    return tasks


def due_tasks(run: Run, due: Due) -> list[Task]:
    for _, name in due.named():
        if name not in run.plan.nodes and name != START:
            raise InvalidUpdateError(
                f"The thread is waiting to run '{name}', which the graph no longer has. Restore "
                "that node, move on with update_state(as_node=...), or start a new turn."
            )
    return run.tasks_for(list(map(run.plan.node, due.nodes)), thaw_sends(due.sends))


def _answers(run: Run, checkpoint: Checkpoint | None, resume: Any) -> questions.Answers:
    unfinished = [task for task in run.tasks if not task.finished]
    asked = checkpoint.questions() if checkpoint else {}
    pending = [question[0] for task in unfinished for question in asked.get(task.key, ())]
    if not pending and "nothing-to-resume" in run.plan.checks:
        raise rules.nothing_to_resume(run.thread_id or "", [task.node.name for task in unfinished])
    return questions.match(resume, pending)
