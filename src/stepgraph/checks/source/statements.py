"""Following every path through a function, to collect what it returns."""

from __future__ import annotations

import ast
import inspect
from dataclasses import dataclass, field, replace
from functools import partial
from types import FunctionType

from stepgraph.checks.source import conditions
from stepgraph.checks.source.expressions import Expressions
from stepgraph.checks.source.frame import Notes, Variables, joined
from stepgraph.checks.source.locating import Definition, source_of
from stepgraph.checks.source.objects import Callee, is_library
from stepgraph.checks.source.values import (
    ANY_ITEMS,
    ANYTHING,
    Series,
    Table,
    Values,
    known,
    parts_in,
    union,
)
from stepgraph.engine.spec import Place

_MOST_DEPTH = 5
_MOST_ROUNDS = 4
_HELPER_EFFORT = 5_000
"""The count of expressions after which helpers are no longer followed."""
_MOST_EFFORT = 50_000
_YIELDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR

Path = Variables | None


class TooIntricate(Exception):
    """The function would take too long to read."""


def returns_of(
    notes: Notes,
    callers: tuple[FunctionType, ...],
    callee: Callee,
    positional: list[Values],
    named: dict[str, Values],
) -> Values:
    """What a call may return. A "*" in `named` stands for arguments that are not known."""
    function, code = callee.function, callee.function.__code__
    if code.co_flags & _YIELDS or (callers and not _worth_following(function, callers, notes)):
        return ANYTHING
    source = source_of(function)
    definition = source.definition(code)
    if definition is None:
        return ANYTHING
    follow = partial(returns_of, notes, (*callers, function))
    body = Body(function, source, _parameters(callee, positional, named), notes, follow)
    return body.read(definition)


def _worth_following(helper: FunctionType, callers: tuple[FunctionType, ...], notes: Notes) -> bool:
    if helper in callers or len(callers) >= _MOST_DEPTH or notes.effort > _HELPER_EFFORT:
        return False
    packages = {str(f.__globals__.get("__name__")).partition(".")[0] for f in (helper, callers[0])}
    return len(packages) == 1 or not is_library(helper)


def _parameters(callee: Callee, positional: list[Values], named: dict[str, Values]) -> Variables:
    function, code = callee.function, callee.function.__code__
    lift = partial(known, place=Place(code.co_filename, code.co_firstlineno))
    names = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
    defaults |= function.__kwdefaults__ or {}
    variables = {} if "*" in named else {n: lift(v) for n, v in defaults.items() if n not in _GIVEN}
    variables |= {name: lift(value) for name, value in callee.keywords.items()} | named
    variables |= zip(names, [*map(lift, callee.args), *positional], strict=False)
    declared = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return {name: variables.get(name, ANYTHING) for name in declared}


# Parameters that the engine fills in, whatever their defaults say.
_GIVEN = ("config", "error", "previous", "runtime", "store", "writer")


