"""Threads in a SQLite file, opened from async code."""

from stepgraph._db.opening import AsyncOpens
from stepgraph._db.sqlite import SqliteDatabase
from stepgraph.checkpoint._sql import SqlSaver


class AsyncSqliteSaver(SqlSaver, AsyncOpens):
    """`SqliteSaver`, with an awaitable `setup()` and an async `from_conn_string`."""

    _kind = SqliteDatabase
