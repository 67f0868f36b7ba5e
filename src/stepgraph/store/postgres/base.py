"""The Postgres store: filters and vectors in its SQL."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any, ClassVar, TypedDict

from stepgraph._db import Database, Schema
from stepgraph._db.postgres import PostgresDatabase
from stepgraph.store._embedder import Vector
from stepgraph.store._filters import NUMERAL, Condition, as_json
from stepgraph.store._sql import VECTOR_TABLES, SqlStore
from stepgraph.store._sweeping import Sweeps
from stepgraph.store.base import IndexConfig

PostgresIndexConfig = IndexConfig

VECTORS = Schema("store vectors", 1, ["CREATE EXTENSION IF NOT EXISTS vector", *VECTOR_TABLES])


class PoolConfig(TypedDict, total=False):
    """The connections that `from_conn_string` opens, each when it is first needed."""

    max_size: int | None
    min_size: int
    """Changes nothing: a connection stays open once it has been used."""
    kwargs: dict[str, Any]
    """Passed to `psycopg.connect`."""


class PostgresDialect(SqlStore):
    _kind = PostgresDatabase
    _scores: ClassVar[Mapping[str, str]] = {
        "cosine": "coalesce(nullif(1 - (embedding <=> :query::vector), 'NaN'), 0)",
        "l2": "-(embedding <-> :query::vector)",
        "inner_product": "-(embedding <#> :query::vector)",
    }
    _distances = tuple(_scores)
    _each_id = "= ANY (ARRAY(SELECT jsonb_array_elements(:ids::jsonb)::bigint))"
    _insert_vector = "INSERT INTO stepgraph_vectors VALUES (:item, :written, :embedding::vector)"

    def _condition(self, condition: Condition, name: str) -> tuple[str, dict[str, Any]]:
        path, sign, operand = condition
        params: dict[str, Any] = {f"{name}_{depth}": key for depth, key in enumerate(path)}
        found = "(" + " -> ".join(["searchable", *(f":{key}::text" for key in params)]) + ")"
        text = f"({found} #>> '{{}}')"
        params[name] = as_json(operand)
        if sign == "=" and operand is not None and not isinstance(operand, list | dict):
            # Containment means the same for a scalar, and copies nothing out of the row.
            wanted = reduce(lambda inner, key: {key: inner}, reversed(path), operand)
            return f"searchable @> :{name}::jsonb", {name: as_json(wanted)}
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


class PostgresStore(PostgresDialect, Sweeps):
    """Keeps items in the database of a URL, connection or pool, for any kind of graph."""
