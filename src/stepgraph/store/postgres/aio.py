"""A store in Postgres, opened from async code."""

from stepgraph.store._sweeping import AsyncSweeps
from stepgraph.store.postgres.base import PostgresDialect


class AsyncPostgresStore(PostgresDialect, AsyncSweeps):
    """`PostgresStore`, whose opening and upkeep are awaited."""
