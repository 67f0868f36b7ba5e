"""Carrying threads and store items over from LangGraph's databases. See docs/importing.md.

`source` and `saved` read a thread, and `values` decodes it. `translating` makes a log of it, from
what `schedule`, `tasks`, `nesting`, `state` and `notes` work out about its `steps`. `threads` and
`items` write to the target, and `ledger` remembers that they did.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from stepgraph._db import Database, connect
from stepgraph.checkpoint._sql import THREADS
from stepgraph.compat.importing import items, saved
from stepgraph.compat.importing.graphs import Graphs
from stepgraph.compat.importing.ledger import LEDGER
from stepgraph.compat.importing.report import NotCarried, Outcome, Report, Tally
from stepgraph.compat.importing.source import open_source
from stepgraph.compat.importing.threads import ThreadCopier
from stepgraph.engine.imported import langgraph_digest
from stepgraph.errors import StorageError

if TYPE_CHECKING:
    from stepgraph.engine.graph import Graph

__all__ = ["Outcome", "Report", "Tally", "import_database"]


def import_database(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    graphs: Sequence[Graph] = (),
    keep_labels: Collection[str] = (),
    key: bytes | None = None,
    progress: Callable[[str, int, int], None] = lambda kind, done, total: None,
) -> Report:
    """Copy what `source` holds to `target`. Each is a SQLite path or a Postgres URL.

    `key` decrypts the source's threads and encrypts the target's. `progress` is told how many
    "threads" or "items" are done, and of how many.
    """
    report = Report()
    with closing(open_source(source)) as theirs, closing(connect(target)) as ours:
        has_threads, has_items = saved.holds_threads(theirs), items.holds_items(theirs)
        if not (has_threads or has_items):
            raise StorageError(
                "The source holds no LangGraph threads or store. Check its location."
            )
        if has_threads:
            langgraph_digest(b"")  # A missing package must show before the target looks imported.
        threads = ThreadCopier(theirs, ours, Graphs(graphs), keep_labels, key, report)
        ours.ensure(LEDGER)
        if has_threads:
            ours.ensure(THREADS, beside_langgraph=True)
            progress("threads", 0, total := saved.count_threads(theirs))
            for done, thread_id in enumerate(saved.thread_ids(theirs), 1):
                try:
                    report.threads.outcomes[threads.copy(thread_id)] += 1
                except (NotCarried, StorageError) as error:
                    _refuse(ours, report.threads, thread_id, error)
                progress("threads", done, total)
        if has_items:
            copier, done = items.ItemCopier(ours), 0
            progress("items", 0, total := items.count_items(theirs))
            for page in items.pages(theirs):
                _copy_items(copier, page, report.items)
                progress("items", done := done + len(page), total)
    return report


def _copy_items(copier: items.ItemCopier, page: Sequence[items.Item], tally: Tally) -> None:
    try:
        tally.outcomes.update(copier.copy(page))
    except (NotCarried, StorageError) as error:
        if len(page) == 1:
            _refuse(copier.target, tally, page[0].name, error)
            return
        for item in page:
            _copy_items(copier, [item], tally)


def _refuse(target: Database, tally: Tally, name: str, error: Exception) -> None:
    if isinstance(error, StorageError):
        target.query("SELECT 1")  # If the database is gone, there is no use in going on.
    tally.not_carried[name] = str(error)
