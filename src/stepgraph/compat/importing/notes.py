"""What a step's tasks did, as the notes and results that the engine would have left."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from stepgraph.checkpoint.codec import LIST, Tree, dumps, freeze
from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.records import (
    ANSWERED,
    ASKED,
    CALLED,
    DONE,
    FAILED,
    INPUT,
    Image,
    Note,
    TaskKey,
)
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.saved import BRANCH, SENDS
from stepgraph.compat.importing.schedule import frozen_send
from stepgraph.compat.importing.state import entries, writes_in
from stepgraph.compat.importing.steps import Attempt, Step
from stepgraph.compat.importing.tasks import key_in
from stepgraph.compat.importing.values import tree_of
from stepgraph.constants import ROOT, START
from stepgraph.engine.imported import INNER_QUESTION, PLACE, QUESTION, langgraph_digest
from stepgraph.types import Interrupt, Send


class Timed(NamedTuple):
    """LangGraph does not store when a write was made, and time travel depends on the order."""

    after: int
    """The seed of the latest step, in any namespace, that came before the note."""
    note: Note
    late: bool = False
    """Whether it came after a pause, which every graph around it had noted by then."""


def results_taken_by(step: Step) -> list[tuple[TaskKey, dict[str, Any]]]:
    """The writes that made a step, unless its parent has them as notes."""
    parent = step.parent
    if not (parent and parent.following is step and _ran_through(parent)):
        return []
    return [
        (key, {n: _short(w, step.image, n) for n, w in writes_in(task.last.output).items()})
        for key, task in parent.tasks.items()
        if task.last.output
    ]


def notes_on(step: Step) -> list[Timed]:
    """In order: what was known before its last pause, the pause, and what came of it."""
    if _ran_through(step):
        return []
    if START in step.tasks:
        return [Timed(step.seed, Note(INPUT, START, _input(step)))]
    paused = [inner for inner in step.within() if _has_asked(inner)]
    pause = _latest(step, paused)
    before: list[Timed] = []
    asking: list[Timed] = []
    after: list[Timed] = []
    calls: dict[TaskKey | None, list[Attempt]] = {}
    for call in step.calls.values():
        calls.setdefault(_owner(step, call), []).append(call)
    for key, task in step.tasks.items():
        own, last = calls.get(key, []), task.last
        early, late = _records(step, task, own)
        before += (Timed(step.seed, note) for note in early)
        after += (Timed(pause, note, late=True) for note in late)
        if task.handled:
            before.append(Timed(step.seed, _failure(task)))
        open_calls = (q for call in own if not call.output for q in call.questions)
        if questions := {q.id: q for q in (*last.questions, *open_calls)}:
            asked = [
                (q.id, tree_of(q.value), tree_of(q.response_schema)) for q in questions.values()
            ]
            asking.append(Timed(pause, Note(ASKED, key, asked)))
        if last.output:
            end = _latest(step, [inner for a in (last, *own) for inner in step.within(a)])
            done = Note(DONE, key, _outcome(last, handled=task.handled))
            if questions:
                after.append(Timed(max(end, pause), done, late=True))
            else:
                before.append(Timed(end, done, late=end > pause))
        elif last.error and not last.handled:
            after.append(Timed(pause, _failure(last), late=True))
    return [*before, *asking, *after]


def _ran_through(step: Step) -> bool:
    """Whether nothing can come back to the middle of a step, so that its results are enough."""
    later = step.following
    if not (later and later.parent is step and later.follows_on):
        return False
    troubled = any(task.error for task in step.tasks.values()) or _has_asked(step)
    return not troubled and not (step.inner and (len(step.tasks) > 1 or step.calls))


def _has_asked(step: Step) -> bool:
    return any(a.questions for a in (*step.by_id.values(), *step.calls.values()))


def _latest(step: Step, inner: list[Step]) -> int:
    """The last of some subgraphs' steps that a note on `step` can come after."""
    end = step.following.seed if step.following else None
    return max([step.seed, *(s.seed for s in inner if end is None or s.seed < end)])


def _short(writes: list[Tree], image: Image, name: str) -> Any:
    """A write that is all of a value, or the end of a list, need not be stored twice."""
    if len(writes) != 1 or name not in image:
        return writes
    write, value = writes[0], image[name]
    if type(write) is type(value) is list and write[0] == value[0] == LIST:
        added = len(write) - 1
        at_end = added < len(value) and dumps(value[len(value) - added :]) == dumps(write[1:])
        return added if at_end else writes
    return None if dumps(write) == dumps(value) else writes


