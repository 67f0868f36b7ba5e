"""The SQLite store: filters and vectors in its SQL."""

from __future__ import annotations

import math
import sqlite3
import struct
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, ClassVar, cast

from stepgraph._db import Database, Schema
from stepgraph._db.sqlite import SqliteDatabase
from stepgraph.store._embedder import Vector
from stepgraph.store._filters import Condition, as_json
from stepgraph.store._sql import VECTOR_TABLES, SqlStore
from stepgraph.store._sweeping import Sweeps
from stepgraph.store.base import IndexConfig

SqliteIndexConfig = IndexConfig

VECTORS = Schema("store vectors", 1, VECTOR_TABLES)


class SqliteDialect(SqlStore):
    _kind = SqliteDatabase
    _scores: ClassVar[Mapping[str, str]] = {
        "cosine": "coalesce(1 - vec_distance_cosine(embedding, :query), 0.0)"
    }
    _each_id = "IN (SELECT value FROM json_each(:ids))"
    _insert_vector = "INSERT INTO stepgraph_vectors VALUES (:item, :written, :embedding)"

    def _condition(self, condition: Condition, name: str) -> tuple[str, dict[str, Any]]:
        path, sign, operand = condition
        params = {f"{name}_path": "$" + "".join(f'."{key}"' for key in path), name: operand}
        at = f"searchable, :{name}_path"
        if sign in ("=", "<>"):
            # Asked for two paths, json_extract answers in JSON, with null for what is missing.
            params[name] = as_json([operand, operand])
            test = f"json_extract({at}, :{name}_path) {sign} :{name}"
            if sign == "=" and operand is not None:
                # Looking for the text first spares most rows from being parsed.
                params[f"{name}_text"] = f"{as_json(path[-1])}:{as_json(operand)}"
                test = f"instr(searchable, :{name}_text) AND {test}"
            return test, params
        found = f"json_extract({at})"
        if isinstance(operand, str):
            return f"{found} {sign} :{name} AND json_type({at}) = 'text'", params
        if abs(operand) >= 2**63:
            params[name] = float(operand)
        # Text equals its own cast to a number only if it is a numeral.
        number = f"CAST({found} AS NUMERIC)"
        kinds = "('integer', 'real', 'text')"
        test = f"{number} {sign} :{name} AND {found} = {number} AND json_type({at}) IN {kinds}"
        return test, params

    def _pack(self, vector: Vector) -> bytes:
        return struct.pack(f"{len(vector)}f", *vector)

    def _prepare_vectors(self, db: Database) -> None:
        cast(SqliteDatabase, db).extend(_add_cosine_distance)
        db.ensure(VECTORS)


class SqliteStore(SqliteDialect, Sweeps):
    """Keeps items in the SQLite database of a path or a connection, for any kind of graph."""


def _add_cosine_distance(conn: sqlite3.Connection) -> None:
    if not hasattr(conn, "enable_load_extension"):
        # pyenv's builds and macOS's own Python cannot load any extension.
        conn.create_function("vec_distance_cosine", 2, _cosine_distance, deterministic=True)
        return
    try:
        import sqlite_vec  # type: ignore[import-untyped]
    except ImportError as error:
        raise ImportError(
            "Vector search on SQLite needs sqlite-vec: pip install 'stepgraph[vectors]'"
        ) from error
    conn.enable_load_extension(True)
    try:
        sqlite_vec.load(conn)
    finally:
        conn.enable_load_extension(False)


def _cosine_distance(stored: bytes, query: bytes) -> float | None:
    """For vectors of length 1. Like sqlite-vec's, it is NULL if either is zero."""
    a, b = _unpack(stored), _unpack_query(query)
    return math.dist(a, b) ** 2 / 2 if any(a) and any(b) else None


def _unpack(packed: bytes) -> Vector:
    return struct.unpack(f"{len(packed) // 4}f", packed)


_unpack_query = lru_cache(maxsize=1)(_unpack)
