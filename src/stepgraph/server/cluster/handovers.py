"""Each unfinished run's passage to Temporal, and from Temporal to a worker.

A handover is written with its run, so a run whose server died before waking the workflow is found
by some other process. One that stays unfinished is looked at again each minute, in case Temporal
has lost its workflow.
"""

from __future__ import annotations

import asyncio
from datetime import datetime

from msgspec import json
from temporalio.service import RPCError

from stepgraph._db import Database, Transaction
from stepgraph.server.cluster.temporal import Temporal
from stepgraph.server.records import Records, Run, runs
from stepgraph.server.records.models import UNFINISHED
from stepgraph.server.refusals import logger

_BATCH = 200
_SOON = "now() + interval '3 seconds'"
_LATER = "now() + interval '1 minute'"

_TAKE_DUE = f"""
    WITH due AS (
        SELECT run_id, thread_id, signalled, {UNFINISHED} AS unfinished
        FROM stepgraph_handovers h JOIN stepgraph_runs USING (run_id) WHERE check_at <= now()
        ORDER BY check_at LIMIT {_BATCH} FOR UPDATE OF h SKIP LOCKED
    ), done AS (
        DELETE FROM stepgraph_handovers
        WHERE run_id IN (SELECT run_id FROM due WHERE NOT unfinished)
    ), put_off AS (
        UPDATE stepgraph_handovers SET check_at = {_SOON}
        WHERE run_id IN (SELECT run_id FROM due WHERE unfinished)
    ) SELECT * FROM due"""
_CONFIRM = f"""
    UPDATE stepgraph_handovers h
    SET signalled = true, check_at = greatest({_LATER}, r.due_at::timestamptz + interval '1 minute')
    FROM stepgraph_runs r WHERE r.run_id = h.run_id AND h.run_id IN (
        SELECT run_id FROM stepgraph_handovers
        WHERE run_id = ANY (ARRAY(SELECT jsonb_array_elements_text(:ids::jsonb)))
        AND check_at <= {_SOON} FOR UPDATE SKIP LOCKED
    )"""


class Superseded(Exception):
    """Temporal has since given this turn to another worker."""


def record(tx: Transaction, run_id: str) -> None:
    tx.query(f"INSERT INTO stepgraph_handovers VALUES (:id, false, NULL, {_SOON})", id=run_id)


def adopt(db: Database) -> None:
    """Take on the runs that a lone server left unfinished."""
    db.query(
        "INSERT INTO stepgraph_handovers SELECT run_id, false, NULL, now() FROM stepgraph_runs r"
        f" WHERE {UNFINISHED} AND NOT EXISTS"
        " (SELECT FROM stepgraph_handovers WHERE run_id = r.run_id)"
        " ORDER BY run_id FOR KEY SHARE ON CONFLICT DO NOTHING"
    )


def claim(tx: Transaction, thread_id: str, ticket: datetime) -> Run | None:
    """`runs.claim`, for the turn that Temporal handed out at the time `ticket`.

    A frozen worker can wake with a turn that it never began, and must not take the run back.
    """
    run = runs.claim(tx, thread_id)
    if run is None or run.status == "pending":
        return run
    if not tx.query(
        f"INSERT INTO stepgraph_handovers AS h VALUES (:id, true, :ticket, {_LATER})"
        f" ON CONFLICT (run_id) DO UPDATE SET signalled = true, ticket = :ticket,"
        f" check_at = {_LATER} WHERE h.ticket IS NULL OR h.ticket <= :ticket RETURNING 1",
        id=run.run_id,
        ticket=ticket,
    ):
        raise Superseded
    return run


class Handovers:
    def __init__(self, records: Records, temporal: Temporal) -> None:
        self._records = records
        self._temporal = temporal
        self._delivered: list[str] = []
        self._failure: RPCError | None = None

    async def deliver(self, run_id: str, thread_id: str, *, signal: bool = True) -> None:
        """Tell Temporal of a run. If that fails, a later sweep will."""
        try:
            await self._temporal.wake(thread_id, signal=signal)
        except RPCError as error:
            self._failure = error
        else:
            self._delivered.append(run_id)

    async def sweep(self) -> None:
        """Deliver what is overdue. Processes that sweep at once take different runs."""
        while True:
            await self._confirm()
            if failure := self._failure:
                self._failure = None
                logger.warning("Runs are waiting for Temporal: %s", failure.message)
            due = await self._records.read(lambda db: db.query(_TAKE_DUE))
            await asyncio.gather(
                *(
                    self.deliver(run_id, thread_id, signal=not signalled)
                    for run_id, thread_id, signalled, unfinished in due
                    if unfinished
                )
            )
            if len(due) < _BATCH or self._failure:
                return

    async def _confirm(self) -> None:
        if self._delivered:
            ids, self._delivered = json.encode(self._delivered).decode(), []
            await asyncio.to_thread(self._records.db.query, _CONFIRM, ids=ids)