def _input(step: Step) -> dict[str, list[Tree]]:
    if output := step.tasks[START].output:
        return writes_in(output)
    given = step.saved.state[START]
    if ROOT in step.space.channels:
        return {ROOT: [given]}
    if not entries(given) and step.is_live and given != freeze({}):
        raise NotCarried("It stopped before taking its input. Resume it once in LangGraph.")
    return {name: [tree] for name, tree in entries(given).items()}


def _outcome(attempt: Attempt, *, handled: bool) -> list[Any]:
    output = attempt.output
    nodes = [channel.removeprefix(BRANCH) for channel, _ in output if channel.startswith(BRANCH)]
    sends = [frozen_send(v) for channel, v in output if channel == SENDS and type(v) is Send]
    return [{}, writes_in(output), nodes, sends, None, handled]


def _failure(attempt: Attempt) -> Note:
    """LangGraph keeps only the `repr` of an error."""
    shown = attempt.error or ""
    name, _, message = shown.removesuffix(")").partition("(")
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        message = str(ast.literal_eval(message))
    name = name if name.isidentifier() else "Exception"
    return Note(FAILED, attempt.key, [shown, name, message, attempt.handled])


def _owner(step: Step, call: Attempt) -> TaskKey | None:
    """The task that made a call. Without paths, any that is unfinished will do to hold it."""
    if (key := key_in(call.path)) in step.tasks:
        return key
    asked = {question.id for question in call.questions}

    def likelihood(task: Attempt) -> tuple[bool, bool, bool]:
        own = {question.id for question in task.last.questions}
        return bool(own & asked), not task.last.output, bool(own)

    return max(step.tasks.values(), key=likelihood).key if step.tasks else None


def _records(step: Step, task: Attempt, calls: list[Attempt]) -> tuple[list[Note], list[Note]]:
    """What a task needs in order to run again: from before its last pause, and from after."""
    last, key = task.last, task.key
    early: list[Note] = []
    late: list[Note] = []
    # A call whose path is not stored may be any task's.
    was_begun = step.calls or last.questions or last in step.inner
    if last.place and was_begun and (last.questions or not last.output):
        early.append(Note(CALLED, key, (f"{PLACE}{key}", freeze(tuple(last.place)))))
    for attempt in (last, *calls):
        asker = ids.task_id(step.seed, attempt.key)
        questions = [ids.digest(f"{asker}:{n}") for n in range(len(attempt.answers) + 1)]
        reached = len(attempt.answers)
        for question in _asked_by(step, attempt, calls):
            if (n := _turn_of(attempt, question)) is not None:
                early.append(Note(CALLED, key, (QUESTION + questions[n], question.id)))
                questions[n], reached = question.id, n
            elif attempt.name:
                early.append(Note(CALLED, key, (f"{INNER_QUESTION}{key}", question.id)))
        for n, answer in enumerate(attempt.answers):
            note = Note(ANSWERED, key, (questions[n], tree_of(answer)))
            (early if n < reached else late).append(note)
        if attempt is not last and attempt.output:
            result = Note(CALLED, key, (attempt.id, tree_of(attempt.output[-1][1])))
            (late if attempt.questions else early).append(result)
    return early, late


def _asked_by(step: Step, attempt: Attempt, calls: list[Attempt]) -> Iterator[Interrupt[Any]]:
    """A question is stored with the task that asked it, and with each that passed it on."""
    if not attempt.questions:
        return
    askers = [a for inner in step.within(attempt) for a in inner.by_id.values()]
    is_call = attempt.id in step.calls
    askers += [call for call in calls if not is_call or len(call.path) > len(attempt.path)]
    passed_on = {question.id for asker in askers for question in asker.questions}
    for question in attempt.questions:
        if question.id in passed_on:
            continue
        rivals = (
            c for c in calls if c is not attempt and question.id in {q.id for q in c.questions}
        )
        if is_call and not attempt.path and any(rivals):
            if step.is_live:
                raise NotCarried(
                    "It is paused in a @task that another called, and nothing stored says which "
                    "asked. Answer that question in LangGraph, then import again."
                )
            continue
        yield question


def _turn_of(attempt: Attempt, question: Interrupt[Any]) -> int | None:
    """How many questions its task had asked before this one. None if that cannot be told."""
    answered = len(attempt.answers)
    if attempt.place:
        ns = attempt.place.ns
        for n in range(1, answered + 1):
            if question.id == langgraph_digest(f"{ns}|{n}".encode()):
                return n
        # The first has the bare hash, and in older releases so have all the others.
        if question.id != langgraph_digest(ns.encode()):
            return None
    elif attempt.error and answered and not attempt.output:
        return None
    return answered - 1 if answered and (attempt.output or attempt.error) else answered
