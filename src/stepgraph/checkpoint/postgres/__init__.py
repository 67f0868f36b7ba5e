"""Threads in Postgres."""

from stepgraph._db.opening import Opens
from stepgraph.checkpoint.postgres._saver import BasePostgresSaver


class PostgresSaver(BasePostgresSaver, Opens):
    """Keeps threads in the database of a URL, connection or pool, for any kind of graph."""
