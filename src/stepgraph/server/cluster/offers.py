"""What came with a request and is never stored, on its way to the worker.

The server that accepted a run holds its offer in memory until the run ends, and the other servers
take copies, so that the run can outlive it. Whoever needs an offer asks on the bus, giving a new
public key. The answer is encrypted to that key, because Postgres may log what it relays.
"""

from __future__ import annotations

import asyncio
import secrets
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from msgspec import Struct, json
from pydantic import SecretStr

from stepgraph.server.auth import User
from stepgraph.server.cluster.bus import MESSAGE_BYTES, Bus
from stepgraph.server.executor import Offer
from stepgraph.server.records import Records, Run
from stepgraph.server.records.models import UNFINISHED

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_PIECE = MESSAGE_BYTES - 100
_PATIENCE = (0.1, 0.4, 1, 1.5, 2)
"""The seconds to wait after each asking."""
_STILL_WANTED = (
    f"SELECT run_id FROM stepgraph_runs WHERE {UNFINISHED}"
    " AND run_id = ANY (ARRAY(SELECT jsonb_array_elements_text(:ids::jsonb)))"
)


class _Parcel(Struct):
    context: dict[str, Any] | None
    configurable: dict[str, Any] | None
    user_secrets: dict[str, str]


class _Held(NamedTuple):
    parcel: bytes
    is_copy: bool


def parcel_of(run: Run, offer: Offer) -> bytes | None:
    """None if the run's record says all that there is to say."""
    if not _has_parcel(run):
        return None
    fields = (offer.user or {}).items()
    hidden = {name: v.get_secret_value() for name, v in fields if isinstance(v, SecretStr)}
    return json.encode(_Parcel(offer.context, offer.configurable, hidden))


async def fetch(bus: Bus, run: Run) -> Offer | None:
    """The run's offer, if it has one and some server still holds it."""
    if not _has_parcel(run) or (found := await _ask(bus, run.run_id)) is None:
        return None
    parcel, user = json.decode(found, type=_Parcel), None
    if run.caller:
        hidden = {name: SecretStr(value) for name, value in parcel.user_secrets.items()}
        user = User(run.caller.fields | hidden, [n for n in run.caller.withheld if n not in hidden])
    return Offer(user, parcel.context, parcel.configurable)


class Holder:
    """A server's side."""

    def __init__(self, records: Records, bus: Bus) -> None:
        self._records = records
        self._bus = bus
        self._held: dict[str, _Held] = {}
        self._copying: set[asyncio.Task[None]] = set()

    @property
    def holds_originals(self) -> bool:
        return any(not held.is_copy for held in self._held.values())

    @contextmanager
    def answering(self) -> Iterator[None]:
        with self._bus.hearing("ask:", self._answer), self._bus.hearing("offered:", self._offered):
            yield

    def hold(self, run_id: str, parcel: bytes) -> None:
        self._held[run_id] = _Held(parcel, is_copy=False)
        self._bus.send("offered:", run_id)

    async def forget_finished(self) -> None:
        if held := list(self._held):
            ids = json.encode(held).decode()
            wanted = await self._records.read(lambda db: db.query(_STILL_WANTED, ids=ids))
            for run_id in set(held).difference(run_id for (run_id,) in wanted):
                self._held.pop(run_id, None)

    def _offered(self, run_id: str) -> None:
        if run_id not in self._held:
            task = asyncio.create_task(self._copy(run_id))
            self._copying.add(task)
            task.add_done_callback(self._copying.discard)

    async def _copy(self, run_id: str) -> None:
        if parcel := await _ask(self._bus, run_id):
            self._held[run_id] = _Held(parcel, is_copy=True)

    def _answer(self, question: str) -> None:
        run_id, times_asked, subject, key = question.split()
        held = self._held.get(run_id)
        if held is None or (held.is_copy and times_asked == "0"):  # one answer is enough
            return
        asker = X25519PublicKey.from_public_bytes(bytes.fromhex(key))
        text = b64encode(_SUITE.encrypt(held.parcel, asker, run_id.encode())).decode()
        answer, starts = secrets.token_hex(4), range(0, len(text), _PIECE)
        for number, start in enumerate(starts):
            piece = text[start : start + _PIECE]
            self._bus.send(subject, f"{answer} {number} {len(starts)} {piece}")


def _has_parcel(run: Run) -> bool:
    return bool(run.spec.needs or (run.caller and run.caller.withheld and not run.spec.cron_id))


async def _ask(bus: Bus, run_id: str) -> bytes | None:
    key, subject = X25519PrivateKey.generate(), f"answer:{secrets.token_hex(8)}"
    public = key.public_key().public_bytes_raw().hex()
    answers: dict[str, dict[int, str]] = {}
    whole: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def collect(message: str) -> None:
        answer, number, count, piece = message.split()
        pieces = answers.setdefault(answer, {})
        pieces[int(number)] = piece
        if len(pieces) == int(count) and not whole.done():
            whole.set_result("".join(pieces[number] for number in sorted(pieces)))

    with bus.hearing(subject, collect):
        for times_asked, seconds in enumerate(_PATIENCE):
            bus.send("ask:", f"{run_id} {times_asked} {subject} {public}")
            await bus.sent()  # so that time in which Postgres is away does not count
            await asyncio.wait([whole], timeout=seconds)
            if whole.done():
                return _SUITE.decrypt(b64decode(whole.result()), key, run_id.encode())
    return None
