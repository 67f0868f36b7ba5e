"""Threads in a SQLite file."""

from stepgraph._db.opening import Opens
from stepgraph.checkpoint.sqlite._saver import BaseSqliteSaver


class SqliteSaver(BaseSqliteSaver, Opens):
    """Keeps threads in the SQLite database of a path or a connection, for any kind of graph."""