@dataclass
class Body(Expressions):
    returned: list[Values] = field(default_factory=list)
    exits: list[tuple[ast.stmt, Variables]] = field(default_factory=list)
    """The `break`s and `continue`s of the innermost loop."""
    trail: list[Variables] = field(default_factory=list)
    """The variables at each statement so far, any of which an `except` may start from."""

    def read(self, definition: Definition) -> Values:
        if isinstance(definition, ast.Lambda):
            self.returned.append(self.value(definition.body))
        elif self.block(definition.body, self.variables) is not None:
            self.returned.append(known(None, self.place(definition)))
        if self.skipped_a_branch:
            constants = (n.value for n in ast.walk(definition) if isinstance(n, ast.Constant))
            self.notes.dormant.update(text for text in constants if isinstance(text, str))
        return union(*self.returned)

    def block(self, statements: list[ast.stmt], path: Path) -> Path:
        for statement in statements:
            if path is None:
                break
            if self.notes.effort > _MOST_EFFORT:
                raise TooIntricate
            self.notes.effort += 1
            self.variables = path
            self.trail.append(path)
            path = self._statement(statement)
        return path

    def _statement(self, node: ast.stmt) -> Path:
        match node:
            case ast.Return():
                none = known(None, self.place(node))
                self.returned.append(self.value(node.value) if node.value else none)
                return None
            case ast.Raise():
                return None
            case ast.Break() | ast.Continue():
                self.exits.append((node, self.variables))
                return None
            case ast.If():
                holds, fails = conditions.split(self, node.test)
                return joined([self.block(node.body, holds), self.block(node.orelse, fails)])
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._loop(node)
            case ast.Try() | ast.TryStar():
                return self._try(node)
            case ast.With() | ast.AsyncWith():
                return self._with(node)
            case ast.Match():
                return self._match(node)
            case ast.Assert():
                return conditions.split(self, node.test)[0]
        self._simple_statement(node)
        return self.variables

    def _simple_statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr():
                self.value(node.value)
            case ast.Assign():
                values = self.value(node.value)
                for target in node.targets:
                    self.assign(target, values)
            case ast.AnnAssign(value=ast.expr() as value):
                self.assign(node.target, self.value(value))
            case ast.AugAssign():
                held = self.value(node.target)
                result = self.operate(node, held, self.value(node.value))
                self.assign(node.target, _in_place(held, result))
            case ast.Delete():
                for target in node.targets:
                    if isinstance(target, ast.Subscript):
                        self.alter(self.value(target.value), lambda _: Table(None, open=True))
            case ast.ImportFrom(module="stepgraph.types" | "langgraph.types" | "stepgraph"):
                self._import_vocabulary(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.share_with(node)
                self._forget(node.name)

    def _import_vocabulary(self, node: ast.ImportFrom) -> None:
        from stepgraph import types

        for alias in node.names:
            if alias.name in ("Command", "Send"):
                found = known(getattr(types, alias.name), self.place(node))
                self.variables = self.variables | {alias.asname or alias.name: found}

    def _forget(self, *names: str | None) -> None:
        self.variables = self.variables | {name: ANYTHING for name in names if name}

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> Path:
        outer, self.exits = self.exits, []
        parts = () if isinstance(node, ast.While) else parts_in(self.value(node.iter))
        top = self.variables
        for _ in range(_MOST_ROUNDS):
            self.variables = top
            if isinstance(node, ast.While):
                entered, done = conditions.split(self, node.test)
            else:
                self.assign(node.target, union(*(part.values for part in parts)) or ANYTHING)
                entered, done = self.variables, top
            end = self.block(node.body, entered)
            if parts == ANY_ITEMS and end and entered and _is_straight(node.body):
                end = {name: _repeated(entered.get(name, ()), held) for name, held in end.items()}
            again = [path for exit, path in self.exits if isinstance(exit, ast.Continue)]
            before, top = top, joined([top, end, *again]) or {}
            if top == before:
                break
        breaks = [path for exit, path in self.exits if isinstance(exit, ast.Break)]
        self.exits = outer
        return joined([self.block(node.orelse, done), *breaks])

    def _try(self, node: ast.Try | ast.TryStar) -> Path:
        start = len(self.trail)
        end = self.block(node.body, self.variables)
        failed = joined(self.trail[start:]) or {}
        ends = [self.block(node.orelse, end)]
        for handler in node.handlers:
            self.variables = failed
            self._forget(handler.name)
            ends.append(self.block(handler.body, self.variables))
        after = joined(ends)
        last = self.block(node.finalbody, failed if after is None else after)
        return None if after is None else last

    def _with(self, node: ast.With | ast.AsyncWith) -> Path:
        for item in node.items:
            self.value(item.context_expr)
            if item.optional_vars:
                self.assign(item.optional_vars, ANYTHING)
        start = len(self.trail)
        end = self.block(node.body, self.variables)
        swallows = any("suppress" in ast.unparse(item.context_expr) for item in node.items)
        return joined([end, *self.trail[start:]]) if swallows else end

    def _match(self, node: ast.Match) -> Path:
        ends: list[Path] = []
        rest: Path = self.variables
        for case in node.cases:
            if rest is None:
                break
            self.variables = rest
            test = _as_test(node.subject, case.pattern)
            entered, rest = conditions.split(self, test)
            if entered is not None:
                self.variables = entered
                for part in ast.walk(case.pattern):
                    self._forget(getattr(part, "name", None), getattr(part, "rest", None))
                entered = self.variables
                if case.guard:
                    entered, refused = conditions.split(self, case.guard)
                    rest = joined([rest, refused])
            ends.append(self.block(case.body, entered))
        return joined([*ends, rest])


def _as_test(subject: ast.expr, pattern: ast.pattern) -> ast.expr:
    test: ast.expr
    match pattern:
        case ast.MatchValue():
            test = ast.Compare(subject, [ast.Eq()], [pattern.value])
        case ast.MatchOr():
            test = ast.BoolOp(ast.Or(), [_as_test(subject, one) for one in pattern.patterns])
        case ast.MatchAs(pattern=None):
            test = ast.Constant(True)
        case _:
            test = ast.Starred(subject)  # mentions the subject, and has no known value
    return ast.copy_location(test, pattern)


def _in_place(held: Values, result: Values) -> Values:
    """`+=` and `|=` keep the container that they change."""
    match held, result:
        case [Table() | Series() as old], [Table() | Series() as new]:
            return (replace(new, origin=old.origin),)
    return result


def _is_straight(body: list[ast.stmt]) -> bool:
    return all(isinstance(s, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr) for s in body)


def _repeated(before: Values, after: Values) -> Values:
    """Marks what one round of a loop over the data has added to a list."""
    match before, after:
        case [Series() as old], [Series() as new] if old.origin is new.origin:
            added = (part._replace(repeated=True) for part in new.parts[len(old.parts) :])
            return (replace(new, parts=(*new.parts[: len(old.parts)], *added)),)
    return after
