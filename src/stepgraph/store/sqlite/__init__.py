"""A store in a SQLite file."""

from stepgraph.store._sweeping import Sweeps
from stepgraph.store.sqlite._dialect import SqliteDialect
from stepgraph.store.sqlite.aio import AsyncSqliteStore

__all__ = ["AsyncSqliteStore", "SqliteStore"]


class SqliteStore(SqliteDialect, Sweeps):
    """Keeps items in the SQLite database of a path or a connection, for any kind of graph."""
