"""A run's life in the database. Each public function is one transaction.

    accept -> pending -> claim -> running -> finish -> success | error | interrupted

Whatever changes a run's status first locks its thread's row, which is what makes a thread run
one run at a time across processes. A claim raises the run's attempt, and `fence` then refuses
the writes of every earlier one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from stepgraph._db import Transaction
from stepgraph.errors import ThreadConflictError
from stepgraph.server import wire
from stepgraph.server.records import threads
from stepgraph.server.records.logs import log_in
from stepgraph.server.records.models import RUNS, THREADS, UNFINISHED, Run, Thread
from stepgraph.server.records.tables import Reader, Scope
from stepgraph.server.refusals import Refusal, not_found


class FencedOut(ThreadConflictError):
    """The run has passed to a later attempt, or is gone."""


class Application(NamedTuple):
    """A run that has passed admission, and the terms on which its thread must take it."""

    run: Run
    new_thread: Thread | None
    """The thread to create if there is none."""
    scope: Scope
    graphs: Collection[str]
    """The graphs whose threads it may run on."""
    max_queued: int
    max_queued_on_thread: int
    together: Callable[[Transaction], None] | None = None
    """A change that must happen if and only if the run is accepted."""


class Accepted(NamedTuple):
    run: Run
    displaced: list[Run]
    """The runs that its multitask strategy cancelled."""


class Ending(NamedTuple):
    status: str
    thread_status: str | None
    """None leaves the thread's as it was."""
    result: bytes | None = None
    together: Callable[[Transaction], None] | None = None
    """A change that must happen if and only if this attempt ends the run."""


class Finished(NamedTuple):
    run: Run
    more: bool
    """Whether other runs are waiting on its thread."""


def accept(tx: Transaction, application: Application, start: bool) -> Accepted:
    """Record a run. With `start`, also claim it if it is due and its thread is free."""
    run, thread = application.run, application.new_thread
    labels = {"graph_id": run.graph_id, "assistant_id": run.assistant_id}
    ahead: list[Run] = []
    displaced: list[Run] = []
    created = thread is not None and threads.create(
        tx,
        replace(thread, status="busy", graph_id=run.graph_id, metadata=thread.metadata | labels),
    )
    if not created:
        thread = threads.lock(tx, run.thread_id)
        if thread is None or thread.temporary or not application.scope.admits(thread):
            raise not_found("Thread")
        threads.check_graph(thread, application.graphs)
        ahead = unfinished(tx, run.thread_id)
        if ahead and run.multitask_strategy == "reject":
            raise Refusal(409, "The thread is already running a run.")
        if ahead and run.multitask_strategy != "enqueue":
            strategy = run.multitask_strategy
            displaced = [_cancel(tx, other, strategy, "multitask") for other in ahead]
            ahead = [other for other in displaced if not other.finished]
        metadata = thread.metadata | labels
        THREADS.update(tx, run.thread_id, status="busy", graph_id=run.graph_id, metadata=metadata)
        run = replace(run, number=_last_number(tx, run.thread_id, displaced) + 1)
    if start and not ahead and run.due_at <= run.created_at:
        head = 0 if created else log_in(tx).head(run.thread_id)
        run = replace(run, status="running", attempt=1, base_head=head)
    else:
        _check_room(tx, application, len(ahead))
    RUNS.insert(tx, run)
    if application.together:
        application.together(tx)
    return Accepted(run, displaced)


def claim(tx: Transaction, thread_id: str) -> Run | None:
    """Begin an attempt at the thread's next run, taking over one that was left running.

    If none is due yet, the one that will be due first is returned, still pending.
    """
    threads.lock(tx, thread_id)
    waiting, now = unfinished(tx, thread_id), wire.now()
    # A run with no delay is due even if the clock that dated it is ahead of this one.
    ready = [run for run in waiting if run.due_at <= max(now, run.created_at)]
    due = [run for run in waiting if run.attempt] or ready
    if not due:
        return min(waiting, key=lambda run: run.due_at, default=None)
    run = due[0]
    head = run.base_head if run.attempt else log_in(tx).head(thread_id)
    return RUNS.update(
        tx, run.run_id, status="running", attempt=run.attempt + 1, base_head=head, updated_at=now
    )


