"""A run's first values and tasks: from an input, from its thread, or from both."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stepgraph.engine.limits import count_from
from stepgraph.engine.results import as_overwrite, read_result, write_all
from stepgraph.engine.task import Task
from stepgraph.errors import EmptyInputError, InvalidUpdateError
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run


def begin(run: Run, input: Any) -> None:
    """Begin a run that has no thread."""
    run.values = {}
    if input is None:
        raise no_input()
    if type(input) is dict or not isinstance(input, Command):
        new_turn(run, input, after=-2)
    elif input.resumes:
        raise RuntimeError(
            "Cannot use Command(resume=...) without checkpointer: nothing remembers the question. "
            "Compile the graph with one, such as InMemorySaver()."
        )
    else:
        run.tasks = []
        run.state.seed(run.values)
        count_from(run, -1)
        obey(run, input)


def no_input() -> EmptyInputError:
    return EmptyInputError("Received no input, and there is no stored thread to continue.")


def new_turn(run: Run, input: Any, *, after: int) -> None:
    """Make START the only task. A turn's input counts as a step of its own, before START's."""
    start = Task(run, run.plan.start)
    run.plan.input.read(start, input)
    if run.state.seeded:
        run.state.seed(run.values, start.merges or ())
    if start.merges:
        for name in run.state.from_none:  # an input replaces this default, as it does any other
            if name not in run.values and name in start.merges and not run.state.keys[name].prepare:
                start.merges[name] = [as_overwrite(write) for write in start.merges[name]]
        if run.trail and run.graph.checkpointer is True:
            run.trail.follow_parent(start.merges)
    start.finished = not start.node.routers
    run.tasks = [start]
    count_from(run, after)
    run.step += 1


def give_again(task: Task, writes: Mapping[str, list[Any]]) -> None:
    for name, values in writes.items():
        for value in values:
            write_all(task, {name: value})


def obey(run: Run, command: Command[Any]) -> None:
    """Apply the `update` and `goto` of a `Command` that was given as the input."""
    if command.graph is not None:
        raise InvalidUpdateError("There is no parent graph for an input Command to address.")
    if command.update is None and not command.goto:
        if not command.resumes:
            raise EmptyInputError("Received empty Command input.")
        return
    caller = Task(run, run.plan.caller)
    read_result(caller, command)
    run.values = run.state.amend(run.values, caller)
    due = {task.key: task for task in run.tasks}
    nodes = [task.node for task in run.tasks if task.send is None]
    sends = [task.send for task in run.tasks if task.send]
    wanted = run.tasks_for([*nodes, *caller.next], [*sends, *caller.sends])
    run.tasks = [due.get(task.key, task) for task in wanted]
