"""A store in Postgres."""

from stepgraph.store.postgres.aio import AsyncPostgresStore
from stepgraph.store.postgres.base import PoolConfig, PostgresStore

__all__ = ["AsyncPostgresStore", "PoolConfig", "PostgresStore"]
