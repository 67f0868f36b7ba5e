"""A hash of a value that every process agrees on."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from stepgraph.checkpoint.codec.refusals import Refusal
from stepgraph.checkpoint.codec.tree import SCALARS, Tree, dumps
from stepgraph.checkpoint.codec.walkers import Freezer

_OPAQUE = -1


class _Canonical(Freezer):
    canonical = True

    def __init__(self, strict: bool) -> None:
        super().__init__(secrets=True)
        self.strict = strict
        self.enclosing: set[int] = set()

    @staticmethod
    def label(cls: type) -> str:
        # No module: a class is the same whether its file is run or imported.
        return cls.__qualname__

    def one(self, value: Any, depth: int) -> Tree:
        if self.strict or type(value) in SCALARS:
            return super().one(value, depth)
        if id(value) not in self.enclosing:
            self.enclosing.add(id(value))
            try:
                return super().one(value, depth)
            except (Refusal, RecursionError):
                pass
            finally:
                self.enclosing.remove(id(value))
        return [_OPAQUE, type(value).__qualname__]

    def pairs(self, tree: list[Tree], mapping: Mapping[Any, Any], depth: int) -> list[Tree]:
        return tree + sorted((self.many([], pair, depth) for pair in mapping.items()), key=dumps)


def fingerprint(value: Any, *, strict: bool = False) -> str:
    """Hash `value`, ignoring the order of sets and dicts and the ids of messages.

    A part that cannot be stored counts as the name of its type, or with `strict` raises
    `UnstorableError`. A secret counts as its value.
    """
    return blake2b(dumps(_Canonical(strict).whole(value)), digest_size=16).hexdigest()
