"""Running a step's tasks when something limits, traces, stores or streams them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stepgraph.engine.crew import Crew
from stepgraph.engine.policies import attempt_under_policies

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task


async def run_tasks(run: Run, tasks: list[Task]) -> None:
    listener = run.listener
    if run.events:
        run.events.tasks_starting(tasks)
        if listener and listener.queue:
            await listener.deliver()
    tasks = [task for task in tasks if not task.finished]
    timeout = run.graph.step_timeout
    alone = len(tasks) == 1 and not (listener and listener.live)
    if not timeout and (alone or all(task.node.instant for task in tasks)):
        for task in tasks:
            await supervise(task)
            task.finished = task.error is None
    elif tasks:
        await Crew(run.driver, tasks, supervise, run.slots.size if run.slots else None).run(
            listener, timeout
        )


async def supervise(task: Task) -> None:
    run = task.run
    if run.slots:
        await run.slots.enter(task)
    try:
        if task.node.guarded or (task.send and task.send.timeout):
            await attempt_under_policies(task)
        elif run.tracer:
            await run.tracer.attempt(task, task.node.action)
        else:
            await task.attempt(task.node.action)
    finally:
        if run.slots:
            run.slots.leave(task)
    if report(task) and run.journal and run.journal.session.must_flush():
        await run.journal.flush(task.driver)


def report(task: Task) -> bool:
    """Tell the journal and the streams how a task ended. Say whether there is a note to commit."""
    run = task.run
    noted = run.journal is not None and task.record(run.journal)
    if run.events:
        run.events.task_ended(task)
    return noted
