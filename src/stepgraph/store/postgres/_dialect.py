"""Filters and vectors in Postgres's SQL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from stepgraph._db import Database, Schema
from stepgraph._db.postgres import PostgresDatabase
from stepgraph.store._embedder import Vector
from stepgraph.store._filters import NUMERAL, Condition, as_json
from stepgraph.store._sql import VECTOR_TABLES, SqlStore

VECTORS = Schema("store vectors", 1, ["CREATE EXTENSION IF NOT EXISTS vector", *VECTOR_TABLES])


class PostgresDialect(SqlStore):
    _kind = PostgresDatabase
    _scores: ClassVar[Mapping[str, str]] = {
        "cosine": "coalesce(nullif(1 - (embedding <=> :query::vector), 'NaN'), 0)",
        "l2": "-(embedding <-> :query::vector)",
        "inner_product": "-(embedding <#> :query::vector)",
    }
    _distances = tuple(_scores)
    _insert_vector = "INSERT INTO stepgraph_vectors VALUES (:item, :written, :embedding::vector)"

    def _condition(self, condition: Condition, name: str) -> tuple[str, dict[str, Any]]:
        path, sign, operand = condition
        params: dict[str, Any] = {f"{name}_{depth}": key for depth, key in enumerate(path)}
        found = "(" + " -> ".join(["searchable", *(f":{key}::text" for key in params)]) + ")"
        text = f"({found} #>> '{{}}')"
        params[name] = as_json(operand)
        if sign in ("=", "<>"):
            return f"coalesce({found}, 'null') {sign} :{name}::jsonb", params
        if isinstance(operand, str):
            params[name] = operand
            test = f"""jsonb_typeof({found}) = 'string' AND {text} COLLATE "C" {sign} :{name}"""
            return test, params
        params[name], params["numeral"] = str(operand), NUMERAL
        number = (
            f"CASE WHEN jsonb_typeof({found}) = 'number' THEN {found}::numeric"
            f" WHEN {text} ~ :numeral THEN {text}::numeric END"
        )
        return f"{number} {sign} :{name}::numeric", params

    def _pack(self, vector: Vector) -> str:
        return as_json(vector)

    def _prepare_vectors(self, db: Database) -> None:
        db.ensure(VECTORS)