def fence(tx: Transaction, run: Run) -> str | None:
    """Raise unless this attempt still owns its run. Returns the cancellation asked for, if any."""
    found = tx.query(
        "UPDATE stepgraph_runs SET attempt = attempt"
        " WHERE run_id = :run_id AND attempt = :attempt AND status = 'running' RETURNING cancel",
        run_id=run.run_id,
        attempt=run.attempt,
    )
    if not found:
        raise FencedOut(f"Attempt {run.attempt} no longer owns run {run.run_id}.")
    cancel: str | None = found[0][0]
    return cancel


def finish(tx: Transaction, run: Run, ending: Ending) -> Finished:
    thread = threads.lock(tx, run.thread_id)
    cancel = fence(tx, run)
    assert thread
    if ending.together:
        ending.together(tx)
    if cancel == "rollback":
        log_in(tx).rollback(run.thread_id, run.base_head)
        ending = Ending("interrupted", None)
    elif ending.status == "interrupted" and log_in(tx).head(run.thread_id) != run.base_head:
        ending = ending._replace(thread_status="idle")  # it has moved past any pause or failure
    if run.spec.temporary:
        log_in(tx).erase(run.thread_id)
    ended = _end(tx, replace(run, cancel=cancel), ending.status, ending.result)
    return Finished(ended, threads.settle(tx, thread, ending.thread_status))


def cancel(
    tx: Transaction, thread_id: str, run_ids: Collection[str], action: str, reason: str
) -> list[Run]:
    """End the named runs that have not begun, and mark those that have for their attempts."""
    thread = threads.lock(tx, thread_id)
    named = [run for run in unfinished(tx, thread_id) if run.run_id in run_ids]
    cancelled = [_cancel(tx, run, action, reason) for run in named]
    if thread and cancelled:
        threads.settle(tx, thread, None)
    return cancelled


def unfinished(db: Reader, thread_id: str | None = None) -> list[Run]:
    if thread_id is None:
        return RUNS.select(db, f"{UNFINISHED} ORDER BY created_at")
    return RUNS.select(db, f"thread_id = :id AND {UNFINISHED} ORDER BY number", id=thread_id)


def count_pending(db: Reader) -> int:
    sql = f"SELECT count(*) FROM stepgraph_runs WHERE {UNFINISHED} AND status = 'pending'"
    return int(db.query(sql)[0][0])


def first_to_follow(db: Reader, thread_id: str) -> int:
    """The number of the thread's first unfinished run, or else of the next to come."""
    waiting = unfinished(db, thread_id)
    return waiting[0].number if waiting else _last_number(db, thread_id, []) + 1


def numbered_from(db: Reader, thread_id: str, number: int) -> Run | None:
    clauses = "thread_id = :id AND number >= :number ORDER BY number LIMIT 1"
    return next(iter(RUNS.select(db, clauses, id=thread_id, number=number)), None)


def _cancel(tx: Transaction, run: Run, action: str, reason: str) -> Run:
    action = "rollback" if run.cancel == "rollback" else action
    marked = RUNS.update(tx, run.run_id, cancel=action, cancel_reason=reason)
    assert marked
    return marked if run.attempt else _end(tx, marked, "interrupted", None)


def _end(tx: Transaction, run: Run, status: str, result: bytes | None) -> Run:
    if run.cancel == "rollback":
        RUNS.delete(tx, "run_id", run.run_id)
    else:
        tx.query(
            "UPDATE stepgraph_runs SET status = :status, result = :result, caller = 'null',"
            " updated_at = :now WHERE run_id = :run_id",
            run_id=run.run_id,
            status=status,
            result=result and result.decode(),
            now=wire.now(),
        )
    return replace(run, status=status)


def _last_number(db: Reader, thread_id: str, displaced: list[Run]) -> int:
    [(last,)] = db.query(
        "SELECT max(number) FROM stepgraph_runs WHERE thread_id = :id", id=thread_id
    )
    return max([last or 0, *(run.number for run in displaced)])


def _check_room(tx: Transaction, application: Application, on_thread: int) -> None:
    later = {"Retry-After": "1"}
    if on_thread > application.max_queued_on_thread:
        raise Refusal(429, "Too many runs are waiting on this thread.", later)
    if count_pending(tx) >= application.max_queued:
        raise Refusal(429, "Too many runs are waiting.", later)
