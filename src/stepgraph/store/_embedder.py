"""Calling the user's embedding model, whichever form it has."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from typing import Any

from stepgraph.store.base import IndexConfig, PutOp, ensure_embeddings, get_text_at_path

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
        self.model = ensure_embeddings(config.get("embed"))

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
