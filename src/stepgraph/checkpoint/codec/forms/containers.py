"""Lists, dicts, sets and their relatives in `collections`."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque
from itertools import chain
from typing import TYPE_CHECKING, Any

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec.refusals import Refusal
from stepgraph.checkpoint.codec.tree import (
    COUNTER,
    DEFAULT_DICT,
    DEQUE,
    DICT,
    FROZENSET,
    LIST,
    ORDERED_DICT,
    SET,
    TUPLE,
    Tree,
    dumps,
)

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.forms import Freeze, Thaw
    from stepgraph.checkpoint.codec.walkers import Freezer, Thawer

_FACTORIES = (
    bool,
    bytes,
    dict,
    float,
    frozenset,
    int,
    list,
    set,
    str,
    tuple,
    Counter,
    OrderedDict,
    deque,
)


def _freeze_set(value: set[Any] | frozenset[Any], walk: Freezer, depth: int) -> Tree:
    # Sorted, so that equal sets give equal trees whatever their history.
    members = sorted(walk.many([], value, depth), key=dumps)
    return [SET if type(value) is set else FROZENSET, *members]


def _freeze_ordered_dict(value: OrderedDict[Any, Any], walk: Freezer, depth: int) -> Tree:
    # Not `pairs`: here the order is part of the value, for a fingerprint too.
    return walk.many([ORDERED_DICT], [*chain.from_iterable(value.items())], depth)


def _freeze_default_dict(value: defaultdict[Any, Any], walk: Freezer, depth: int) -> Tree:
    factory: Any = value.default_factory
    if factory is not None and factory not in _FACTORIES and not walk.canonical:
        raise Refusal("its default_factory is not a built-in type. Use one, or a plain dict.")
    label = walk.label(factory) if factory in _FACTORIES else None
    return walk.pairs([DEFAULT_DICT, label], value, depth)


def _thaw_default_dict(tree: list[Tree], walk: Thawer) -> Any:
    factory = None if tree[1] is None else classes.find(tree[1], _FACTORIES.__contains__)
    return defaultdict(factory, walk.pairs(tree, 2))


FREEZERS: dict[type, Freeze] = {
    list: lambda value, walk, depth: walk.many([LIST], value, depth),
    dict: lambda value, walk, depth: walk.pairs([DICT], value, depth),
    tuple: lambda value, walk, depth: walk.many([TUPLE], value, depth),
    set: _freeze_set,
    frozenset: _freeze_set,
    deque: lambda value, walk, depth: walk.many([DEQUE, value.maxlen], value, depth),
    OrderedDict: _freeze_ordered_dict,
    defaultdict: _freeze_default_dict,
    Counter: lambda value, walk, depth: walk.pairs([COUNTER], value, depth),
}
THAWERS: dict[int, Thaw] = {
    LIST: lambda tree, walk: walk.many(tree, 1),
    DICT: lambda tree, walk: walk.pairs(tree, 1),
    TUPLE: lambda tree, walk: tuple(walk.many(tree, 1)),
    SET: lambda tree, walk: set(walk.many(tree, 1)),
    FROZENSET: lambda tree, walk: frozenset(walk.many(tree, 1)),
    DEQUE: lambda tree, walk: deque(walk.many(tree, 2), tree[1]),
    ORDERED_DICT: lambda tree, walk: OrderedDict(walk.pairs(tree, 1)),
    DEFAULT_DICT: _thaw_default_dict,
    COUNTER: lambda tree, walk: Counter(walk.pairs(tree, 1)),
}
