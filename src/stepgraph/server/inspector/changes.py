"""A step's state, and how it differs from its parent's. Only what is sent is thawed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from stepgraph.checkpoint.codec import DICT, LIST, Tree, dumps, thaw
from stepgraph.checkpoint.delta import APPEND, SET, diff
from stepgraph.checkpoint.log.records import META, TRAIL, WAITING, Image
from stepgraph.constants import CHANNEL

Json = dict[str, Any]
Path = tuple[Any, ...]
Change = tuple[Path, dict[str, Tree]]
"""A place, and its tree "before" and "after". A side on which it is absent is left out."""

MOST_CHANGES = 100
LARGEST_UNASKED = 32_000
"""The bytes of a value that is sent along with its step. A larger one is fetched when opened."""


def state_in(image: Image) -> Image:
    return {
        name.removeprefix(CHANNEL): tree
        for name, tree in image.items()
        if not name.startswith((META, WAITING, TRAIL))
    }


def value_of(tree: Tree, last: int | None = None) -> Any:
    """Of a list, only the `last` items."""
    if last and _is(LIST, tree):
        tree = [LIST, *tree[max(1, len(tree) - last) :]]
    return thaw(tree, lenient=True)


def length_of(tree: Tree) -> int | None:
    return len(tree) - 1 if _is(LIST, tree) else None


def summary_of(tree: Tree) -> Json:
    if (size := len(dumps(tree))) > LARGEST_UNASKED:
        return {"bytes": size, "length": length_of(tree)}
    return {"value": value_of(tree)}


def changes_by_key(old: Image, new: Image) -> list[Json]:
    found = []
    for key in new | old:
        changes = _entry_changes(old, new, key, ())
        if shown := list(islice(changes, MOST_CHANGES)):
            thawed = [
                {"path": path[1:]} | {side: value_of(tree) for side, tree in sides.items()}
                for path, sides in shown
            ]
            found.append({"key": key, "changes": thawed, "more": sum(1 for _ in changes)})
    return found


def _entry_changes(old: Image, new: Image, key: str, path: Path) -> Iterator[Change]:
    if key in old and key in new:
        yield from _changes(old[key], new[key], (*path, key))
    else:
        yield (*path, key), {"before": old[key]} if key in old else {"after": new[key]}


def _changes(old: Tree, new: Tree, path: Path) -> Iterator[Change]:
    if (delta := diff(old, new)) is None:
        return
    if _is(LIST, old) and _is(LIST, new):
        if delta[0] == APPEND:
            hunks = [[len(old), len(old), delta[1]]]
        else:
            hunks = [[1, len(old), new[1:]]] if delta[0] == SET else delta[:0:-1]
        yield from _list_changes(old, new, hunks, path)
    elif (before := _entries(old)) is not None and (after := _entries(new)) is not None:
        for key in before | after:
            yield from _entry_changes(before, after, key, path)
    else:
        yield path, {"before": old, "after": new}


def _list_changes(old: Tree, new: Tree, hunks: list[Any], path: Path) -> Iterator[Change]:
    """Hunks count from 1, since a tree's first part is its tag."""
    shift = 0
    for start, *rest in hunks:
        stop, added = (start + 1, 1) if len(rest) == 1 else (rest[0], len(rest[1]))
        gone, come = range(start, stop), range(start + shift, start + shift + added)
        if len(gone) == len(come):
            for was, now in zip(gone, come, strict=True):
                yield from _changes(old[was], new[now], (*path, now - 1))
        else:
            yield from (((*path, at - 1), {"before": old[at]}) for at in gone)
            yield from (((*path, at - 1), {"after": new[at]}) for at in come)
        shift += len(come) - len(gone)


def _is(tag: int, tree: Tree) -> bool:
    return type(tree) is list and tree[0] == tag


def _entries(tree: Tree) -> Image | None:
    if _is(DICT, tree) and all(type(key) is str for key in tree[1::2]):
        return dict(zip(tree[1::2], tree[2::2], strict=True))
    return None
