"""Which way a test may go, and what each way says about the variables in it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from stepgraph.checks.source.frame import Variables, joined
from stepgraph.checks.source.values import (
    ANYTHING,
    Known,
    Series,
    Table,
    Unknown,
    Value,
    Values,
    as_series,
    atoms,
    known,
    union,
)

if TYPE_CHECKING:
    from stepgraph.checks.source.expressions import Expressions

_NEGATED = (ast.NotEq, ast.IsNot, ast.NotIn)


def truth(values: Values) -> bool | None:
    """Whether `values` are all true or all false, or `None` if that is not known."""
    return _agreed(map(_truth, values))


def verdict(frame: Expressions, node: ast.Compare | ast.UnaryOp) -> Values:
    if isinstance(node, ast.UnaryOp):
        answer, negated = truth(frame.value(node.operand)), True
    else:
        left, right, *more = map(frame.value, [node.left, *node.comparators])
        compared = (_compare(node.ops[0], a, b) for a in left for b in right)
        answer, negated = None if more else _agreed(compared), isinstance(node.ops[0], _NEGATED)
    return ANYTHING if answer is None else known(answer != negated, frame.place(node))


def first_deciding(frame: Expressions, node: ast.BoolOp) -> Values:
    """The value of `a or b`, or of `a and b`."""
    passes_on, found = isinstance(node.op, ast.And), []
    for operand in node.values[:-1]:
        values = frame.value(operand)
        found.append(tuple(value for value in values if _truth(value) is not passes_on))
        if truth(values) is (not passes_on):
            return union(*found)
    return union(*found, frame.value(node.values[-1]))


def split(frame: Expressions, test: ast.expr) -> tuple[Variables | None, Variables | None]:
    """The variables if `test` holds and if it fails. A way that cannot be taken is `None`."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return split(frame, test.operand)[::-1]
    if isinstance(test, ast.BoolOp):
        return _split_each(frame, test)
    answer = truth(frame.value(test))
    before = frame.variables
    if answer is not None:
        frame.skipped_a_branch |= not isinstance(test, ast.Constant)
        return (before, None) if answer else (None, before)
    holds, fails, test = dict(before), dict(before), _without_walrus(test)
    tested = {node.id for node in ast.walk(test) if isinstance(node, ast.Name)} & before.keys()
    if any(len(before[name]) > 1 for name in tested):
        # Variables that were set together, such as a flag and a target, are sorted together too.
        for name in before.keys() - tested:
            if len(before[name]) > 1:
                holds[name] = fails[name] = tuple(map(_guarded, before[name]))
    for name in tested:
        holds[name], fails[name] = _sorted_by(frame, test, name)
        frame.variables = before
    return holds, fails


def _without_walrus(test: ast.expr) -> ast.expr:
    """The test as it reads once its assignment is done."""
    if isinstance(test, ast.Compare) and isinstance(test.left, ast.NamedExpr):
        return ast.copy_location(ast.Compare(test.left.target, test.ops, test.comparators), test)
    return test.target if isinstance(test, ast.NamedExpr) else test


def _split_each(frame: Expressions, test: ast.BoolOp) -> tuple[Variables | None, Variables | None]:
    order = 1 if isinstance(test.op, ast.And) else -1
    going: Variables | None = frame.variables
    stopped = []
    for operand in test.values:
        if going is not None:
            frame.variables = going
            going, stop = split(frame, operand)[::order]
            stopped.append(stop)
    return (going, joined(stopped)) if order == 1 else (joined(stopped), going)


def _sorted_by(frame: Expressions, test: ast.expr, name: str) -> tuple[Values, Values]:
    """The values of a variable that may pass `test`, and those that may fail it."""
    before = frame.variables
    sides: tuple[list[Value], list[Value]] = ([], [])
    for value in before[name]:
        answer = None
        if len(before[name]) > 1 and not isinstance(value, Unknown):
            frame.variables = before | {name: (value,)}
            answer = truth(frame.value(test))
        if answer is None:
            value = _guarded(value)
        for side, wanted in zip(sides, (True, False), strict=True):
            if isinstance(value, Unknown):
                side += _implied(frame, test, name, wanted)
            elif answer in (None, wanted):
                side.append(value)
    return union(tuple(sides[0])) or ANYTHING, union(tuple(sides[1])) or ANYTHING


def _implied(frame: Expressions, test: ast.expr, name: str, holds: bool) -> Values:
    """What an unknown variable must be, given that `name in (...)` or `name == ...` came out so."""
    match test:
        case ast.Compare(left=ast.Name(id=tested), ops=[op], comparators=[other]):
            if tested != name or holds == isinstance(op, _NEGATED):
                return ANYTHING
            values = frame.value(other)
            if isinstance(op, ast.In | ast.NotIn):
                values = union(*(s.items() if (s := as_series(v)) else ANYTHING for v in values))
            elif not isinstance(op, ast.Eq | ast.NotEq):
                return ANYTHING
            if atoms(values):
                return tuple(map(_guarded, values))
    return ANYTHING


def _guarded(value: Value) -> Value:
    return replace(value, guarded=True) if isinstance(value, Known) else value


def _agreed(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


def _truth(value: Value) -> bool | None:
    if isinstance(value, Known):
        return bool(value.value) if value.is_atom else None
    if isinstance(value, Table | Series):
        return True if any(part.certain for part in value.parts) else None
    return None if isinstance(value, Unknown) else True


def _compare(op: ast.cmpop, left: Value, right: Value) -> bool | None:
    """The answer of `==`, `is` or `in`, for the operator or its negation."""
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return None
    if isinstance(op, ast.In | ast.NotIn):
        if not (series := as_series(right)):
            return None
        found = [
            (part.certain, _agreed(_compare(ast.Eq(), left, item) for item in part.values))
            for part in series.parts
        ]
        return (
            True
            if (True, True) in found
            else None
            if any(a is not False for _, a in found)
            else False
        )
    if not isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
        return None
    if pair := atoms((left, right)):
        return bool(pair[0] == pair[1])
    return False if atoms((right,)) == [None] else None
