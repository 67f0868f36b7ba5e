"""Threads in a SQLite file."""

from stepgraph._db.opening import Opens
from stepgraph._db.sqlite import SqliteDatabase
from stepgraph.checkpoint._sql import SqlSaver


class SqliteSaver(SqlSaver, Opens):
    """Keeps threads in the SQLite database of a path or a connection, for any kind of graph."""

    _kind = SqliteDatabase
