"""The variables of a function that is being read."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from stepgraph.channels.base import MISSING
from stepgraph.checks.graphs import is_compiled
from stepgraph.checks.source.locating import SourceFile
from stepgraph.checks.source.objects import Callee, outer_names
from stepgraph.checks.source.values import (
    ANY_ITEMS,
    ANYTHING,
    STATE,
    Series,
    Table,
    Value,
    Values,
    bounded,
    known,
    uncertain,
    union,
)
from stepgraph.engine.spec import Place

Variables = dict[str, Values]
Follow = Callable[[Callee, list[Values], dict[str, Values]], Values]


@dataclass
class Notes:
    """What a function and its helpers were seen to do, besides returning."""

    graphs: dict[int, Any] = field(default_factory=dict)
    """The compiled graphs that they mention, by id."""
    read: dict[str, Place] = field(default_factory=dict)
    """The keys that they require their input to hold."""
    assigned: dict[str, Place] = field(default_factory=dict)
    """The keys of their input that they assign to."""
    dormant: set[str] = field(default_factory=set)
    """Strings in functions of which a setting, such as a module's flag, turns a branch off."""
    effort: int = 0


@dataclass
class Frame:
    function: FunctionType
    source: SourceFile
    variables: Variables
    notes: Notes
    follow: Follow
    """Reads a call to a helper."""
    shared: set[str] = field(default_factory=set)
    """Variables that a nested function may change at any time."""
    skipped_a_branch: bool = False

    def place(self, node: ast.expr | ast.stmt | ast.keyword) -> Place:
        return Place(self.function.__code__.co_filename, node.lineno)

    def look_up(self, node: ast.Name) -> Values:
        name, code = node.id, self.function.__code__
        if name in self.variables:
            values = self.variables[name]
            return tuple(map(tampered, values)) if name in self.shared else values
        if name in code.co_varnames or name in code.co_cellvars or name in self.source.changing:
            return ANYTHING
        return self.found(outer_names(self.function, name), node)

    def found(self, value: Any, node: ast.expr) -> Values:
        if value is MISSING:
            return ANYTHING
        if is_compiled(value):
            self.notes.graphs[id(value)] = value
        return known(value, self.place(node))

    def alter(self, holder: Values, change: Callable[[Any], Value]) -> None:
        """Change the containers in `holder`, in every variable that holds one of them."""
        origins = {v.origin for v in holder if isinstance(v, Table | Series)} - {None}

        def altered(value: Value) -> Value:
            if not isinstance(value, Table | Series):
                return value
            self.notes.effort += 1
            if value.origin in origins:
                return bounded((change(value),))[0]
            parts = (part._replace(values=tuple(map(altered, part.values))) for part in value.parts)
            return replace(value, parts=tuple(parts)) if value.parts else value

        if origins:
            self.variables = {n: tuple(map(altered, held)) for n, held in self.variables.items()}


def tampered(value: Value) -> Value:
    """What is left of a value once code that we cannot see has had it."""
    if isinstance(value, Table):
        kept = value.parts if value.origin == STATE else ()
        parts = tuple(part._replace(values=ANYTHING) for part in kept)
        return replace(value, parts=parts, open=True, echoes=value.origin == STATE)
    if isinstance(value, Series):
        parts = tuple(dict.fromkeys(uncertain(value.parts) + ANY_ITEMS))
        return value if value.cls is tuple else replace(value, parts=parts)
    return ANYTHING[0]


def joined(paths: Iterable[Variables | None]) -> Variables | None:
    """The variables where several paths meet. `None` is a path that does not get there."""
    live = [path for path in paths if path is not None]
    if len(live) < 2:
        return live[0] if live else None
    merged = {}
    for name in {name: None for path in live for name in path}:
        first, *others = [path[name] for path in live if name in path]
        merged[name] = first if all(other is first for other in others) else union(first, *others)
    return merged
