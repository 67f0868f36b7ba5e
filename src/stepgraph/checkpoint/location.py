"""Opening the saver that a path or URL names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from stepgraph._db import connect
from stepgraph.checkpoint._sql import THREADS, SqlSaver
from stepgraph.errors import StorageError


def serde_for(graph: Any) -> Any:
    """A graph's own serializer, unless that encrypts nothing and LANGGRAPH_AES_KEY is set."""
    serde = getattr(getattr(graph, "checkpointer", None), "serde", None)
    if getattr(serde, "cipher", None) or not os.environ.get("LANGGRAPH_AES_KEY"):
        return serde
    from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer

    return EncryptedSerializer.from_pycryptodome_aes()


@contextmanager
def open_saver(
    location: str | os.PathLike[str],
    *,
    create: bool = True,
    beside_langgraph: bool = False,
    serde: Any = None,
) -> Iterator[SqlSaver]:
    """Open the threads at a SQLite path or a Postgres URL, failing at once if that cannot be done.

    With `create=False`, a missing file or missing tables are an error. With `beside_langgraph`,
    the tables are created even where LangGraph's are, as an import into that database needs.
    """
    with closing(connect(location, create=create)) as db:
        if create:
            db.ensure(THREADS, beside_langgraph=beside_langgraph)
        elif not db.holds(THREADS):
            raise StorageError(f"{db.name} holds no stepgraph threads. Check the location.")
        if db.dialect == "postgres":
            from stepgraph.checkpoint.postgres import PostgresSaver

            yield PostgresSaver(db, serde=serde)
        else:
            from stepgraph.checkpoint.sqlite import SqliteSaver

            yield SqliteSaver(db, serde=serde)
