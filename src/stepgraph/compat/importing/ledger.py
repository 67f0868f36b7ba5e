"""What earlier imports copied, so that a rerun repeats nothing and overwrites nothing.

An entry is written in the same transaction as its thread or item. It holds only digests, so it
keeps no trace of one that is deleted later, and yet keeps it from being brought back.
"""

from __future__ import annotations

from typing import NamedTuple

from stepgraph._db import Database, Schema, Transaction
from stepgraph.checkpoint.log import ids
from stepgraph.compat.importing.report import NotCarried, Outcome

LEDGER = Schema(
    "imports",
    1,
    [
        "CREATE TABLE stepgraph_imports (name {text} PRIMARY KEY, content {text} NOT NULL,"
        " options {text} NOT NULL, mark BIGINT NOT NULL, newest {text} NOT NULL) {keyed}"
    ],
)


class Entry(NamedTuple):
    content: str
    """A digest of what the source held."""
    options: str
    """A digest of what else shaped the copy. A change calls for another, but is no conflict."""
    mark: int
    """The copy's head, or its date, which any change to it moves."""
    newest: str = ""
    """The id of a thread's last checkpoint."""


def name_of(*parts: str) -> str:
    return ids.digest(repr(parts))


def look_up(db: Database | Transaction, name: str) -> Entry | None:
    sql = "SELECT content, options, mark, newest FROM stepgraph_imports WHERE name = :name"
    return next((Entry(*row) for row in db.query(sql, name=name)), None)


def record(tx: Transaction, name: str, entry: Entry) -> None:
    tx.query(
        "INSERT INTO stepgraph_imports VALUES (:name, :content, :options, :mark, :newest)"
        " ON CONFLICT (name) DO UPDATE SET content = :content, options = :options, mark = :mark,"
        " newest = :newest",
        name=name,
        **entry._asdict(),
    )


def decide(entry: Entry | None, mark: int, content: str, options: str, *, goes_on: bool) -> Outcome:
    """What to do, given the target's `mark`, and whether the source `goes_on` from the copy."""
    if entry is None:
        if mark:
            raise NotCarried("The target has one of that name, which no import made.")
        return Outcome.COPIED
    if mark != entry.mark:
        if content != entry.content:
            raise NotCarried("It has changed on both sides since it was imported.")
        return Outcome.MOVED_ON
    if (content, options) == (entry.content, entry.options):
        return Outcome.UNCHANGED
    if not goes_on:
        raise NotCarried("The target has one of that name from another source, or a later one.")
    return Outcome.COPIED
