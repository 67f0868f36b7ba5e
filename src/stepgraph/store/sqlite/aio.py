"""A store in a SQLite file, opened from async code."""

from stepgraph.store._sweeping import AsyncSweeps
from stepgraph.store.sqlite.base import SqliteDialect


class AsyncSqliteStore(SqliteDialect, AsyncSweeps):
    """`SqliteStore`, whose opening and upkeep are awaited."""
