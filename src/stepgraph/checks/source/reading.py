"""What a node or a router may write and where it may go, from what it returns."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, NamedTuple, get_origin

from stepgraph.checks.source.frame import Notes
from stepgraph.checks.source.locating import source_of
from stepgraph.checks.source.objects import Callee, callee_of, outer_names
from stepgraph.checks.source.statements import TooIntricate, returns_of
from stepgraph.checks.source.values import (
    ANYTHING,
    STATE,
    CommandValue,
    Known,
    Part,
    SendValue,
    Series,
    Table,
    Value,
    Values,
    as_series,
    as_table,
    atoms,
    table_in,
)
from stepgraph.engine.action import Action
from stepgraph.engine.spec import Place
from stepgraph.schema.hints import alternatives, has_fields
from stepgraph.types import Command


class Target(NamedTuple):
    """A place to go, as the source names it."""

    name: Any
    place: Place
    guarded: bool
    """Whether a test that we could not follow may keep it from being used."""
    sent: bool = False
    certain: bool = True
    """Whether its outcome always includes it."""
    repeated: bool = False
    """Whether it is sent to once for each item of some data."""


@dataclass
class Outcome:
    """One way in which a function returns."""

    update: Table = field(default_factory=lambda: Table(None))
    targets: list[Target] = field(default_factory=list)
    unknown: bool = False
    """Whether it also goes somewhere that the source does not name."""
    upward: bool = False
    """Whether the update and the targets are for the parent graph."""


@dataclass(eq=False)
class Reading:
    outcomes: list[Outcome] = field(default_factory=list)
    opaque: bool = False
    """Whether it may return something else, with any writes and gotos."""
    notes: Notes = field(default_factory=Notes)
    is_function: bool = True


def read_node(action: Action) -> Reading:
    reading, values = _read(action)
    for value in values:
        reading.outcomes += _outcomes(value, reading)
    if reading.opaque and reading.is_function and _cannot_route(action):
        reading.opaque = False
        reading.outcomes.append(Outcome(Table(None, open=True)))
    return reading


def read_router(action: Action) -> Reading:
    reading, values = _read(action)
    reading.outcomes = [_going(value) for value in values]
    return reading


def _read(action: Action) -> tuple[Reading, Values]:
    callee = callee_of(action.target) if action.function else None
    reading = Reading(is_function=callee is not None)
    if callee is None:
        return reading, ANYTHING
    try:
        state = Table(STATE, open=True, echoes=True)
        return reading, returns_of(reading.notes, (), callee, [(state,)], {})
    except (TooIntricate, RecursionError):
        return reading, ANYTHING


def _outcomes(value: Value, reading: Reading) -> Iterator[Outcome]:
    if isinstance(value, CommandValue):
        yield from _commanded(value, reading)
    elif isinstance(value, SendValue):
        yield _going(value)
    elif table := as_table(value):
        yield Outcome(table)
    elif series := as_series(value):
        yield from _combined(series, reading)
    elif isinstance(value, Known):
        yield Outcome()
    else:
        reading.opaque = True


def _commanded(command: CommandValue, reading: Reading) -> Iterator[Outcome]:
    graphs = atoms(command.graph)
    if graphs not in ([None], [Command.PARENT]):
        reading.opaque = True
        return
    updates = tuple(Table(None) if atoms((v,)) == [None] else v for v in command.update)
    for goto in command.goto:
        outcome = Outcome() if atoms((goto,)) == [""] else _going(goto)
        outcome.update, outcome.upward = table_in(updates), graphs != [None]
        yield outcome


def _combined(series: Series, reading: Reading) -> Iterator[Outcome]:
    """A list of commands and updates, all of which apply."""
    own = Outcome()
    for part in series.parts:
        outcomes = [outcome for value in part.values for outcome in _outcomes(value, reading)]
        sure = part.certain and len(outcomes) == len(part.values) == 1
        for outcome in outcomes:
            if outcome.upward:
                yield outcome
                continue
            updates = (outcome.update,) if sure else (outcome.update, Table(None))
            own.update = own.update.merged(table_in(updates))
            own.targets += (_within(part, target, sure, outcomes) for target in outcome.targets)
            own.unknown |= outcome.unknown
    yield own


def _going(value: Value) -> Outcome:
    """The outcome of a goto, or of what a router returns."""
    outcome = Outcome()
    series = None if as_table(value) else as_series(value)
    for part in series.parts if series else (Part((value,)),):
        names = [
            (name, isinstance(item, SendValue))
            for item in part.values
            for name in (item.node if isinstance(item, SendValue) else (item,))
        ]
        for name, sent in names:
            if not (isinstance(name, Known) and name.is_atom):
                outcome.unknown = True
            elif name.value is not None:
                target = Target(name.value, name.place, name.guarded, sent)
                outcome.targets.append(_within(part, target, part.certain, names))
    return outcome


def _within(part: Part, target: Target, sure: bool, choices: list[Any]) -> Target:
    alone = len(choices) == 1
    repeated = target.repeated or (part.repeated and alone and target.sent)
    return target._replace(certain=target.certain and sure and alone, repeated=repeated)


def _cannot_route(action: Action) -> bool:
    """Whether a function that could not be read through is still known to return only updates."""
    if action.signature.return_annotation is not inspect.Signature.empty:
        members = [get_origin(member) or member for member in alternatives(action.returns())]
        return all(member in (dict, NoneType) or has_fields(member) for member in members)
    callee = callee_of(action.target)
    return callee is not None and _sourceless_and_plain(callee)


def _sourceless_and_plain(callee: Callee) -> bool:
    """A function typed at a prompt makes no `Command` if all that it can call are builtins."""
    function, code = callee.function, callee.function.__code__
    if source_of(function).definition(code) or callee.args or callee.keywords:
        return False
    codes = [code, *filter(inspect.iscode, code.co_consts)]
    names = {name for inner in codes for name in inner.co_names if name in function.__globals__}
    names.update(code.co_freevars)
    return all(Known(outer_names(function, name), Place("", 0)).is_atom for name in names)
