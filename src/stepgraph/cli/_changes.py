"""The differences between two states."""

from collections.abc import Iterator
from typing import Any

Path = tuple[Any, ...]
Change = tuple[Path, dict[str, Any]]
"""A place, and its value "before" and "after". A side on which it is absent is left out."""


def changes(old: Any, new: Any, path: Path = ()) -> Iterator[Change]:
    if type(old) is type(new) is dict:
        for key in old | new:
            if key in old and key in new:
                yield from changes(old[key], new[key], (*path, key))
            else:
                yield (*path, key), {"before": old[key]} if key in old else {"after": new[key]}
    elif type(old) is type(new) is list:
        yield from _list_changes(old, new, path)
    elif not _same(old, new):
        yield path, {"before": old, "after": new}


def _list_changes(old: list[Any], new: list[Any], path: Path) -> Iterator[Change]:
    from difflib import SequenceMatcher

    matcher = SequenceMatcher(None, list(map(_identity, old)), list(map(_identity, new)))
    for kind, start, stop, new_start, new_stop in matcher.get_opcodes():
        if kind == "replace" and stop - start == new_stop - new_start:
            for at, item in enumerate(old[start:stop], new_start):
                yield from changes(item, new[at], (*path, at))
        elif kind != "equal":
            yield from (((*path, at), {"before": old[at]}) for at in range(start, stop))
            yield from (((*path, at), {"after": new[at]}) for at in range(new_start, new_stop))


def _identity(value: Any) -> bytes:
    """Stored bytes tell 1 from True, and compare NaNs and arrays as `==` does not."""
    from stepgraph.checkpoint.codec import dumps, freeze

    return dumps(freeze(value))


def _same(old: Any, new: Any) -> bool:
    return _identity(old) == _identity(new)
