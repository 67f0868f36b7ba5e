"""The kinds of workload, and how a race is timed."""

import reprlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from time import perf_counter
from typing import NamedTuple

from benchmarks.harness import lane
from benchmarks.harness.report import Result


class Custom(NamedTuple):
    name: str
    run: Callable
    """Takes the `Bench`, and yields `Result`s."""


@dataclass
class Side:
    """A rival in a race. It runs the race's program and arguments, but for what it overrides."""

    label: str
    target: float | None = None
    """How many times better than this rival stepgraph should be."""
    _: KW_ONLY
    package: str = "langgraph"
    program: str | None = None
    arguments: dict = field(default_factory=dict)


@dataclass
class Race:
    """One program on stepgraph and on its rivals. They must all give the same result."""

    name: str
    program: str
    """`module:function`, in `benchmarks.programs`."""
    arguments: dict = field(default_factory=dict)
    _: KW_ONLY
    target: float | None = None
    """How many times better than LangGraph stepgraph should be."""
    rivals: list[Side] | None = None
    """In place of LangGraph and `target`."""
    per: str | None = None
    """The argument that a figure is divided by, such as "steps"."""
    weigh: bool = False
    """Nothing is timed: the program runs once, and returns a number of bytes and its result."""
    isolated: bool = False
    """It has processes of its own, since what it imports would change other workloads."""

    def run(self, bench):
        rivals = self.rivals or [Side("LangGraph", self.target)]
        sides = [Side("stepgraph", package="stepgraph"), *rivals]
        with ExitStack() as stack:
            if self.isolated:
                bench.restart()
                stack.callback(bench.restart)
            entrants = [stack.enter_context(self._enter(bench, side)) for side in sides]
            outcomes = [entrant.outcome for entrant in entrants]
            if self.weigh:
                figures, outcomes = zip(*outcomes, strict=True)
            else:
                figures = best_times(entrants, bench.quick)
                if bench.profile:
                    entrants[0].ask(lane.profile)
        self._compare(sides, outcomes)
        ours, *theirs = map(self._share, sides, figures)
        for rival, figure in zip(rivals, theirs, strict=True):
            unit = "B" if self.weigh else "s"
            per = self.per and self.per.removesuffix("s")
            yield Result(self.name, ours, figure, rival.label, rival.target, unit, per)

    def _enter(self, bench, side):
        program = side.program or self.program
        return bench.entered(side.package, program, self.arguments | side.arguments)

    def _share(self, side, figure):
        return figure / (self.arguments | side.arguments)[self.per] if self.per else figure

    def _compare(self, sides, outcomes):
        for side, outcome in zip(sides, outcomes, strict=True):
            # stepgraph meets itself only at another size, where the result differs.
            if side.package != "stepgraph" and outcome != outcomes[0]:
                ours, theirs = reprlib.repr(outcomes[0]), reprlib.repr(outcome)
                raise AssertionError(f"stepgraph gave {ours}, and {side.label} gave {theirs}")


def best_times(entrants, quick):
    """Each entrant's best round, by the wall clock. They take turns.

    A round lasts about as long for each, since a short one would more often escape a disturbance.
    """
    rounds, least_rounds, budget = (5, 1, 1.5) if quick else (15, 3, 10)
    length = min(max(0.03, *(entrant.first_seconds for entrant in entrants)), 0.25)
    deadline = perf_counter() + budget
    times = []
    while len(times) < least_rounds or (len(times) < rounds and perf_counter() < deadline):
        times.append([entrant.ask(lane.time, length) for entrant in entrants])
    return [min(taken) for taken in zip(*times, strict=True)]
