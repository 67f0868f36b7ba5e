"""LangGraph's database, opened so that nothing can be written to it."""

from __future__ import annotations

import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal

from stepgraph._db import is_postgres
from stepgraph.errors import StorageError


class Source(ABC):
    dialect: ClassVar[Literal["sqlite", "postgres"]]
    _begin: ClassVar[str]
    _list_columns: ClassVar[str]
    _failures: tuple[type[Exception], ...]
    _conn: Any

    def __init__(self) -> None:
        self.tables: dict[str, set[str]] = {}
        """The columns of each table."""
        with self.snapshot():
            for table, column in self.rows(self._list_columns):
                self.tables.setdefault(table, set()).add(column)

    @abstractmethod
    def _run(self, sql: str, params: tuple[Any, ...]) -> Iterator[Any]: ...

    def rows(self, sql: str, *params: Any) -> Iterator[Any]:
        """The rows of a statement, as they arrive. Parameters are written `?`."""
        with self._explained():
            yield from self._run(sql, params)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within the block, the database is seen as it was at one moment, even if it is in use."""
        with self._explained():
            self._conn.execute(self._begin)
            try:
                yield
            finally:
                self._conn.rollback()

    def column(self, table: str, name: str, otherwise: str) -> str:
        """SQL for a column that older releases of LangGraph lack."""
        return name if name in self.tables[table] else otherwise

    def close(self) -> None:
        self._conn.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            reason = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
            raise StorageError(f"The source cannot be read: {reason}.") from None


class _Sqlite(Source):
    dialect = "sqlite"
    _begin = "BEGIN"
    _list_columns = (
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND t.rootpage > 0"
    )
    _failures = (sqlite3.Error,)

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise StorageError(f"The source {path} is not a file or a Postgres URL.")
        # Readers of a write-ahead log need a file beside it, which such a folder cannot take.
        sealed = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
        uri = f"{path.absolute().as_uri()}?mode=ro&immutable={int(sealed)}"
        with self._explained():
            self._conn = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30)
        super().__init__()

    def _run(self, sql: str, params: tuple[Any, ...]) -> Iterator[Any]:
        yield from self._conn.execute(sql, params)


class _Postgres(Source):
    dialect = "postgres"
    _begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    _list_columns = (
        "SELECT relname::text, attname::text FROM pg_class c JOIN pg_attribute ON attrelid = c.oid"
        " WHERE relkind IN ('r', 'p') AND attnum > 0 AND pg_table_is_visible(c.oid)"
    )

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError as error:
            raise ImportError(
                "Postgres needs psycopg: pip install 'stepgraph[postgres]'"
            ) from error
        self._failures = (psycopg.Error,)
        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # Its message would quote the URL, password and all.
            raise StorageError("The source is not a valid Postgres URL.") from None
        with self._explained():
            self._conn = psycopg.connect(url, autocommit=True, prepare_threshold=None)
        super().__init__()

    def _run(self, sql: str, params: tuple[Any, ...]) -> Iterator[Any]:
        yield from self._conn.execute(sql.replace("?", "%s"), params, binary=True)


def open_source(location: str | os.PathLike[str]) -> Source:
    if is_postgres(location):
        return _Postgres(location)
    if "://" in str(location):
        raise StorageError("The source must be the path of a SQLite file, or a postgresql:// URL.")
    return _Sqlite(Path(location))
