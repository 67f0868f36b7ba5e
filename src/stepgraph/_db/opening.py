"""How a saver or a store is opened and closed, whichever database is behind it."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, ClassVar, Self

from stepgraph._db.base import Database, Schema
from stepgraph._db.waiting import off_loop


class KeepsTables:
    """Keeps its data in tables, which it creates on first use."""

    _schema: ClassVar[Schema]
    _kind: ClassVar[type[Database]]

    def __init__(self, conn: Any, **options: Any) -> None:
        super().__init__(**options)
        self.conn = conn
        self._database = conn if isinstance(conn, Database) else self._kind.of(conn)
        self._ready = False

    @classmethod
    def _at(
        cls, location: Any, pool_config: Mapping[str, Any] | None, options: dict[str, Any]
    ) -> Self:
        opened = cls(location, **options)
        if pool_config:
            opened._database = cls._kind.of(location, pool_config)
        return opened

    def close(self) -> None:
        """Close the database if it was given by its path or URL. A connection stays its owner's."""
        if isinstance(self.conn, str | os.PathLike):
            self._database.close()

    @property
    def _db(self) -> Database:
        if not self._ready:
            self._create_tables()
            self._ready = True
        return self._database

    def _create_tables(self) -> None:
        self._database.ensure(self._schema)


class Opens(KeepsTables):
    """The synchronous way in."""

    @classmethod
    @contextmanager
    def from_conn_string(
        cls,
        conn_string: str | os.PathLike[str],
        *,
        pipeline: bool = False,
        pool_config: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Iterator[Self]:
        """Open a path or URL for the length of a `with` block.

        For Postgres, `pool_config` may give `max_size` and psycopg's `kwargs`. `pipeline` changes
        nothing: writes are always batched.
        """
        opened = cls._at(conn_string, pool_config, options)
        try:
            yield opened
        finally:
            opened.close()

    def setup(self) -> None:
        """Create the tables now, rather than on first use."""
        self._create_tables()


class AsyncOpens(KeepsTables):
    """The asynchronous way in."""

    @classmethod
    @asynccontextmanager
    async def from_conn_string(
        cls,
        conn_string: str | os.PathLike[str],
        *,
        pipeline: bool = False,
        pool_config: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> AsyncIterator[Self]:
        """Open a path or URL for the length of an `async with` block."""
        opened = cls._at(conn_string, pool_config, options)
        try:
            yield opened
        finally:
            await off_loop(opened.close)

    async def setup(self) -> None:
        """Create the tables now, rather than on first use."""
        await off_loop(self._create_tables)
