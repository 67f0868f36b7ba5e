"""The values of calls: to `Command`, to containers' methods, and to the user's helpers."""

from __future__ import annotations

import ast
import random
import typing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from typing_extensions import is_typeddict

from stepgraph.checks.source.frame import tampered
from stepgraph.checks.source.locating import MUTATORS
from stepgraph.checks.source.objects import callee_of
from stepgraph.checks.source.values import (
    ANY_ITEMS,
    ANYTHING,
    CommandValue,
    Known,
    Part,
    SendValue,
    Series,
    Table,
    Value,
    Values,
    as_table,
    known,
    parts_in,
    table_in,
    union,
)
from stepgraph.schema.hints import has_fields
from stepgraph.types import Command, Send

if TYPE_CHECKING:
    from stepgraph.checks.source.expressions import Expressions

# Calls that are taken to leave their arguments as they are.
_HARMLESS = frozenset(
    {"debug", "dumps", "error", "info", "isinstance", "join", "len", "pprint", "print", "repr"}
    | {"str", "warning"}
)


class Arguments(NamedTuple):
    positional: list[Values]
    named: Table
    """Open if a `**` may add more."""
    starred: bool

    def get(self, name: str, default: Values, position: int | None = None) -> Values:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        part = self.named.get(name)
        absent = ANYTHING if self.named.open or self.starred else default
        return absent if part is None else part.values if part.certain else part.values + absent

    def as_table(self) -> Table:
        """What `dict(...)` would make of them."""
        first = table_in(self.positional[0]) if self.positional else Table(None, open=self.starred)
        return first.merged(self.named)


def call(frame: Expressions, node: ast.Call) -> Values:
    if isinstance(node.func, ast.Attribute):
        owners, name = frame.value(node.func.value), node.func.attr
        arguments = _arguments(frame, node)
        if all(isinstance(owner, Table | Series) or as_table(owner) for owner in owners):
            return _container_method(frame, node, owners, name, arguments)
        if name in MUTATORS:
            frame.alter(owners, tampered)
        targets = frame.attribute_of(owners, node.func)
    else:
        targets, name = frame.value(node.func), getattr(node.func, "id", "")
        arguments = _arguments(frame, node)
    results = [_built(frame, node, target, arguments) for target in targets]
    if all(results):
        return union(*results)
    if name not in _HARMLESS:
        named = (part.values for part in arguments.named.parts)
        frame.alter(union(*arguments.positional, *named), tampered)
    pairs = zip(results, targets, strict=True)
    return union(*(result or _helper(frame, target, arguments) for result, target in pairs))


def _arguments(frame: Expressions, node: ast.Call) -> Arguments:
    positional, starred = [], False
    for argument in node.args:
        starred = starred or isinstance(argument, ast.Starred)
        values = frame.value(argument)
        if not starred:
            positional.append(values)
    named = Table(None)
    for keyword in node.keywords:
        values, key = frame.value(keyword.value), Known(keyword.arg, frame.place(keyword))
        one = Table(None, (Part(values, key=key),)) if keyword.arg else table_in(values)
        # A keyword cannot be given twice, so a later `**` does not replace it.
        named = replace(named.merged(replace(one, open=False)), open=named.open or one.open)
    return Arguments(positional, named, starred)


def _built(frame: Expressions, node: ast.Call, target: Value, arguments: Arguments) -> Values:
    """The result of a call that builds a value whose shape we know. Otherwise nothing."""
    if not isinstance(target, Known):
        return ()
    made: Any = target.value
    first = arguments.get("", ANYTHING, 0)
    if made is Command:
        none = known(None, frame.place(node))
        return (CommandValue(*(arguments.get(name, none) for name in ("update", "goto", "graph"))),)
    if made is Send:
        return (SendValue(arguments.get("node", ANYTHING, 0)),)
    if made is typing.cast:
        return arguments.get("val", ANYTHING, 1)
    if made is list or made is tuple or made is set or made is sorted:
        return (Series(node, parts_in(first) if node.args else ()),)
    if made is random.choice:
        return union(*(part.values for part in parts_in(first)))
    if not issubclass(type(made), type) or issubclass(made, Command | Send):
        return ()
    if made is dict or is_typeddict(made):
        return (replace(arguments.as_table(), origin=node, cls=dict),)
    # An instance with fields is an update. Aliases and coercion hide what it writes.
    return (Table(node, open=True),) if has_fields(made) else ()


def _helper(frame: Expressions, target: Value, arguments: Arguments) -> Values:
    callee = callee_of(target.value) if isinstance(target, Known) else None
    if callee is None:
        return ANYTHING
    named = {
        p.key.value: arguments.get(p.key.value, ANYTHING) for p in arguments.named.parts if p.key
    }
    if arguments.starred or arguments.named.open:
        named["*"] = ANYTHING
    return frame.follow(callee, arguments.positional, named)


def _container_method(
    frame: Expressions, node: ast.Call, owners: Values, name: str, arguments: Arguments
) -> Values:
    first, table = arguments.get("", ANYTHING, 0), table_in(owners)
    are_series = all(isinstance(owner, Series) for owner in owners)
    if are_series and name in ("append", "add", "extend"):
        added = parts_in(first) if name == "extend" else (Part(first),)
        frame.alter(owners, lambda series: replace(series, parts=series.parts + added))
    elif name == "update" and not are_series:
        frame.update(owners, arguments.as_table())
    elif name in MUTATORS:
        frame.alter(owners, _after_removal)
    elif name == "get":
        default = arguments.get("default", known(None, frame.place(node)), 1)
        return union(*(frame.item_of(owner, first, node, default) for owner in owners))
    elif name in ("copy", "model_copy") and not are_series:
        changes = table_in(arguments.get("update", (Table(None),)))
        return (replace(table.merged(changes), origin=node),)
    elif name == "values":
        items = tuple(Part(part.values, part.certain) for part in table.parts)
        return (Series(node, items + (ANY_ITEMS if table.open else ())),)
    return ANYTHING


def _after_removal(container: Table | Series) -> Value:
    """Any key or item may be gone, so none of them can be a fault."""
    if isinstance(container, Table):
        return Table(container.origin, open=True)
    return Series(container.origin, ANY_ITEMS)
