"""The values of expressions."""

from __future__ import annotations

import ast
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from stepgraph.checks.source import calls, conditions
from stepgraph.checks.source.frame import Frame, joined, tampered
from stepgraph.checks.source.locating import changed_by
from stepgraph.checks.source.objects import attribute
from stepgraph.checks.source.values import (
    ANY_ITEMS,
    ANYTHING,
    MOST,
    STATE,
    Known,
    Part,
    Series,
    Table,
    Value,
    Values,
    as_series,
    as_table,
    atoms,
    bounded,
    known,
    parts_in,
    table_in,
    union,
)
from stepgraph.types import Command

_DISPLAYS: dict[type, type] = {ast.List: list, ast.Tuple: tuple, ast.Set: set, ast.ListComp: list}


class Expressions(Frame):
    def value(self, node: ast.expr) -> Values:
        self.notes.effort += 1
        match node:
            case ast.Constant():
                return known(node.value, self.place(node))
            case ast.Name():
                return self.look_up(node)
            case ast.Call():
                return calls.call(self, node)
            case ast.Dict():
                return (self._dict(node),)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Attribute():
                return self.attribute_of(self.value(node.value), node)
            case ast.Await():
                return self.value(node.value)
            case ast.List() | ast.Tuple() | ast.Set():
                return (Series(node, self._parts(node.elts), _DISPLAYS[type(node)]),)
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
                return (Series(node, self._comprehension(node), _DISPLAYS.get(type(node))),)
            case ast.DictComp():
                return (Table(node, open=True, cls=dict),)
            case ast.IfExp():
                return self._either(node.test, node.body, node.orelse)
            case ast.BoolOp():
                return conditions.first_deciding(self, node)
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return conditions.verdict(self, node)
            case ast.BinOp():
                return self.operate(node, self.value(node.left), self.value(node.right))
            case ast.JoinedStr():
                return self._text(node, [self.value(piece) for piece in node.values])
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.value(node.value)
            case ast.NamedExpr():
                self.assign(node.target, values := self.value(node.value))
                return values
            case ast.Lambda():
                self.share_with(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.expr):
                        self.value(child)
        return ANYTHING

    def assign(self, target: ast.expr, values: Values) -> None:
        match target:
            case ast.Name():
                self.variables = self.variables | {target.id: bounded(values)}
            case ast.Tuple() | ast.List():
                rows = [as_series(value) for value in values]
                fits = all(row and row.exact and len(row.parts) == len(target.elts) for row in rows)
                for index, item in enumerate(target.elts):
                    column = (row.parts[index].values for row in rows if row)
                    self.assign(item, union(*column) if fits else ANYTHING)
            case ast.Starred():
                self.assign(target.value, ANYTHING)
            case ast.Subscript():
                self.set_key(self.value(target.value), self.value(target.slice), values)
            case ast.Attribute():
                key = known(target.attr, self.place(target))
                self.set_key(self.value(target.value), key, ANYTHING)

    def set_key(self, holder: Values, keys: Values, values: Values) -> None:
        self.update(holder, entry(keys, values))

    def update(self, holder: Values, entries: Table) -> None:
        if _is_state(holder):
            for part in entries.parts:
                if part.key:
                    self.notes.assigned.setdefault(part.key.value, part.key.place)
        self.alter(holder, lambda c: c.merged(entries) if isinstance(c, Table) else tampered(c))

    def share_with(self, nested: ast.AST) -> None:
        for node in ast.walk(nested):
            if isinstance(node, ast.Nonlocal):
                self.shared.update(node.names)
            elif changed := changed_by(node):
                self.shared.add(changed)

    def attribute_of(self, owners: Values, node: ast.Attribute) -> Values:
        if f".{node.attr}" in self.source.changing:
            return ANYTHING
        return union(
            *(
                self.found(attribute(owner.value, node.attr), node)
                if isinstance(owner, Known)
                else ANYTHING
                for owner in owners
            )
        )

    def item_of(self, holder: Value, keys: Values, node: ast.expr, absent: Values = ()) -> Values:
        """`holder[key]`, with `absent` for a key that it may not have."""
        wanted = atoms(keys)
        if table := as_table(holder):
            parts = [p for p in table.parts if p.key and (not wanted or p.key.value in wanted)]
            sure = wanted and sum(part.certain for part in parts) == len(set(wanted))
            rest = () if sure else ANYTHING if table.open else absent
            found = union(*(part.values for part in parts), rest)
        elif series := as_series(holder):
            size = len(series.parts)
            if series.exact and wanted and all(i in range(-size, size) for i in wanted):
                return union(*(series.parts[int(index)].values for index in wanted))
            found = series.items()
        else:
            return (holder,) if isinstance(holder, Known) and holder.value is Command else ANYTHING
        for value in found:
            if isinstance(value, Known):
                self.found(value.value, node)
        return found or ANYTHING

    def operate(self, node: ast.BinOp | ast.AugAssign, left: Values, right: Values) -> Values:
        if isinstance(node.op, ast.BitOr) and any(all(map(as_table, s)) for s in (left, right)):
            return (replace(table_in(left).merged(table_in(right)), origin=node, cls=None),)
        if not isinstance(node.op, ast.Add):
            return ANYTHING
        if any(all(map(as_series, side)) for side in (left, right)):
            return (Series(node, (parts_in(left) + parts_in(right))),)
        texts = [atoms(left), atoms(right)]
        if all(side and all(type(text) is str for text in side) for side in texts):
            return self._text(node, [left, right])
        return ANYTHING

    def _subscript(self, node: ast.Subscript) -> Values:
        holders, keys = self.value(node.value), self.value(node.slice)
        if isinstance(node.slice, ast.Slice):
            return ANYTHING
        if _is_state(holders) and (wanted := atoms(keys)) and len(wanted) == 1:
            self.notes.read.setdefault(wanted[0], self.place(node))
        return union(*(self.item_of(holder, keys, node) for holder in holders))

    def _dict(self, node: ast.Dict) -> Table:
        table = Table(node, cls=dict)
        for key, value in zip(node.keys, node.values, strict=True):
            values = self.value(value)
            table = table.merged(entry(self.value(key), values) if key else table_in(values))
        return table

    def _parts(self, items: list[ast.expr]) -> tuple[Part, ...]:
        parts: list[Part] = []
        for item in items:
            if isinstance(item, ast.Starred):
                parts += parts_in(self.value(item.value))
            else:
                parts.append(Part(self.value(item)))
        return tuple(parts)

    def _comprehension(self, node: Any) -> tuple[Part, ...]:
        before, found = self.variables, list[Part]()

        def loop(generators: list[ast.comprehension], certain: bool, repeated: bool) -> None:
            if not generators:
                found.append(Part(self.value(node.elt), certain, repeated=repeated))
                return
            first, *inner = generators
            for part in parts_in(self.value(first.iter)):
                self.assign(first.target, part.values)
                verdicts = [conditions.truth(self.value(test)) for test in first.ifs]
                if False not in verdicts and len(found) <= MOST:
                    sure = certain and part.certain and all(verdicts)
                    loop(inner, sure, repeated or (part in ANY_ITEMS and not first.ifs))

        loop(node.generators, True, False)
        self.variables = before
        return tuple(found) if len(found) <= MOST else ANY_ITEMS

    def _either(self, test: ast.expr, *branches: ast.expr) -> Values:
        found, paths = [], []
        for path, branch in zip(conditions.split(self, test), branches, strict=True):
            if path is not None:
                self.variables = path
                found.append(self.value(branch))
                paths.append(self.variables)
        self.variables = joined(paths) or self.variables
        return union(*found) or ANYTHING

    def _text(self, node: ast.expr | ast.stmt, pieces: list[Values]) -> Values:
        options = [atoms(piece) or [None] for piece in pieces]
        plain = all(type(text) in (str, int) for option in options for text in option)
        if not plain or prod(map(len, options)) > MOST:
            return ANYTHING
        # Two pieces that vary may vary together, so that some combinations never occur.
        doubt = sum(len(option) > 1 for option in options) > 1
        doubt = doubt or any(isinstance(v, Known) and v.guarded for p in pieces for v in p)
        texts = ("".join(map(str, choice)) for choice in product(*options))
        return tuple(Known(text, self.place(node), doubt) for text in texts)


def entry(keys: Values, values: Values) -> Table:
    """The table that has `values` under one of `keys`."""
    names = [key for key in keys if isinstance(key, Known) and key.is_atom]
    parts = tuple(Part(values, len(keys) == 1, key) for key in names)
    return Table(None, parts, open=len(names) < len(keys))


def _is_state(values: Values) -> bool:
    return len(values) == 1 and isinstance(values[0], Table) and values[0].origin == STATE
