"""What is never stored, kept in the memory of every server so that it outlives any one of them.

Whoever needs a value asks on the bus, giving a new public key. The answer is encrypted to that key,
because Postgres may log what it relays. Servers ask for each value that they hear of, and a server
that has just started is told of them all.
"""

from __future__ import annotations

import asyncio
import secrets
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from msgspec import json

from stepgraph.server.cluster.bus import MESSAGE_BYTES, Bus

Json = dict[str, Any]

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_PIECE = MESSAGE_BYTES - 100
_PATIENCE = (0.1, 0.4, 1, 1.5, 2)
"""The seconds to wait after each asking."""


class Held(NamedTuple):
    value: Json
    is_copy: bool


class SharedMemory:
    """A server's share. Values are JSON, and keys are short ASCII words."""

    def __init__(self, bus: Bus) -> None:
        self.held: dict[str, Held] = {}
        self._bus = bus
        self._copying: dict[str, asyncio.Task[None]] = {}

    @contextmanager
    def sharing(self) -> Iterator[None]:
        handlers = {
            "memory:joined": self._list,
            "memory:held": self._begin_copy,
            "memory:ask": self._answer,
            "memory:released": self.drop,
        }
        with ExitStack() as stack:
            for subject, handler in handlers.items():
                stack.enter_context(self._bus.hearing(subject, handler))
            self._bus.send("memory:joined")
            yield

    def hold(self, key: str, value: Json) -> None:
        self.held[key] = Held(as_json(value), is_copy=False)
        self._bus.send("memory:held", key)

    async def recall(self, key: str) -> Json | None:
        self._begin_copy(key)
        if key not in self.held:
            await asyncio.wait([self._copying[key]])
        return self.held[key].value if key in self.held else None

    def release(self, key: str) -> None:
        """Have every server forget it."""
        self.drop(key)
        self._bus.send("memory:released", key)

    def drop(self, key: str) -> None:
        self.held.pop(key, None)
        if copying := self._copying.get(key):
            copying.cancel()

    def _list(self, _: str) -> None:
        for key in self.held:
            self._bus.send("memory:held", key)

    def _begin_copy(self, key: str) -> None:
        if key not in self.held and key not in self._copying:
            self._copying[key] = copying = asyncio.create_task(self._copy(key))
            copying.add_done_callback(lambda _: self._copying.pop(key))

    async def _copy(self, key: str) -> None:
        if (value := await ask(self._bus, key)) is not None:
            self.held[key] = Held(value, is_copy=True)

    def _answer(self, question: str) -> None:
        key, times_asked, subject, public = question.split()
        held = self.held.get(key)
        if held is None or (held.is_copy and times_asked == "0"):  # one answer is enough
            return
        asker = X25519PublicKey.from_public_bytes(bytes.fromhex(public))
        text = b64encode(_SUITE.encrypt(json.encode(held.value), asker, key.encode())).decode()
        answer, starts = secrets.token_hex(4), range(0, len(text), _PIECE)
        for number, start in enumerate(starts):
            piece = text[start : start + _PIECE]
            self._bus.send(subject, f"{answer} {number} {len(starts)} {piece}")


def as_json(value: Json) -> Json:
    """The value as another process will get it."""
    with suppress(TypeError):
        if (copy := json.decode(json.encode(value), type=Json)) == value:
            return copy
    raise TypeError(
        "An auth handler put something other than JSON in a context or config, and only JSON can "
        "reach a worker. Make that value in the context function, which runs there."
    )


async def ask(bus: Bus, key: str) -> Json | None:
    """The value, if some server still holds it."""
    private, subject = X25519PrivateKey.generate(), f"answer:{secrets.token_hex(8)}"
    public = private.public_key().public_bytes_raw().hex()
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
            bus.send("memory:ask", f"{key} {times_asked} {subject} {public}")
            await bus.sent()  # so that time in which Postgres is away does not count
            await asyncio.wait([whole], timeout=seconds)
            if whole.done():
                plain = _SUITE.decrypt(b64decode(whole.result()), private, key.encode())
                return json.decode(plain, type=Json)
    return None
