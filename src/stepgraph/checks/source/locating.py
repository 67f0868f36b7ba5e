"""Finding the syntax tree of a function."""

from __future__ import annotations

import ast
import linecache
import warnings
from functools import lru_cache
from types import CodeType, FunctionType

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

MUTATORS = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove"}
    | {"reverse", "setdefault", "sort", "update"}
)
_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")


class SourceFile:
    def __init__(self, text: str) -> None:
        self.changing: set[str] = set()
        """Shared names and `.attributes` that a function changes, so that they are no constants."""
        self._definitions: dict[tuple[str, int], list[Definition]] = {}
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            return
        self._index(tree)

    def definition(self, code: CodeType) -> Definition | None:
        found = self._definitions.get((code.co_name, code.co_firstlineno), [])
        if len(found) > 1:  # lambdas that share a line
            found = sorted((d for d in found if _spans(d, code)), key=lambda d: -d.col_offset)
        return found[0] if found else None

    def _index(self, tree: ast.AST) -> None:
        # Each node comes with the names that its function has bound, or `None` outside any.
        pending: list[tuple[ast.AST, set[str] | None]] = [(tree, None)]
        changes: list[tuple[str, set[str]]] = []
        while pending:
            node, bound = pending.pop()
            if isinstance(node, Definition):
                name = getattr(node, "name", "<lambda>")
                line = min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
                self._definitions.setdefault((name, line), []).append(node)
                bound = None if name in _CONSTRUCTORS else set()
            elif isinstance(node, ast.Global | ast.Nonlocal):
                self.changing.update(node.names)
            elif bound is not None:
                if isinstance(node, ast.arg):
                    bound.add(node.arg)
                elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    bound.add(node.id)
                elif changed := changed_by(node):
                    changes.append((changed, bound))
            pending += [(child, bound) for child in ast.iter_child_nodes(node)]
        self.changing.update(name for name, bound in changes if name not in bound)


def changed_by(node: ast.AST) -> str | None:
    """The name or `.attribute` whose value `node` alters in place or replaces."""
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return f".{node.attr}"
        case ast.Subscript(ctx=ast.Store() | ast.Del(), value=holder):
            pass
        case ast.Call(func=ast.Attribute(value=holder, attr=method)) if method in MUTATORS:
            pass
        case _:
            return None
    while isinstance(holder, ast.Subscript):
        holder = holder.value
    return f".{holder.attr}" if isinstance(holder, ast.Attribute) else getattr(holder, "id", None)


def _spans(definition: Definition, code: CodeType) -> bool:
    """Whether all of `code` lies within the body of the lambda `definition`."""
    body = definition.body
    if not isinstance(body, ast.expr):
        return False
    first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    inside = [
        first <= (line, column) and (end_line, end_column) <= last
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    return bool(inside) and all(inside)


class _Lines:
    """A file's cached lines, as a key that costs nothing to hash and is new after a reload."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def __hash__(self) -> int:
        return id(self.lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Lines) and other.lines is self.lines


@lru_cache(maxsize=64)
def _parsed(key: _Lines) -> SourceFile:
    return SourceFile("".join(key.lines))


def source_of(function: FunctionType) -> SourceFile:
    file = function.__code__.co_filename
    linecache.checkcache(file)
    return _parsed(_Lines(linecache.getlines(file, function.__globals__)))
