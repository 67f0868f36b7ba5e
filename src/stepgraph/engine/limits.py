"""What may stop a run between two steps: its recursion limit, a breakpoint, a drain, its caller."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from stepgraph.engine.configs import RECURSION_LIMIT
from stepgraph.engine.driver import Abandoned
from stepgraph.errors import GraphDrained, GraphRecursionError

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task

EVERY_STEP = -2
STEPS_BETWEEN_BREATHS = 128
"""Nodes that never wait would otherwise keep an event loop from everything else."""


def count_from(run: Run, last: int) -> None:
    """Number the run's steps, given the number of the one before."""
    limit = run.config.get("recursion_limit", RECURSION_LIMIT)
    if limit < 1:
        raise ValueError("recursion_limit must be at least 1")
    run.step = last + 1
    run.last_step = last + limit + 2
    _plan_next_check(run)


def out_of_breath(run: Run) -> bool:
    return (
        run.check_at != EVERY_STEP or run.step % STEPS_BETWEEN_BREATHS == STEPS_BETWEEN_BREATHS - 1
    )


def stops_before_step(run: Run) -> bool:
    """Whether the run pauses here. It raises if it must end."""
    check_recursion(run)
    if run.break_before and run.step != run.resumed_at and any_of(run.tasks, run.break_before):
        return True
    if run.lender and run.cancelled:
        raise Abandoned
    if run.control and run.control.drain_requested and _may_drain(run):
        raise GraphDrained(run.control.drain_reason or "shutdown")
    if run.state.managed:
        show_steps_left(run)
    _plan_next_check(run)
    return False


def show_steps_left(run: Run) -> None:
    left = run.last_step - run.step
    run.values = run.values | {name: value(left) for name, value in run.state.managed.items()}


def _plan_next_check(run: Run) -> None:
    if (
        run.break_before
        or run.control
        or run.state.managed
        or (run.lender and run.lender.abandoned)
    ):
        run.check_at = EVERY_STEP
    else:
        breath = run.step + STEPS_BETWEEN_BREATHS
        run.check_at = breath if breath <= run.last_step else run.last_step + 1


def check_recursion(run: Run) -> None:
    if run.step > run.last_step:
        limit = run.config.get("recursion_limit", RECURSION_LIMIT)
        due = f", with '{run.tasks[0].node.name}' still to run" if run.tasks else ""
        raise GraphRecursionError(
            f"Recursion limit of {limit} reached without hitting a stop condition{due}. If the "
            "graph is meant to take more steps, raise `recursion_limit` in its config."
        )


def _may_drain(run: Run) -> bool:
    """A subgraph that is not saved as it goes must finish, or its steps would be run twice."""
    if run.tasks[0].node is run.plan.start:
        return False
    return not run.parent or bool(run.journal and not run.journal.session.at_exit)


def any_of(tasks: Sequence[Task], names: Collection[str]) -> bool:
    return any(task.node.name in names for task in tasks)
