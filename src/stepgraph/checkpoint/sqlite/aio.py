"""Threads in a SQLite file, opened from async code."""

from stepgraph._db.opening import AsyncOpens
from stepgraph.checkpoint.sqlite._saver import BaseSqliteSaver


class AsyncSqliteSaver(BaseSqliteSaver, AsyncOpens):
    """`SqliteSaver`, with an awaitable `setup()` and an async `from_conn_string`."""
