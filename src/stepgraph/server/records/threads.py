"""Changes to a thread's record. Each takes place under the lock of its row."""

from __future__ import annotations

from collections.abc import Collection

from stepgraph._db import Transaction
from stepgraph.server import wire
from stepgraph.server.records.logs import log_in
from stepgraph.server.records.models import CRONS, RUNS, THREADS, UNFINISHED, Run, Thread
from stepgraph.server.records.tables import Reader
from stepgraph.server.refusals import Refusal, not_found

_EXPIRED = "expires_at <= :now AND status <> 'busy'"


def create(tx: Transaction, thread: Thread) -> bool:
    """False if its id is taken, even if only by stored steps, which no client may claim."""
    is_new = thread.temporary or not log_in(tx).head(thread.thread_id)
    return bool(is_new and THREADS.insert(tx, thread))


def lock(tx: Transaction, thread_id: str) -> Thread | None:
    return THREADS.update(tx, thread_id, updated_at=wire.now())


def lock_idle(tx: Transaction, thread_id: str) -> Thread:
    """Lock a thread in order to change its log, which no run may be using."""
    if (thread := lock(tx, thread_id)) is None:
        raise not_found("Thread")
    if thread.status == "busy" and tx.query(
        f"SELECT 1 FROM stepgraph_runs WHERE thread_id = :id AND {UNFINISHED} AND due_at <= :now",
        id=thread_id,
        now=thread.updated_at,
    ):
        raise Refusal(409, "The thread is busy. Wait for its runs, or cancel them.")
    return thread


def check_graph(thread: Thread, graphs: Collection[str]) -> None:
    """Another graph could read or write the keys that the thread's own keeps private."""
    if thread.graph_id is not None and thread.graph_id not in graphs:
        raise Refusal(409, f"The thread belongs to graph '{thread.graph_id}'. Use another thread.")


def settle(tx: Transaction, thread: Thread, status: str | None) -> bool:
    """Record what a run or an edit left behind, and say whether the thread is still busy."""
    settled = status or thread.settled
    [(now_is,)] = tx.query(
        "UPDATE stepgraph_served_threads SET settled = :settled, expires_at = :expires,"
        " state_updated_at = :changed, status = CASE WHEN EXISTS"
        f" (SELECT 1 FROM stepgraph_runs WHERE thread_id = :id AND {UNFINISHED})"
        " THEN 'busy' ELSE :settled END WHERE thread_id = :id RETURNING status",
        id=thread.thread_id,
        settled=settled,
        expires=expiry(thread.ttl_seconds),
        changed=thread.updated_at if status else thread.state_updated_at,
    )
    return bool(now_is == "busy")


def expiry(ttl_seconds: int | None) -> str | None:
    return None if ttl_seconds is None else wire.now(ttl_seconds)


def delete(tx: Transaction, thread_id: str) -> list[Run]:
    """Delete a thread and all that is its. Returns the runs that this cut short."""
    lock(tx, thread_id)
    cut_short = RUNS.select(tx, f"thread_id = :id AND {UNFINISHED}", id=thread_id)
    for table in (RUNS, CRONS, THREADS):
        table.delete(tx, "thread_id", thread_id)
    log_in(tx).erase(thread_id)
    return cut_short


def any_expired(db: Reader) -> bool:
    sql = f"SELECT 1 FROM stepgraph_served_threads WHERE {_EXPIRED} LIMIT 1"
    return bool(db.query(sql, now=wire.now()))


def delete_expired(tx: Transaction, limit: int) -> None:
    found = tx.query(
        f"DELETE FROM stepgraph_served_threads WHERE {_EXPIRED} AND thread_id IN"
        f" (SELECT thread_id FROM stepgraph_served_threads WHERE {_EXPIRED} LIMIT :limit)"
        " RETURNING thread_id, temporary",
        now=wire.now(),
        limit=limit,
    )
    tx.for_each("DELETE FROM stepgraph_runs WHERE thread_id = :id", [{"id": t} for t, _ in found])
    for thread_id, temporary in found:
        if not temporary:
            delete(tx, thread_id)
