"""Threads in Postgres, opened from async code."""

from stepgraph._db.opening import AsyncOpens
from stepgraph.checkpoint.postgres._saver import BasePostgresSaver


class AsyncPostgresSaver(BasePostgresSaver, AsyncOpens):
    """`PostgresSaver`, with an awaitable `setup()` and an async `from_conn_string`."""
