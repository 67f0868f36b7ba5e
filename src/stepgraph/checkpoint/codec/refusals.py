"""Why a value cannot be stored, and where inside it the trouble lies."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from stepgraph.checkpoint.codec.tree import MAX_DEPTH
from stepgraph.errors import UnstorableError


class SecretError(UnstorableError):
    """A value holds a Pydantic secret, which storing it would write to the database."""


class Refusal(Exception):
    """Unwinds a freeze. Each level adds its value to `trail`, so success pays for no path."""

    def __init__(self, reason: str, error: type[UnstorableError] = UnstorableError) -> None:
        self.reason = reason
        self.error = error
        self.trail: list[Any] = []

    def explain(self) -> UnstorableError:
        trail, reason = self.trail[::-1], self.reason
        seen: set[int] = set()
        for depth, value in enumerate(trail):
            if id(value) in seen:
                trail, reason = trail[: depth + 1], "it contains itself. Break the cycle."
                break
            seen.add(id(value))
        steps = [_step(parent, child) for parent, child in pairwise(trail)]
        if len(steps) > 12:
            steps[6:-6] = ["..."]
        where = f" at {path}" if (path := "".join(steps)) else ""
        return self.error(
            f"A value of type {type_name(trail[-1])}{where} cannot be stored: {reason}"
        )


def too_deep() -> Refusal:
    return Refusal(f"it is nested more than {MAX_DEPTH} levels deep. Flatten it.")


def type_name(value: Any) -> str:
    cls = type(value)
    return f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")


def _step(parent: Any, child: Any) -> str:
    return next((step for step, part in _parts(parent) if part is child), "")


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"[{key!r:.60}]" if type(key) in (str, int) else "[...]", item
            yield "<key>", key
    elif isinstance(value, list | tuple | deque):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
    elif isinstance(value, set | frozenset):
        yield from (("<member>", item) for item in value)
    for holder in ("__dict__", "__pydantic_extra__", "__pydantic_private__"):
        yield from ((f".{k}", v) for k, v in (getattr(value, holder, None) or {}).items())
    for name in (*getattr(value, "__dataclass_fields__", ()), "tzinfo", "default_factory"):
        yield f".{name}", getattr(value, name, None)
