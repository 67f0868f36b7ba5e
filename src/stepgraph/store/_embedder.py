"""Calling the user's embedding model, whichever form it has."""

from __future__ import annotations

import asyncio
import inspect
import math
from collections.abc import Sequence
from typing import Any

from stepgraph._db.waiting import off_loop, wait_for
from stepgraph.store.base import IndexConfig, PutOp, get_text_at_path

Vector = tuple[float, ...]


class Embedder:
    """Turns texts into checked vectors: of length 1 for cosine distance, unless they are zero."""

    def __init__(self, config: IndexConfig, distances: Sequence[str]) -> None:
        self.distance = config.get("distance_type", "cosine")
        if self.distance not in distances:
            raise ValueError(
                f"This store has no distance_type {self.distance!r}. Use {' or '.join(distances)}."
            )
        self._dims = config.get("dims")
        self._fields = config.get("fields") or config.get("text_fields") or ["$"]
        self.model = _model(config.get("embed"))

    def texts(self, op: PutOp) -> list[str]:
        if op.value is None or op.index is False:
            return []
        fields: Any = self._fields if op.index is None else op.index
        if isinstance(fields, str):
            raise TypeError("The fields to embed must be a list of paths, not a str.")
        return [text for path in fields for text in get_text_at_path(dict(op.value), path)]

    def documents(self, texts: list[str]) -> dict[str, Vector]:
        return self._checked(texts, self.model.embed_documents(texts) if texts else [])

    def queries(self, texts: list[str]) -> dict[str, Vector]:
        return self._checked(texts, [self.model.embed_query(text) for text in texts])

    async def adocuments(self, texts: list[str]) -> dict[str, Vector]:
        return self._checked(texts, await self.model.aembed_documents(texts) if texts else [])

    async def aqueries(self, texts: list[str]) -> dict[str, Vector]:
        return self._checked(texts, await asyncio.gather(*map(self.model.aembed_query, texts)))

    def _checked(self, texts: list[str], vectors: Sequence[Sequence[float]]) -> dict[str, Vector]:
        if len(vectors) != len(texts):
            raise ValueError(f"`embed` returned {len(vectors)} vectors for {len(texts)} texts.")
        return dict(zip(texts, map(self._scaled, vectors), strict=True))

    def _scaled(self, vector: Sequence[float]) -> Vector:
        if self._dims is not None and len(vector) != self._dims:
            raise ValueError(
                f"`embed` returned a vector of {len(vector)} numbers, and `dims` is {self._dims}."
            )
        length = math.hypot(*vector)
        if not math.isfinite(length):
            raise ValueError("`embed` returned a vector that holds NaN or infinity.")
        scale = 1 / length if length and self.distance == "cosine" else 1.0
        return tuple([number * scale for number in map(float, vector)])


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


def _model(embed: Any) -> Any:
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
