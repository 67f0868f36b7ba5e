"""A table whose rows are structs, and the conditions by which they are found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from stepgraph._db import Database, Transaction
from stepgraph.server import wire
from stepgraph.server.refusals import Refusal, invalid

R = TypeVar("R", bound=msgspec.Struct)
Reader = Database | Transaction

_SCALARS = (str, str | None, int, int | None)


def contains(held: Any, wanted: Any) -> bool:
    """JSON containment, as Postgres's `@>` has it."""
    if isinstance(wanted, dict):
        return isinstance(held, dict) and all(
            key in held and contains(held[key], item) for key, item in wanted.items()
        )
    if isinstance(wanted, list):
        if not isinstance(held, list):
            return False
        simple = {(each, type(each) is bool) for each in held if not isinstance(each, dict | list)}
        return all(
            any(contains(each, item) for each in held)
            if isinstance(item, dict | list)
            else (item, type(item) is bool) in simple
            for item in wanted
        )
    return bool(held == wanted) and isinstance(held, bool) == isinstance(wanted, bool)


class Scope(NamedTuple):
    """The records that a caller may reach: those of an owner, or with some metadata, or all."""

    owner: str | None = None
    metadata: Mapping[str, Any] | None = None

    def admits(self, record: Any) -> bool:
        if self.owner is not None and record.owner != self.owner:
            return False
        return not self.metadata or contains(record.metadata, self.metadata)


EVERYTHING = Scope()


class Page(NamedTuple):
    order_by: str
    descending: bool = True
    limit: int = 10
    offset: int = 0


class Where:
    """Conditions that must all hold. Column names come from code, and values are parameters."""

    def __init__(self, dialect: str, **equal: Any) -> None:
        self._dialect = dialect
        self._conditions = ["1 = 1"]
        self.params: dict[str, Any] = {}
        for column, value in equal.items():
            if value is not None:
                self.add(f"{column} = {self.param(value)}")

    def __str__(self) -> str:
        return " AND ".join(f"({condition})" for condition in self._conditions)

    def param(self, value: Any) -> str:
        name = f"p{len(self.params)}"
        self.params[name] = _storable("A filter", value)
        return f":{name}"

    def add(self, condition: str) -> Where:
        self._conditions.append(condition)
        return self

    def among(self, column: str, values: Sequence[Any]) -> Where:
        return self.add(f"{column} IN ({', '.join(map(self.param, values)) or 'NULL'})")

    def with_metadata(self, wanted: Mapping[str, Any] | None) -> Where:
        return self.add(self._containing(wanted)) if wanted else self

    def within(self, scope: Scope, *, or_else: str | None = None) -> Where:
        owned = "1 = 1" if scope.owner is None else f"owner = {self.param(scope.owner)}"
        marked = self._containing(scope.metadata) if scope.metadata else "1 = 1"
        return self.add(f"{owned} AND {marked}" + (f" OR {or_else}" if or_else else ""))

    def _containing(self, wanted: Mapping[str, Any]) -> str:
        pattern = self.param(_metadata_text(wanted))
        if self._dialect == "postgres":
            return f"metadata::jsonb @> {pattern}::text::jsonb"
        return f"json_contains(metadata, {pattern})"


class Table(Generic[R]):
    """Text and integers are stored as they are, and any other field as JSON text."""

    def __init__(self, name: str, record: type[R], key: str) -> None:
        fields = msgspec.structs.fields(record)
        self.name = name
        self._record = record
        self._key = key
        self._names = [field.name for field in fields]
        self._decoders = {
            field.name: msgspec.json.Decoder(field.type).decode
            for field in fields
            if field.type not in _SCALARS
        }
        self._columns = ", ".join(self._names)
        self._insert = (
            f"INSERT INTO {name} ({self._columns}) VALUES (:{', :'.join(self._names)})"
            " ON CONFLICT DO NOTHING RETURNING 1"
        )

    def insert(self, tx: Transaction, record: R) -> bool:
        """Add `record`, unless its key is taken."""
        return bool(tx.query(self._insert, **self._encoded(msgspec.structs.asdict(record))))

    def get(self, db: Reader, key: str) -> R | None:
        found = self.select(db, f"{self._key} = :key", key=key)
        return found[0] if found else None

    def update(self, tx: Transaction, key: str, **changes: Any) -> R | None:
        """Change some fields, which locks the row, and return the result."""
        assignments = ", ".join(f"{name} = :{name}" for name in changes)
        found = tx.query(
            f"UPDATE {self.name} SET {assignments} WHERE {self._key} = :key"
            f" RETURNING {self._columns}",
            key=key,
            **self._encoded(changes),
        )
        return self._decoded(found[0]) if found else None

    def delete(self, tx: Transaction, column: str, value: str) -> None:
        tx.query(f"DELETE FROM {self.name} WHERE {column} = :value", value=value)

    def select(self, db: Reader, clauses: str, /, **params: Any) -> list[R]:
        rows = db.query(f"SELECT {self._columns} FROM {self.name} WHERE {clauses}", **params)
        return [self._decoded(row) for row in rows]

    def search(self, db: Reader, where: Where, page: Page) -> list[R]:
        way = "DESC" if page.descending else "ASC"
        order = f"ORDER BY {page.order_by} {way}, {self._key} {way} LIMIT :limit OFFSET :offset"
        bounds = {"limit": page.limit, "offset": page.offset}
        return self.select(db, f"{where} {order}", **where.params, **bounds)

    def count(self, db: Reader, where: Where) -> int:
        [(count,)] = db.query(f"SELECT count(*) FROM {self.name} WHERE {where}", **where.params)
        return int(count)

    def _encoded(self, values: dict[str, Any]) -> dict[str, Any]:
        for name, value in values.items():
            if name == "metadata":
                values[name] = _metadata_text(value)
            elif name in self._decoders:
                values[name] = wire.encode(value).decode()
            else:
                _storable(f"'{name}'", value)
        return values

    def _decoded(self, row: tuple[Any, ...]) -> R:
        values = dict(zip(self._names, row, strict=True))
        for name, decode in self._decoders.items():
            values[name] = decode(values[name])
        return self._record(**values)


def _storable(what: str, value: Any) -> Any:
    if type(value) is str and "\0" in value:
        raise Refusal(422, f"{what} holds a NUL character, which cannot be stored.")
    return value


def _metadata_text(metadata: Mapping[str, Any]) -> str:
    text = wire.encode(metadata).decode()
    # Postgres reads every row's metadata as jsonb to search it, and one NUL would fail them all.
    if "\\u0000" in text and "\\u0000" in text.replace("\\\\", ""):
        raise invalid("metadata", "holds a NUL character, which cannot be stored")
    return text
