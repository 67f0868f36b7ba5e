"""What came with a request and is never stored, on its way to the worker.

It is packed as a parcel, which stays in the servers' shared memory until its run ends.
"""

from __future__ import annotations

from msgspec import json
from pydantic import SecretStr

from stepgraph.server.auth import User
from stepgraph.server.cluster.bus import Bus
from stepgraph.server.cluster.memory import Json, SharedMemory, as_json, ask
from stepgraph.server.driving import Offer
from stepgraph.server.records import Records, Run
from stepgraph.server.records.models import UNFINISHED

_PREFIX = "run/"
_STILL_WANTED = (
    f"SELECT run_id FROM stepgraph_runs WHERE {UNFINISHED}"
    " AND run_id = ANY (ARRAY(SELECT jsonb_array_elements_text(:ids::jsonb)))"
)


def parcel_of(run: Run, offer: Offer) -> Json | None:
    """None if the run's record says all that there is to say."""
    if not _has_parcel(run):
        return None
    fields = (offer.user or {}).items()
    hidden = {name: v.get_secret_value() for name, v in fields if isinstance(v, SecretStr)}
    return as_json({"context": offer.context, "configurable": offer.configurable, "user": hidden})


async def fetch(bus: Bus, run: Run) -> Offer | None:
    """The run's offer, if it has one and some server still holds it."""
    if not _has_parcel(run) or (parcel := await ask(bus, _PREFIX + run.run_id)) is None:
        return None
    user = None
    if run.caller:
        hidden = {name: SecretStr(value) for name, value in parcel["user"].items()}
        user = User(run.caller.fields | hidden, [n for n in run.caller.withheld if n not in hidden])
    return Offer(user, parcel["context"], parcel["configurable"])


class Parcels:
    """A server's side."""

    def __init__(self, records: Records, memory: SharedMemory) -> None:
        self._records = records
        self._memory = memory

    @property
    def any_original(self) -> bool:
        return any(not self._memory.held[_PREFIX + run_id].is_copy for run_id in self._run_ids())

    def hold(self, run: Run, parcel: Json) -> None:
        self._memory.hold(_PREFIX + run.run_id, parcel)

    async def forget_finished(self) -> None:
        if held := self._run_ids():
            ids = json.encode(held).decode()
            wanted = await self._records.read(lambda db: db.query(_STILL_WANTED, ids=ids))
            for run_id in held.difference(run_id for (run_id,) in wanted):
                self._memory.drop(_PREFIX + run_id)

    def _run_ids(self) -> set[str]:
        return {key.removeprefix(_PREFIX) for key in self._memory.held if key.startswith(_PREFIX)}


def _has_parcel(run: Run) -> bool:
    """A cron's user comes from its record, so no request brought the fields that it lacks."""
    return bool(run.spec.needs or (run.caller and run.caller.withheld and not run.spec.cron_id))
