"""A store in Postgres."""

from stepgraph.store._sweeping import Sweeps
from stepgraph.store.postgres._dialect import PostgresDialect
from stepgraph.store.postgres.aio import AsyncPostgresStore

__all__ = ["AsyncPostgresStore", "PostgresStore"]


class PostgresStore(PostgresDialect, Sweeps):
    """Keeps items in the database of a URL, connection or pool, for any kind of graph."""
