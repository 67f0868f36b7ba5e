"""Whose each stored write is. LangGraph files writes under a hash of their task's place."""

from __future__ import annotations

import re

from stepgraph.checkpoint.log.records import TaskKey
from stepgraph.compat.importing.graphs import NAME_THE_GRAPH
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.saved import BRANCH, JOIN
from stepgraph.compat.importing.steps import Attempt, Step
from stepgraph.constants import INTERRUPT, START
from stepgraph.engine.imported import Place

CALLER = "00000000-0000-0000-0000-000000000000"
"""The task under which LangGraph files a `Command` that was given as the input."""
PULL, PUSH = "__pregel_pull", "__pregel_push"
RESUME, RETURN, NO_WRITES = "__resume__", "__return__", "__no_writes__"

_HANDLER = "node_error_handler"
_NODE_IN_PATH = re.compile(rf"(?:~{PUSH}, )*~{PULL}, (.*?)(?:, {_HANDLER})?(?:, \d{{10}})*")
_SEND_IN_PATH = re.compile(rf"(?:~{PUSH}, )+(\d{{10}}), .*")


def node_in(path: str) -> str | None:
    """The node that a path names, or that made the call that it names."""
    found = _NODE_IN_PATH.fullmatch(path)
    return found[1] if found else None


def key_in(path: str) -> TaskKey | None:
    found = _SEND_IN_PATH.fullmatch(path)
    return int(found[1]) if found else node_in(path)


def identify(step: Step, starter: str) -> None:
    """Give each due task its attempt, and set aside the calls that the tasks made."""
    attempts, place = _attempts(step), step.place()
    # Under `durability="exit"`, copies of some writes are filed under the step's number.
    by_path = {a.path: a for a in attempts.values() if not a.id.startswith(f"{place.step:08d}")}
    for key, name in step.due.named():
        if isinstance(key, int):
            id, path = place.id_of(name, PUSH, str(key)), f"~{PUSH}, {key:010d}, {0:010d}"
        else:
            id, path = place.id_of(name, PULL, *_triggers(step, name, starter)), f"~{PULL}, {name}"
        task = step.tasks[key] = attempts.get(id) or by_path.get(path) or Attempt(id)
        task.key, task.name, task.path = key, name, path
        task.place = place.inside(name, task.id, path)
        attempts.pop(task.id, None)
        if task.handled:
            task.handler = _handler(task, task.place, attempts)
        step.by_id.update({task.id: task, task.last.id: task.last})
    for attempt in attempts.values():
        if all(channel == RETURN for channel, _ in attempt.output):
            step.calls[attempt.id], attempt.key = attempt, attempt.id
        else:
            step.strays.append(attempt)


def _handler(failed: Attempt, place: Place, attempts: dict[str, Attempt]) -> Attempt | None:
    for name in (f"__error_handler__{failed.name}", "__default_error_handler__"):
        if handler := attempts.pop(place.id_of(name, PUSH, _HANDLER, failed.id), None):
            handler.key, handler.name = failed.key, name
            handler.path = f"{failed.path}, {_HANDLER}, {0:010d}"
            handler.place = place.inside(name, handler.id, handler.path)
            return handler
    return None


def refuse_unknown_tasks(step: Step) -> None:
    """Where a resume begins, work that cannot be given to its task would be done again."""
    unfinished = [task for task in step.tasks.values() if not task.last.output]
    if not unfinished:
        return
    if START in step.tasks and not step.saved.seen.get(START) and not step.space.nodes:
        raise NotCarried(
            "It stopped in its first step, and nothing stored says whether that is an "
            f"@entrypoint's. {NAME_THE_GRAPH}"
        )
    asked = {question.id for task in unfinished for question in task.last.questions}
    unplaced = any(
        call.questions and not (call.output or call.path or asked) for call in step.calls.values()
    )
    if unplaced or any(not attempt.path for attempt in step.strays):
        raise NotCarried(
            "Its unfinished step holds the work of a task that cannot be identified. Let "
            "LangGraph finish that step, then import again."
        )


def _triggers(step: Step, node: str, starter: str) -> list[str]:
    if node == starter:
        return [START]
    joins = [c for c in step.space.channels if c.startswith(JOIN) and c.endswith(f":{node}")]
    return sorted([BRANCH + node, *joins])


def _attempts(step: Step) -> dict[str, Attempt]:
    attempts: dict[str, Attempt] = {}
    for task, path, channel, value in step.saved.writes:
        if task == CALLER:
            continue
        attempt = attempts.get(task) or attempts.setdefault(task, Attempt(task))
        attempt.path = attempt.path or path
        if channel == INTERRUPT:
            attempt.questions = value if type(value) is list else [value]
        elif channel == RESUME:
            attempt.answers = value if type(value) is list else [value]
        elif channel == "__error__":
            attempt.error = str(value)
        elif channel == "__error_source_node__":
            attempt.handled = True
        elif channel != "__scheduled__":
            attempt.output.append((channel, value))
    return attempts
