"""A store in SQL tables, on either database.

A namespace is stored as its labels between periods: ".a.b.". Labels hold no periods, so the
namespaces below one are a range of an index, and no text is ever read as a pattern.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from itertools import takewhile
from typing import Any, ClassVar

from stepgraph._db import Database, Schema, Transaction
from stepgraph._db.base import Rows
from stepgraph._db.opening import KeepsTables
from stepgraph.store._core import Store, Write, as_date
from stepgraph.store._embedder import Vector
from stepgraph.store._filters import Condition, as_json, conditions, searchable
from stepgraph.store._values import unpack
from stepgraph.store.base import (
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    SearchItem,
    SearchOp,
    TTLConfig,
)
from stepgraph.store.base.namespaces import Namespace, select

ITEMS = Schema(
    "store items",
    1,
    [
        "CREATE TABLE stepgraph_items (id {serial}, ns {text} NOT NULL, key {text} NOT NULL,"
        " created BIGINT NOT NULL, updated BIGINT NOT NULL, ttl BIGINT, expires BIGINT,"
        " searchable {json} NOT NULL, data {bytes} NOT NULL, UNIQUE (ns, key))",
        "CREATE INDEX stepgraph_items_recent ON stepgraph_items (ns, updated DESC, expires)",
        "CREATE INDEX stepgraph_items_expiry ON stepgraph_items (expires)"
        " WHERE expires IS NOT NULL",
    ],
    langgraph_tables=[{"store", "store_migrations"}],
)
# A vector counts only while its date is its item's, so a writer with no index leaves none stale.
VECTOR_TABLES = (
    "CREATE TABLE stepgraph_vectors (item BIGINT NOT NULL REFERENCES stepgraph_items"
    " ON DELETE CASCADE, written BIGINT NOT NULL, embedding {vector} NOT NULL)",
    "CREATE INDEX stepgraph_vectors_item ON stepgraph_vectors (item)",
)

_COLUMNS = "id, ns, key, created, updated, ttl, data"
_ALIVE = "(expires IS NULL OR expires > :now)"
_GET = f"SELECT {_COLUMNS} FROM stepgraph_items WHERE ns = :ns AND key = :key AND {_ALIVE}"
_DELETE = "DELETE FROM stepgraph_items WHERE ns = :ns AND key = :key RETURNING id"
_REFRESH = "UPDATE stepgraph_items SET expires = :now + ttl WHERE id {}"
_PUT = """
    INSERT INTO stepgraph_items AS old (ns, key, created, updated, ttl, expires, searchable, data)
    VALUES (:ns, :key, :now, :now, :ttl, :expires, :searchable, :data)
    ON CONFLICT (ns, key) DO UPDATE SET
        created = CASE WHEN old.expires <= :now THEN :now ELSE old.created END,
        updated = :now, ttl = excluded.ttl, expires = excluded.expires,
        searchable = excluded.searchable, data = excluded.data
    RETURNING id"""
# The namespace's own items come from the index in order; only those below it need sorting.
_NEWEST = f"""
    SELECT * FROM (SELECT {_COLUMNS}, NULL AS score FROM stepgraph_items
        WHERE ns = :ns AND {{passes}} ORDER BY updated DESC LIMIT :reach) AS own
    UNION ALL
    SELECT {_COLUMNS}, NULL FROM stepgraph_items JOIN (SELECT id AS item FROM stepgraph_items
        WHERE ns > :ns AND ns < :end AND {{passes}} ORDER BY updated DESC LIMIT :reach
    ) AS below ON item = id
    ORDER BY updated DESC LIMIT :limit OFFSET :offset"""
# Exact, over the items that pass. An approximate index would rank all users' items and filter
# afterwards, and so could miss the best match or return nothing.
_CLOSEST = f"""
    SELECT {_COLUMNS}, score FROM stepgraph_items JOIN (
        SELECT id AS item, (
            SELECT max({{score}}) FROM stepgraph_vectors WHERE item = id AND written = updated
        ) AS score
        FROM stepgraph_items WHERE ns >= :ns AND ns < :end AND {{passes}}
        ORDER BY score DESC NULLS LAST, id LIMIT :limit OFFSET :offset
    ) AS best ON item = id WHERE score IS NOT NULL ORDER BY score DESC, id"""
# Hops from one namespace to the next in the index, where DISTINCT would visit every item.
_NAMESPACES = f"""
    WITH RECURSIVE found (name) AS (
        SELECT min(ns) FROM stepgraph_items WHERE ns >= :ns AND ns < :end AND {_ALIVE}
        UNION ALL
        SELECT (SELECT min(ns) FROM stepgraph_items WHERE ns > name AND ns < :end AND {_ALIVE})
        FROM found WHERE name IS NOT NULL
    ) SELECT name FROM found WHERE name IS NOT NULL"""
_MOST = 2**62


class SqlStore(KeepsTables, Store):
    """What the SQLite and Postgres stores share. A search without a query returns newest first."""

    _schema = ITEMS
    _scores: ClassVar[Mapping[str, str]]
    """For each distance, SQL for the similarity of `embedding` and `:query`."""
    _insert_vector: ClassVar[str]
    _each_id: ClassVar[str]
    """SQL for being one of the JSON list `:ids`."""

    def __init__(
        self, conn: Any, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None
    ) -> None:
        super().__init__(conn, index=index, ttl=ttl)

    @abstractmethod
    def _condition(self, condition: Condition, name: str) -> tuple[str, dict[str, Any]]:
        """A condition as SQL, with parameters whose names start with `name`."""

    @abstractmethod
    def _pack(self, vector: Vector) -> Any:
        """A vector as a parameter."""

    @abstractmethod
    def _prepare_vectors(self, db: Database) -> None: ...

    def _create_tables(self) -> None:
        super()._create_tables()
        if self._embedder is not None:
            self._prepare_vectors(self._database)

    def _get(self, op: GetOp, now: int) -> Item | None:
        rows = self._db.query(_GET, ns=_join(op.namespace), key=str(op.key), now=now)
        if not rows:
            return None
        if op.refresh_ttl:
            self._refresh(rows, now)
        _, _, key, created, updated, _, data = rows[0]
        return Item(
            value=unpack(data),
            key=key,
            namespace=op.namespace,
            created_at=as_date(created),
            updated_at=as_date(updated),
        )

    def _search(self, op: SearchOp, query: Vector | None, now: int) -> list[SearchItem]:
        limit, offset = min(op.limit, _MOST), min(op.offset, _MOST - 1)
        params = _range(op.namespace_prefix) | {"limit": limit, "offset": offset, "now": now}
        tests = [_ALIVE]
        for number, condition in enumerate(conditions(op.filter)):
            test, values = self._condition(condition, f"c{number}")
            tests.append(test)
            params |= values
        passes = " AND ".join(tests)
        if query and self._embedder:
            sql = _fill(_CLOSEST, passes, self._scores[self._embedder.distance])
            rows = self._db.query(sql, query=self._pack(query), **params)
        else:
            rows = self._db.query(_fill(_NEWEST, passes), reach=limit + offset, **params)
        if op.refresh_ttl:
            self._refresh(rows, now)
        items = []
        for _, ns, key, made, changed, _, data, score in rows:
            updated = as_date(changed)
            created = updated if made == changed else as_date(made)
            items.append(SearchItem(_split(ns), key, unpack(data), created, updated, score))
        return items

    def _list(self, op: ListNamespacesOp, now: int) -> list[Namespace]:
        start = next((path for kind, path in op.match_conditions or () if kind == "prefix"), ())
        literal = tuple(takewhile("*".__ne__, start))
        rows = self._db.query(_NAMESPACES, now=now, **_range(literal))
        return select([_split(ns) for (ns,) in rows], op)

    def _write(self, writes: list[Write], vectors: Mapping[str, Vector], now: int) -> None:
        if len(writes) == 1 and self._embedder is None:
            self._write_item(self._db, writes[0], now)  # One statement needs no transaction.
        else:
            # Taking rows in one order keeps two batches from deadlocking.
            dated = sorted(enumerate(writes, now), key=lambda pair: pair[1][:2])
            with self._db.transaction() as tx:
                for date, write in dated:
                    for (item,) in self._write_item(tx, write, date):
                        self._write_vectors(tx, item, date, [vectors[t] for t in write.texts])

    def _write_item(self, target: Database | Transaction, write: Write, now: int) -> Rows:
        address = {"ns": _join(write.namespace), "key": write.key}
        if write.data is None:
            return target.query(_DELETE, **address)
        return target.query(
            _PUT,
            **address,
            now=now,
            ttl=write.ttl,
            expires=None if write.ttl is None else now + write.ttl,
            searchable=as_json(searchable(unpack(write.data))),
            data=write.data,
        )

    def _write_vectors(self, tx: Transaction, item: int, date: int, vectors: list[Vector]) -> None:
        if self._embedder is not None:
            tx.query("DELETE FROM stepgraph_vectors WHERE item = :item", item=item)
            for vector in vectors:
                tx.query(self._insert_vector, item=item, written=date, embedding=self._pack(vector))

    def _refresh(self, rows: Rows, now: int) -> None:
        if ids := [row[0] for row in rows if row[5] is not None]:
            self._db.query(_REFRESH.format(self._each_id), ids=as_json(ids), now=now)

    def _sweep(self, now: int) -> int:
        swept = "DELETE FROM stepgraph_items WHERE expires <= :now RETURNING 1"
        return len(self._db.query(swept, now=now))


@lru_cache(maxsize=256)
def _fill(template: str, passes: str, score: str = "") -> str:
    return template.format(passes=passes, score=score)


def _join(namespace: Namespace) -> str:
    return ".".join(("", *namespace, ""))


@lru_cache(maxsize=1024)
def _split(ns: str) -> Namespace:
    return tuple(ns[1:-1].split("."))


def _range(prefix: Namespace) -> dict[str, Any]:
    ns = _join(prefix)
    return {"ns": ns, "end": ns[:-1] + "/"}  # "/" is the character after ".".
