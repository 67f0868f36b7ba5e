"""What every database offers: statements, transactions and versioned tables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from stepgraph.errors import StorageError

Rows = list[tuple[Any, ...]]

_FORMATS = (
    "CREATE TABLE stepgraph_formats (part {text} PRIMARY KEY, version INTEGER NOT NULL) {keyed}"
)


class Schema(NamedTuple):
    """A set of tables that are created together and share a format version."""

    part: str
    version: int
    statements: Sequence[str]
    """DDL, in which these stand for each dialect's words: `{serial}` (a generated primary key),
    `{text}` (ordered by code point), `{bytes}`, `{json}`, `{vector}`, and `{keyed}` (follows a
    table of small rows that are found by their primary key)."""
    langgraph_tables: Sequence[set[str]] = ()
    """Each set of tables in which LangGraph keeps the same data, which must not go unnoticed."""


class Transaction(Protocol):
    """Statements that take effect together. Parameters are written `:name`."""

    def query(self, sql: str, /, **params: Any) -> Rows:
        """Run one statement, and return its rows if it has any."""

    def for_each(self, sql: str, params: Iterable[Mapping[str, Any]], /) -> None:
        """Run one statement once for each set of parameters."""


class Database(ABC):
    """A SQLite or Postgres database."""

    dialect: ClassVar[Literal["sqlite", "postgres"]]
    _words: ClassVar[Mapping[str, str]]
    _list_tables: ClassVar[str]

    name: str
    """What to call it in a message. Never holds a password."""

    @staticmethod
    @abstractmethod
    def of(source: Any, pool_config: Mapping[str, Any] | None = None) -> Database:
        """The database of a location, or of a user's connection or pool."""

    @abstractmethod
    def query(self, sql: str, /, **params: Any) -> Rows:
        """Run one statement as its own transaction, and return its rows if it has any.

        It is sent again if the connection drops, so a write that must not happen twice belongs
        in `transaction()`.
        """

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Transaction]:
        """Commit the block's statements if it ends normally, and otherwise none of them."""

    @abstractmethod
    def close(self) -> None:
        """Close the connections that this object opened."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove what traces of deleted rows a client can."""

    @abstractmethod
    def _schema_change(self) -> AbstractContextManager[Transaction]:
        """A transaction that runs alone among those that create tables."""

    def ensure(self, schema: Schema, *, beside_langgraph: bool = False) -> None:
        """Create the schema's tables unless they exist. Safe when processes start together."""
        if self.holds(schema, beside_langgraph=beside_langgraph):
            return
        with self._schema_change() as tx:
            tables = self._tables(tx)
            if self._has_format(tx, tables, schema):
                return
            formats = [] if "stepgraph_formats" in tables else [_FORMATS]
            for statement in (*formats, *schema.statements):
                tx.query(statement.format_map(self._words))
            tx.query(
                "INSERT INTO stepgraph_formats VALUES (:part, :version)",
                part=schema.part,
                version=schema.version,
            )

    def holds(self, schema: Schema, *, beside_langgraph: bool = False) -> bool:
        """Whether the schema's tables exist. Raises if a newer format or LangGraph's is there."""
        tables = self._tables(self)
        if self._has_format(self, tables, schema):
            return True
        if not beside_langgraph and any(theirs <= tables for theirs in schema.langgraph_tables):
            raise StorageError(
                f"{self.name} holds LangGraph's {schema.part}, which stepgraph stores in another "
                "form. Nothing was changed. Copy them with `stepgraph import SOURCE TARGET` (both "
                "may be this database), or use another database."
            )
        return False

    def _tables(self, source: Database | Transaction) -> set[str]:
        return {name for (name,) in source.query(self._list_tables)}

    def _has_format(self, source: Database | Transaction, tables: set[str], schema: Schema) -> bool:
        if "stepgraph_formats" not in tables:
            return False
        found = source.query(
            "SELECT version FROM stepgraph_formats WHERE part = :part", part=schema.part
        )
        if found and found[0][0] != schema.version:
            raise StorageError(
                f"{self.name} holds {schema.part} in format {found[0][0]}, and this release of "
                f"stepgraph reads format {schema.version}. Nothing was changed. Upgrade stepgraph."
            )
        return bool(found)
