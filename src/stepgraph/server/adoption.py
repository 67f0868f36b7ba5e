"""Serving the threads that an import, or some other program, has left in the database."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from stepgraph._db import Transaction
from stepgraph._text import counted
from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.reading import Reader
from stepgraph.checkpoint.log.records import Checkpoint
from stepgraph.engine.threads import Meta
from stepgraph.errors import StorageError
from stepgraph.server import wire
from stepgraph.server.graphs import Served
from stepgraph.server.records import THREADS, Records, Thread
from stepgraph.server.refusals import logger

_UNRECORDED = (
    f"SELECT thread_id FROM stepgraph_threads t WHERE thread_id > :after AND NOT EXISTS"
    f" (SELECT 1 FROM {THREADS.name} WHERE thread_id = t.thread_id) ORDER BY thread_id LIMIT 500"
)


async def adopt_threads(records: Records, graphs: Mapping[str, Served]) -> None:
    """Give a record to each stored thread that has none."""
    after, adopted, left = "", 0, 0
    while page := await asyncio.to_thread(records.reader.query, _UNRECORDED, after=after):
        made = [await asyncio.to_thread(_record_for, id, records, graphs) for (id,) in page]
        await records.write(_insert, threads := [thread for thread in made if thread])
        (after,), adopted, left = page[-1], adopted + len(threads), left + made.count(None)
    if adopted:
        logger.info("Now serving %s that the database held.", counted(adopted, "thread"))
    if left:
        logger.warning(
            "Not serving %s in the database. To be served, a thread needs a UUID for its id, and "
            "must fit exactly one graph.",
            counted(left, "thread"),
        )


def _record_for(thread_id: str, records: Records, graphs: Mapping[str, Served]) -> Thread | None:
    if not _is_uuid(thread_id):
        return None
    fitting, heads = [], dict[object, Checkpoint | None]()
    for served in graphs.values():
        with suppress(StorageError):  # it may be encrypted with another graph's key
            reader = Reader(records.read_only_saver(served.serde), thread_id)
            if reader.cipher not in heads:
                heads[reader.cipher] = reader.latest("")
            if (head := heads[reader.cipher]) and _fits(served, head, graphs):
                fitting.append((served, head))
    if len(fitting) != 1:
        return None
    [(served, head)] = fitting
    labels, changed = _labels(served, head), wire.timestamp(ids.time_of(head.position))
    status = "interrupted" if head.due.named() else "idle"
    return Thread(
        thread_id=thread_id,
        graph_id=served.name,
        status=status,
        settled=status,
        metadata=labels | {"graph_id": served.name},
        owner=str(labels["owner"]) if "owner" in labels else None,
        created_at=changed,
        updated_at=changed,
        state_updated_at=changed,
    )


def _fits(served: Served, head: Checkpoint, names: Collection[str]) -> bool:
    """The wrong graph's boundary could show keys that the thread's own keeps private."""
    if (named := _labels(served, head).get("graph_id")) in names:
        return named == served.name
    plan, due = served.graph.plan, (name for _, name in head.due.named())
    nodes = [name for name in (*head.by, *due) if not name.startswith("__")]
    keys = [name for name in head.image if not name.startswith("__")]
    return all(name in plan.nodes for name in nodes) and all(key in plan.state.keys for key in keys)


def _labels(served: Served, head: Checkpoint) -> dict[str, Any]:
    own = (served.graph.config or {}).get("metadata", ())
    labels = Meta.of(head).labels.items()
    return {n: value for n, value in labels if n not in own and isinstance(value, str | int)}


def _is_uuid(text: str) -> bool:
    with suppress(ValueError):
        return str(uuid.UUID(text)) == text
    return False


def _insert(tx: Transaction, threads: list[Thread]) -> None:
    for thread in threads:
        THREADS.insert(tx, thread)
