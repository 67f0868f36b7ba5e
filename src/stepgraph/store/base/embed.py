"""Which text of an item is embedded, and how that is configured."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict

from stepgraph._db.waiting import off_loop, wait_for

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


def tokenize_path(path: str) -> list[str]:
    """The steps of a path, which `get_text_at_path` also takes."""
    return _STEP.findall(path)


def get_text_at_path(obj: Any, path: str | list[str]) -> list[str]:
    """The texts at a path such as "title", "chapters[*].text", "a.*" or "{title,author.name}"."""
    steps = tokenize_path(path) if isinstance(path, str) else path
    return [
        json.dumps(found, sort_keys=True, ensure_ascii=False, default=str)
        if isinstance(found, dict | list | tuple)
        else str(found)
        for found in _follow(obj, [] if steps == ["$"] else steps)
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
            yield from _follow(value, tokenize_path(path.strip()))
    elif isinstance(value, Mapping):
        yield from value.values() if step == "*" else [value.get(step)]
    elif isinstance(value, list | tuple):
        if step in ("*", "[*]"):
            yield from value
        elif re.fullmatch(r"\[-?\d+\]", step) and -len(value) <= int(step[1:-1]) < len(value):
            yield value[int(step[1:-1])]


class _Function:
    """A sync or async function from texts to vectors, with the methods of an `Embeddings`."""

    def __init__(self, embed: Any) -> None:
        self._embed = embed

    def embed_documents(self, texts: list[str]) -> Any:
        vectors = self._embed(texts)
        return wait_for(vectors) if inspect.iscoroutine(vectors) else vectors

    def embed_query(self, text: str) -> Any:
        return self.embed_documents([text])[0]

    async def aembed_documents(self, texts: list[str]) -> Any:
        vectors = await off_loop(self._embed, texts)
        return await vectors if inspect.iscoroutine(vectors) else vectors

    async def aembed_query(self, text: str) -> Any:
        return (await self.aembed_documents([text]))[0]


def ensure_embeddings(embed: Any) -> Any:
    """A model with the methods of an `Embeddings`, from any form that `embed` may take."""
    if isinstance(embed, str):
        try:
            from langchain.embeddings import init_embeddings
        except ImportError as error:
            raise ImportError(
                "Naming an embedding model needs langchain: pip install langchain. Or pass the "
                "model itself."
            ) from error
        return init_embeddings(embed)
    if hasattr(embed, "embed_documents"):
        return embed
    if callable(embed):
        return _Function(embed)
    raise ValueError(
        "index['embed'] must be an Embeddings, a function from texts to vectors, or "
        f"'provider:model', but got {type(embed).__name__}."
    )
