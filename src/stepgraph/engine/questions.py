"""`interrupt()`: asking, and finding the answer when the node runs again.

A question's id follows from its task and from how many that task asked before it. So it is the
same each time the node runs, and an answer reaches only the call that asked for it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph.channels.base import MISSING
from stepgraph.checkpoint.log import ids
from stepgraph.engine import imported
from stepgraph.errors import GraphBubbleUp, GraphInterrupt, UnknownInterruptError
from stepgraph.schema.copies import detached
from stepgraph.types import Interrupt

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

Answers = dict[str, Any]

_WHOEVER_ASKS = "*"
_IS_ID = re.compile("[0-9a-f]{32}").fullmatch


def ask(task: Task, value: Any, schema: Any) -> Any:
    question = ids.digest(f"{task.id}:{task.asked}")
    task.asked += 1
    answers, keeper = task.run.answers, _nearest_stored(task)
    journal = keeper and keeper.run.journal
    if keeper:
        question = imported.question_id(question, task, keeper)
    given = answers.get(question, MISSING)
    if given is MISSING and journal and (stored := journal.recorded(question)) is not MISSING:
        return _read_as(schema, stored, question)
    if given is MISSING:
        given = answers.pop(_WHOEVER_ASKS, MISSING)
    if given is MISSING:
        raise raised_in(task, [Interrupt(value, question, response_schema=_json_schema(schema))])
    answer = _read_as(schema, detached(given), question)  # a retry is given it again
    if keeper and journal:
        journal.answered(keeper, question, given)
    return answer


def raised_in(task: Task, questions: Sequence[Interrupt]) -> GraphInterrupt:
    """The exception that pauses `task`. It remembers them, in case the node catches it."""
    task.questions += tuple(questions)
    task.reaches_out = True
    return GraphInterrupt(questions)


async def conclude(task: Task) -> None:
    """Wait for the task's calls, and pause it on every question that is still open."""
    error = task.error
    if isinstance(error, ExceptionGroup) and error.split(GraphInterrupt)[1] is None:
        error = task.error = GraphInterrupt()
    failed = error is not None and not isinstance(error, GraphBubbleUp)
    inner = await task.calls.finish(cancel=failed) if task.calls else []
    if isinstance(error, GraphInterrupt) or (error is None and inner):
        own = questions_in(error)
        task.error = GraphInterrupt(distinct([*task.questions, *own, *inner]))
    elif error is None and task.questions and "swallowed-interrupt" in task.run.plan.checks:
        task.error = rules.swallowed_interrupt(task.node.name)


def questions_in(error: BaseException | None) -> tuple[Interrupt, ...]:
    return error.args[0] if isinstance(error, GraphInterrupt) else ()


def distinct(questions: Iterable[Interrupt]) -> tuple[Interrupt, ...]:
    return tuple({question.id: question for question in questions}.values())


def match(resume: Any, pending: Sequence[str]) -> Answers:
    """Which of the `pending` questions `resume` answers."""
    by_id = type(resume) is dict and resume and all(type(key) is str for key in resume)
    if by_id and all(_IS_ID(key) or key in pending for key in resume):
        if unknown := [question for question in resume if question not in pending]:
            raise UnknownInterruptError(
                f"The thread has no open question with the id {unknown[0]}. It may have been "
                "answered already; get_state(config).interrupts lists the open ones.",
                reason="not_pending",
                interrupt_ids=unknown,
                pending_ids=pending,
            )
        return dict(resume)
    if len(pending) > 1:
        raise UnknownInterruptError(
            "When there are multiple pending interrupts, you must specify the interrupt id when "
            "resuming. Use Command(resume={question.id: answer}).",
            reason="ambiguous",
            pending_ids=pending,
        )
    return {pending[0] if pending else _WHOEVER_ASKS: resume}


def _nearest_stored(task: Task | None) -> Task | None:
    """A subgraph that stores nothing has its answers kept by the graph around it."""
    while task and not task.run.journal:
        task = task.run.parent
    return task


def _json_schema(schema: Any) -> dict[str, Any] | None:
    if schema is None or isinstance(schema, dict):
        return schema
    from pydantic import TypeAdapter

    return TypeAdapter(schema).json_schema()


def _read_as(schema: Any, answer: Any, question: str) -> Any:
    if schema is None or isinstance(schema, dict):
        return answer
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(schema).validate_python(answer)
    except ValidationError as error:
        error.add_note("The answer was not taken, and the question is still open.")
        error.rejected_answer_to = question  # type: ignore[attr-defined]
        raise
