"""Which text of an item is embedded, and how that is configured."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict

EmbeddingsFunc = Callable[[Sequence[str]], list[list[float]]]
AEmbeddingsFunc = Callable[[Sequence[str]], Awaitable[list[list[float]]]]

_STEP = re.compile(r"\[[^\]]*\]|\{[^}]*\}|[^.\[{]+")


class IndexConfig(TypedDict, total=False):
    """Turns on search by meaning."""

    embed: Any
    """A LangChain `Embeddings`, a function from texts to vectors, or "provider:model"."""
    dims: int
    """How many numbers a vector has."""
    fields: list[str] | None
    """Paths of the texts to embed. The default, "$", is the whole value as JSON."""
    distance_type: Literal["cosine", "l2", "inner_product"]
    """Cosine by default. Only Postgres offers the others."""


def get_text_at_path(value: Any, path: str) -> list[str]:
    """The texts at a path such as "title", "chapters[*].text", "a.*" or "{title,author.name}"."""
    return [
        json.dumps(found, sort_keys=True, ensure_ascii=False, default=str)
        if isinstance(found, dict | list | tuple)
        else str(found)
        for found in _follow(value, [] if path == "$" else _STEP.findall(path))
        if found is not None
    ]


def _follow(value: Any, steps: list[str]) -> Iterator[Any]:
    if not steps:
        yield value
    else:
        for child in _children(value, steps[0]):
            yield from _follow(child, steps[1:])


def _children(value: Any, step: str) -> Iterator[Any]:
    if step.startswith("{"):
        for path in step[1:-1].split(","):
            yield from _follow(value, _STEP.findall(path.strip()))
    elif isinstance(value, Mapping):
        yield from value.values() if step == "*" else [value.get(step)]
    elif isinstance(value, list | tuple):
        if step in ("*", "[*]"):
            yield from value
        elif re.fullmatch(r"\[-?\d+\]", step) and -len(value) <= int(step[1:-1]) < len(value):
            yield value[int(step[1:-1])]
