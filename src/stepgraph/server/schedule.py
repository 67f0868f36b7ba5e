"""What happens by the clock: crons fire, and threads expire."""

from __future__ import annotations

import asyncio
from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

import msgspec
from cronsim import CronSim, CronSimError

from stepgraph._db import Transaction
from stepgraph.server import admission, wire
from stepgraph.server.auth import Caller, restored
from stepgraph.server.bodies import RunCreate
from stepgraph.server.records import CRONS, Cron, threads
from stepgraph.server.refusals import Refusal, invalid, logged, logger
from stepgraph.server.service import Service

_BATCH = 200


def next_time(cron: Cron) -> str | None:
    """When the cron next fires, if ever. Times missed while no server ran make one firing."""
    try:
        zone = ZoneInfo(cron.timezone) if cron.timezone else UTC
    except (KeyError, ValueError, OSError):
        raise invalid("timezone", "is not an IANA time zone, such as Europe/Paris") from None
    try:
        upcoming = next(CronSim(cron.schedule, datetime.now(zone)), None)
    except (CronSimError, ValueError) as error:
        raise invalid("schedule", f"is not a cron expression: {error}") from None
    if upcoming is None or not cron.enabled:
        return None
    time = wire.timestamp(upcoming)
    return None if cron.end_time and time > cron.end_time else time


async def keep_time(service: Service) -> None:
    """Safe to run in several processes at once."""
    records = service.records
    while not service.draining:
        try:
            due = partial(CRONS.select, now=wire.now(), limit=_BATCH)
            for cron in await records.read(due, "next_run_date <= :now LIMIT :limit"):
                await _fire(service, cron)
            while await records.read(threads.any_expired):
                await records.write(threads.delete_expired, _BATCH)
        except Exception as error:
            logged("Keeping the schedule", error)
        await asyncio.sleep(1)


async def _fire(service: Service, cron: Cron) -> None:
    completion = {"on_completion": cron.on_run_completed or "delete"}
    body = msgspec.convert(cron.payload | completion, RunCreate)
    body.metadata = body.metadata | {"cron_id": cron.cron_id}
    advance = partial(_advance, cron=cron)
    try:
        application, offer = await admission.apply(
            service, Caller(restored(cron.caller)), cron.thread_id, body, cron_id=cron.cron_id
        )
        await admission.submit(service, application._replace(together=advance), offer)
    except _AlreadyFired:
        pass
    except Exception as error:
        if service.draining:
            return
        if isinstance(error, Refusal):
            logger.warning("Cron %s did not run: %s", cron.cron_id, error.detail)
        else:
            logged(f"Cron {cron.cron_id}", error)
        await service.records.write(partial(advance, strict=False))


class _AlreadyFired(Exception):
    """Another server was first, or the cron has just been changed."""


def _advance(tx: Transaction, cron: Cron, strict: bool = True) -> None:
    moved = tx.query(
        "UPDATE stepgraph_crons SET next_run_date = :next"
        " WHERE cron_id = :id AND next_run_date = :due RETURNING 1",
        id=cron.cron_id,
        due=cron.next_run_date,
        next=next_time(cron),
    )
    if strict and not moved:
        raise _AlreadyFired
