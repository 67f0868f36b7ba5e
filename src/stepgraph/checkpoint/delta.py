"""What changed between two trees, as data that is about as large as the change.

A delta is `[SET, tree]`, `[APPEND, tail]` or `[PATCH, *hunks]`. A hunk is `[index, delta]`, which
changes one part, or `[start, stop, parts]`, which replaces a run of them. Hunks go from the last
position to the first, so that each one's positions are those of the old tree.

Every composite is a list, so nothing here knows a dict from a dataclass.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress, count, islice
from operator import is_not, ne
from typing import Any, TypeAlias

from stepgraph.checkpoint.codec.tree import Tree, dumps
from stepgraph.errors import CorruptDataError

Delta: TypeAlias = list[Any]
_Parts: TypeAlias = list[Tree]

SET, APPEND, PATCH = range(3)  # These numbers are on disk.

_SHIFTS_TRIED = 64


def replacing(tree: Tree) -> Delta:
    """The delta that gives `tree`, whatever came before."""
    return [SET, tree]


def replaced(delta: Delta) -> bool:
    """Whether `delta` needs nothing that came before."""
    return bool(delta[0] == SET)


def appending(frozen_items: list[Tree]) -> Delta:
    """The delta that adds items to the end of a list."""
    return [APPEND, frozen_items]


def appended(delta: Delta) -> list[Tree] | None:
    """The parts that `delta` adds at the end, if it does no more. Of a list, they are items."""
    return delta[1] if delta[0] == APPEND and type(delta[1]) is list else None


def diff(old: Tree, new: Tree) -> Delta | None:
    """The delta from `old` to `new`, or None if they are exactly alike."""
    if old is new:
        return None
    cls = type(new)
    if cls is not type(old):
        return [SET, new]
    if cls is list:
        return _diff_composites(old, new) if old[0] == new[0] else [SET, new]
    if dumps(old) == dumps(new) if cls is float else old == new:
        return None
    if cls in (str, bytes) and old and new.startswith(old):
        return [APPEND, new[len(old) :]]
    return [SET, new]


def _diff_composites(old: _Parts, new: _Parts) -> Delta | None:
    start = _shared_length(old, new)
    if start == len(old):
        return [APPEND, new[start:]] if len(new) > start else None
    hunks = list(_hunks(old[start:], new[start:], start, anchor=True))
    if len(hunks) == 1 and hunks[0][:2] == [1, len(old)]:
        return [SET, new]
    return [PATCH, *reversed(hunks)]


def _first(flags: Iterable[bool], default: int) -> int:
    return next(compress(count(), flags), default)


def _shared_length(old: _Parts, new: _Parts) -> int:
    """How many leading parts are exactly alike, with no Python-level work for each."""
    length = min(len(old), len(new))
    start = _first(map(is_not, old, new), length)
    if start == length:
        return length
    old, new = old[start:length], new[start:length]
    # `==` is quick but takes 1 for True and no NaN for itself, so bytes have the last word.
    equal = _first(map(ne, old, new), len(old))
    if dumps(old[:equal]) != dumps(new[:equal]):
        equal = 0
    old, new = old[equal:], new[equal:]
    return start + equal + _first(map(ne, map(dumps, old), map(dumps, new)), len(old))


def _hunks(old: _Parts, new: _Parts, at: int, *, anchor: bool) -> Iterator[Delta]:
    """The hunks, first to last, between two runs that start at position `at` and differ there."""
    if tail := _shared_length(old[::-1], new[::-1]):
        old, new = old[:-tail], new[:-tail]
    if len(old) > 1 and len(new) > 1:
        if dropped := _shift(old, new):
            yield [at, at + dropped, []]
            if added := new[len(old) - dropped :]:
                yield [at + len(old), at + len(old), added]
            return
        if anchor and (anchors := _anchors(old, new)):
            yield from _between(anchors, old, new, at)
            return
    yield from _pairwise(old, new, at)


def _shift(old: _Parts, new: _Parts) -> int:
    """How many parts a sliding window dropped from its front, or 0 if this is not one."""
    first = new[0]
    shifts = (shift for shift in range(1, len(old) // 2 + 1) if old[shift] == first)
    for shift in islice(shifts, _SHIFTS_TRIED):
        if _shared_length(old[shift:], new) == len(old) - shift:
            return shift
    return 0


def _anchors(old: _Parts, new: _Parts) -> list[tuple[int, int]]:
    """The longest in-order series of parts that occur once on each side (patience diff)."""
    in_old, in_new = _unique_positions(old), _unique_positions(new)
    ends: list[int] = []
    chains: list[Any] = [None]
    for key, j in in_new.items():
        if (i := in_old.get(key)) is not None:
            length = bisect_left(ends, i)
            ends[length : length + 1] = [i]
            chains[length + 1 : length + 2] = [((i, j), chains[length])]
    anchors, chain = [], chains[-1]
    while chain:
        pair, chain = chain
        anchors.append(pair)
    return anchors[::-1]


def _unique_positions(parts: _Parts) -> dict[bytes, int]:
    keys = list(map(dumps, parts))
    counts = Counter(keys)
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}


def _between(anchors: list[tuple[int, int]], old: _Parts, new: _Parts, at: int) -> Iterator[Delta]:
    i = j = 0
    for next_i, next_j in (*anchors, (len(old), len(new))):
        if i < next_i or j < next_j:
            before, after = old[i:next_i], new[j:next_j]
            if not (len(before) == 1 == len(after)):
                same = _shared_length(before, after)
                yield from _hunks(before[same:], after[same:], at + i + same, anchor=False)
            else:
                yield from _pairwise(before, after, at + i)
        i, j = next_i + 1, next_j + 1


def _pairwise(old: _Parts, new: _Parts, at: int) -> Iterator[Delta]:
    """Compare position by position. Neighbours that are simply replaced share one hunk."""
    start = 0
    for index, delta in enumerate(map(diff, old, new)):
        if delta is None or delta[0] != SET:
            if start < index:
                yield [at + start, at + index, new[start:index]]
            if delta is not None:
                yield [at + index, delta]
            start = index + 1
    if start < max(len(old), len(new)):
        yield [at + start, at + len(old), new[start:]]


def apply(tree: Tree, delta: Delta) -> Tree:
    """The tree after `delta`. It shares what did not change, and neither argument is changed."""
    return apply_all(tree, (delta,))


def apply_all(tree: Tree, deltas: Iterable[Delta]) -> Tree:
    """The tree after each of `deltas` in turn, copying each changed part only once."""
    draft, root = _Draft(), [tree]
    for delta in deltas:
        try:
            draft.change(root, 0, delta)
        except (TypeError, ValueError, LookupError, RecursionError) as error:
            raise CorruptDataError("A stored change does not fit the value before it.") from error
    draft.finish()
    return root[0]


class _Pieces(list[Any]):
    """A str or bytes that is being appended to, to be joined once."""


class _Draft:
    """Changes a tree in place, having first copied each list that it touches."""

    def __init__(self) -> None:
        # Both are by id, and hold their lists so that no id can be used again.
        self.copies: dict[int, _Parts] = {}
        self.with_pieces: dict[int, _Parts] = {}

    def change(self, parent: _Parts, index: int, delta: Delta) -> None:
        if delta[0] == SET:
            _, parent[index] = delta
        elif delta[0] == APPEND and type(delta[1]) is list:
            self.own(parent, index).extend(delta[1])
        elif delta[0] == APPEND:
            self.add_piece(parent, index, delta[1])
        elif delta[0] == PATCH:
            self.patch(self.own(parent, index), delta[1:])
        else:
            raise ValueError("unknown kind of delta")

    def own(self, parent: _Parts, index: int) -> _Parts:
        parts: _Parts = parent[index]
        if type(parts) is not list:
            raise TypeError("not a composite")
        if id(parts) not in self.copies:
            parts = parent[index] = parts.copy()
            self.copies[id(parts)] = parts
        return parts

    def patch(self, parts: _Parts, hunks: list[Delta]) -> None:
        for hunk in hunks:
            if len(hunk) == 2 and hunk[0] > 0:
                self.change(parts, *hunk)
                continue
            start, stop, replacement = hunk
            if not 0 < start <= stop <= len(parts) or type(replacement) is not list:
                raise ValueError("not a run of parts")
            parts[start:stop] = replacement

    def add_piece(self, parent: _Parts, index: int, tail: Any) -> None:
        if type(parent[index]) is not _Pieces:
            parent[index] = _Pieces([parent[index]])
            self.with_pieces[id(parent)] = parent
        if type(tail) not in (str, bytes) or type(tail) is not type(parent[index][0]):
            raise TypeError("not text of the same kind")
        parent[index].append(tail)

    def finish(self) -> None:
        for parent in self.with_pieces.values():
            parent[:] = [p[0][:0].join(p) if type(p) is _Pieces else p for p in parent]
