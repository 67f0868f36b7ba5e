"""One small interface over SQLite and Postgres, for every part that keeps tables.

    JOBS = Schema("jobs", 1, ["CREATE TABLE stepgraph_jobs (name {text}, body {bytes})"])

    db = connect("app.db")  # or a Postgres URL
    db.ensure(JOBS)
    db.query("SELECT body FROM stepgraph_jobs WHERE name = :name", name="nightly")
    with db.transaction() as tx:
        tx.query("DELETE FROM stepgraph_jobs WHERE name = :name", name="nightly")

Calls block, are safe from any thread, and raise only `StorageError`s.
"""

from __future__ import annotations

import os
from typing import TypeGuard

from stepgraph._db.base import Database, Schema, Transaction

__all__ = ["Database", "Schema", "Transaction", "connect", "is_postgres"]


def is_postgres(location: object) -> TypeGuard[str]:
    return isinstance(location, str) and location.startswith(("postgres://", "postgresql://"))


def connect(location: str | os.PathLike[str], *, create: bool = True) -> Database:
    """The database at a Postgres URL or a SQLite path. Nothing is opened until its first use."""
    if is_postgres(location):
        from stepgraph._db.postgres import PostgresDatabase

        return PostgresDatabase(location)
    from stepgraph._db.sqlite import SqliteDatabase

    return SqliteDatabase(location, create=create)
