"""The two walks, value to tree and tree to value. The modules in `forms` know each type."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec.forms import FREEZERS, THAWERS, freezer_for, thawer_for
from stepgraph.checkpoint.codec.refusals import Refusal, too_deep
from stepgraph.checkpoint.codec.tree import BIG_INT, MAX_DEPTH, SCALARS, Tree
from stepgraph.errors import CorruptDataError, StorageError, UnknownClassError, UnstorableError

_LONG = 16  # From this length, checking all of a list's types at once beats a loop.


class Freezer:
    """Turns values into trees. `depth` counts the values that enclose the one at hand."""

    canonical = False
    """Whether to leave out what does not bear on a value's meaning, for a fingerprint."""
    label = staticmethod(classes.label_of)
    unchanged = SCALARS - {int}

    def __init__(self, secrets: bool) -> None:
        self.secrets = secrets

    def whole(self, value: Any) -> Tree:
        try:
            return self.one(value, 0)
        except Refusal as refusal:
            raise refusal.explain() from None
        except RecursionError:
            raise UnstorableError("A value cannot be stored: it is nested too deeply.") from None

    def one(self, value: Any, depth: int) -> Tree:
        cls = type(value)
        if cls in self.unchanged:
            return value
        if cls is int:
            if -(2**63) <= value < 2**63:
                return value
            return [BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, "big", signed=True)]
        try:
            if depth >= MAX_DEPTH:
                raise too_deep()
            return (FREEZERS.get(cls) or freezer_for(cls))(value, self, depth + 1)
        except Refusal as refusal:
            refusal.trail.append(value)
            raise

    def many(self, tree: list[Tree], values: Collection[Any], depth: int) -> list[Tree]:
        """Add `values` to a tree in the making, and return it."""
        unchanged = self.unchanged
        if len(values) >= _LONG:
            kinds = set(map(type, values))
            if kinds <= unchanged or (kinds == {int} and max(map(int.bit_length, values)) < 64):
                tree += values
                return tree
        for value in values:
            tree.append(value if type(value) in unchanged else self.one(value, depth))
        return tree

    def pairs(self, tree: list[Tree], mapping: Mapping[Any, Any], depth: int) -> list[Tree]:
        """Add keys and values by turns to a tree in the making, and return it."""
        unchanged = self.unchanged
        for key, value in [*mapping.items()]:
            tree.append(key if type(key) is str else self.one(key, depth))
            tree.append(value if type(value) in unchanged else self.one(value, depth))
        return tree


class Thawer:
    """Turns trees into values. A bad tree may raise anything; `thaw` gives it one name."""

    def __init__(self, lenient: bool) -> None:
        self.lenient = lenient

    def one(self, tree: Tree) -> Any:
        if type(tree) is list:
            return (THAWERS.get(tree[0]) or thawer_for(tree[0]))(tree, self)
        if type(tree) in SCALARS:
            return tree
        raise TypeError("not a tree")

    def many(self, tree: list[Tree], start: int) -> list[Any]:
        parts = tree[start:]
        if len(parts) < _LONG or not SCALARS.issuperset(map(type, parts)):
            for at, part in enumerate(parts):
                if type(part) not in SCALARS:
                    parts[at] = self.one(part)
        return parts

    def pairs(self, tree: list[Tree], start: int) -> dict[Any, Any]:
        mapping = {}
        while start < len(tree):
            key, value = tree[start], tree[start + 1]
            key = key if type(key) is str else self.one(key)
            mapping[key] = value if type(value) in SCALARS else self.one(value)
            start += 2
        return mapping

    def find(self, label: str, fits: Callable[[type[Any]], bool]) -> type[Any] | None:
        """The class that `label` stands for, or None where a description will do."""
        try:
            return classes.find(label, fits)
        except UnknownClassError:
            if self.lenient:
                return None
            raise


_FREEZE = (Freezer(secrets=False).whole, Freezer(secrets=True).whole)
_THAW = (Thawer(lenient=False).one, Thawer(lenient=True).one)


def freeze(value: Any, *, secrets: bool = False) -> Tree:
    """A snapshot of `value` that later changes to it cannot reach.

    Raises `UnstorableError` unless `thaw` would give back an equal value of the same type, and
    `SecretError` for a Pydantic secret unless `secrets` is set.
    """
    return _FREEZE[secrets](value)


def thaw(tree: Tree, *, lenient: bool = False) -> Any:
    """A fresh value from its snapshot.

    With `lenient`, an object of an unknown class comes back as a dict of its fields, with the
    class's name under "__class__".
    """
    try:
        return _THAW[lenient](tree)
    except StorageError:
        raise
    except Exception as error:
        raise CorruptDataError("A stored value is damaged: its parts do not fit.") from error
