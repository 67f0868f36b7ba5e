"""Copying a store's items, with their dates, lifetimes and vectors."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from time import time_ns
from typing import Any, NamedTuple

from stepgraph._db import Database, Transaction
from stepgraph.compat.importing import ledger
from stepgraph.compat.importing.report import NotCarried, Outcome
from stepgraph.compat.importing.source import Source
from stepgraph.errors import StorageError, UnstorableError
from stepgraph.store._core import MINUTE
from stepgraph.store._filters import as_json, searchable
from stepgraph.store._sql import ITEMS
from stepgraph.store._values import pack, unpack

_PAGE = 200
_EPOCH = datetime.fromtimestamp(0, UTC)
_AT = "ns = :ns AND key = :key"
_INSERT = """
    INSERT INTO stepgraph_items (ns, key, created, updated, ttl, expires, searchable, data)
    VALUES (:ns, :key, :created, :updated, :ttl, :expires, :searchable, :data)
    ON CONFLICT (ns, key) DO NOTHING RETURNING id, data"""


class Item(NamedTuple):
    """As LangGraph's tables hold it."""

    prefix: str
    key: str
    value: str | bytes
    created: Any
    updated: Any
    expires: Any
    minutes: float | None
    vectors: list[Any]

    @property
    def name(self) -> str:
        return f"{self.prefix}/{self.key}"


def holds_items(source: Source) -> bool:
    return source.tables.get("store", set()) >= {"prefix", "key", "value"}


def count_items(source: Source) -> int:
    with source.snapshot():
        [(count,)] = source.rows("SELECT count(*) FROM store")
    return int(count)


def pages(source: Source) -> Iterator[list[Item]]:
    as_text = "::text" if source.dialect == "postgres" else ""
    lifetime = ", ".join(source.column("store", n, "NULL") for n in ("expires_at", "ttl_minutes"))
    items = f"SELECT prefix, key, value{as_text}, created_at, updated_at, {lifetime} FROM store"
    vectors = (
        f"SELECT prefix, key, embedding{as_text} FROM store_vectors WHERE embedding IS NOT NULL"
        " AND (prefix, key) >= (?, ?) AND (prefix, key) <= (?, ?) ORDER BY prefix, key, field_name"
    )
    sign, after = ">=", ("", "")
    while True:
        with source.snapshot():
            sql = f"{items} WHERE (prefix, key) {sign} (?, ?) ORDER BY prefix, key LIMIT {_PAGE}"
            page = {row[:2]: Item._make([*row, []]) for row in source.rows(sql, *after)}
            if not page:
                return
            first, sign, after = next(iter(page)), ">", next(reversed(page))
            if "store_vectors" in source.tables:
                for prefix, key, vector in source.rows(vectors, *first, *after):
                    if item := page.get((prefix, key)):
                        item.vectors.append(vector)
        yield list(page.values())


class ItemCopier:
    def __init__(self, target: Database) -> None:
        self.target = target
        self._has_vectors = False
        target.ensure(ITEMS, beside_langgraph=True)

    def copy(self, items: Sequence[Item]) -> list[Outcome]:
        """Copy all of them or, if one cannot be, none."""
        if not self._has_vectors and any(item.vectors for item in items):
            self._prepare_vectors()
        with self.target.transaction() as tx:
            return [self._copy(tx, item) for item in items]

    def _prepare_vectors(self) -> None:
        if self.target.dialect == "postgres":
            from stepgraph.store.postgres.base import VECTORS
        else:
            from stepgraph.store.sqlite.base import VECTORS
        self.target.ensure(VECTORS)
        self._has_vectors = True

    def _copy(self, tx: Transaction, item: Item) -> Outcome:
        try:
            value, vectors = json.loads(item.value), [*map(_numbers, item.vectors)]
            created, updated = _microseconds(item.created), _microseconds(item.updated)
            expires = item.expires and _microseconds(item.expires)
            if type(value) is not dict:
                raise TypeError("not a dict")
            data = pack(value)
        except UnstorableError as error:
            raise NotCarried(str(error)) from None
        except (ValueError, TypeError, RecursionError, struct.error) as error:
            raise NotCarried("It is damaged, or not in LangGraph's format.") from error
        at = {"ns": f".{item.prefix}.", "key": item.key}
        name = ledger.name_of("item", item.prefix, item.key)
        entry = ledger.look_up(tx, name)
        if expires and expires <= time_ns() // 1000:
            return Outcome.EXPIRED
        found = tx.query(f"SELECT updated FROM stepgraph_items WHERE {_AT}", **at)
        mark = found[0][0] if found else 0
        new = ledger.Entry(ledger.name_of(repr((data, updated, vectors))), str(expires), updated)
        goes_on = bool(entry and updated >= entry.mark)
        outcome = ledger.decide(entry, mark, new.content, new.options, goes_on=goes_on)
        if outcome is not Outcome.COPIED:
            return outcome
        if mark:
            tx.query(f"DELETE FROM stepgraph_items WHERE {_AT} AND updated = :at", **at, at=mark)
        # LangGraph's Postgres store rounds a lifetime to whole minutes, even down to none.
        ttl = expires and (round((item.minutes or 0) * MINUTE) or expires - updated)
        dates = {"created": created, "updated": updated, "ttl": ttl, "expires": expires}
        written = tx.query(_INSERT, **at, **dates, searchable=as_json(searchable(value)), data=data)
        if not written:
            raise NotCarried("It was written to the target during the import.")
        if unpack(written[0][1]) != value:
            raise StorageError(f"{self.target.name} did not return what was written to it.")
        for vector in vectors:
            self._write_vector(tx, written[0][0], updated, vector)
        ledger.record(tx, name, new)
        return outcome

    def _write_vector(self, tx: Transaction, item: int, date: int, vector: Sequence[float]) -> None:
        sql = "INSERT INTO stepgraph_vectors VALUES (:item, :date, :vector{})"
        if self.target.dialect == "postgres":
            tx.query(sql.format("::vector"), item=item, date=date, vector=as_json(vector))
        else:  # It measures only cosine distance, and keeps vectors of length 1 for that.
            length = math.hypot(*vector) or 1
            packed = struct.pack(f"{len(vector)}f", *(number / length for number in vector))
            tx.query(sql.format(""), item=item, date=date, vector=packed)


def _numbers(vector: str | bytes) -> Sequence[float]:
    if isinstance(vector, str):
        return [float(number) for number in json.loads(vector)]
    return struct.unpack(f"{len(vector) // 4}f", vector)


def _microseconds(moment: str | datetime) -> int:
    """SQLite holds text, in UTC unless it says otherwise."""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
