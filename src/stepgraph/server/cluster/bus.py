"""Messages between a cluster's processes, over Postgres's NOTIFY.

A subject is `kind:id`, and a process hears only the kinds that it asks for. A message can be lost,
so most say no more than "look at the database", and a watcher also looks every few seconds.

Postgres takes one lock for all transactions that notify, and holds it until the commit is on disk.
So messages travel after the change that they announce, many in one statement.
"""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

import psycopg
from msgspec import json

from stepgraph.errors import StorageError
from stepgraph.server.records import Records
from stepgraph.server.records.database import SERVER_LOCK
from stepgraph.server.refusals import logger

MESSAGE_BYTES = 7900
"""Postgres's limit is 8,000."""

_LOOK_SECONDS = 5
_ECHO_SECONDS = 20
_NOTIFY = (
    "SELECT count(pg_notify('stepgraph_' || (each ->> 0), each ->> 1))"
    " FROM jsonb_array_elements(:payloads::jsonb) AS each"
)
# An idle listener sends nothing, so only these can tell it that the server has vanished.
_KEEPALIVES = {
    "connect_timeout": 10, "keepalives_idle": 5, "keepalives_interval": 2, "keepalives_count": 3,
}  # fmt: skip


class Bus:
    def __init__(self, records: Records, kinds: Collection[str]) -> None:
        self._records = records
        self._kinds = (*kinds, "echo")
        self._handlers: dict[str, set[Callable[[str], object]]] = {}
        self._flags: set[asyncio.Event] = set()
        self._outgoing: dict[str, None] = {}
        self._sender: asyncio.Task[None] | None = None
        self._gone = asyncio.Event()
        """Set once the messages now in `_outgoing` have left."""
        self._tasks: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        try:
            conn = await self._connect()
        except psycopg.Error as error:
            raise StorageError(f"Cannot listen to Postgres: {error}") from None
        self._tasks = [asyncio.create_task(job) for job in (self._hear(conn), self._remind())]
        await self._check_echo()

    async def close(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.sent(), 2)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def send(self, subject: str, body: str = "") -> None:
        """Both are ASCII, on one line, and within `MESSAGE_BYTES` together."""
        self._outgoing[f"{subject} {body}"] = None
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())

    async def sent(self) -> None:
        """Wait until the messages so far have left."""
        if self._outgoing:
            await self._gone.wait()
        elif self._sender:
            await asyncio.wait([self._sender])

    @contextmanager
    def hearing(self, subject: str, handler: Callable[[str], object]) -> Iterator[None]:
        self._handlers.setdefault(subject, set()).add(handler)
        try:
            yield
        finally:
            self._handlers[subject].discard(handler)
            if not self._handlers[subject]:
                del self._handlers[subject]

    @contextmanager
    def watching(self, *subjects: str) -> Iterator[asyncio.Event]:
        """A flag that is set whenever one of these has been sent, or might have been."""
        flag = asyncio.Event()
        with ExitStack() as stack:
            for subject in subjects:
                stack.enter_context(self.hearing(subject, lambda _: flag.set()))
            self._flags.add(flag)
            stack.callback(self._flags.discard, flag)
            yield flag

    async def _send_all(self) -> None:
        while self._outgoing:
            payloads, self._outgoing = json.encode(_packed(self._outgoing)).decode(), {}
            gone, self._gone = self._gone, asyncio.Event()
            try:
                await asyncio.to_thread(self._records.db.query, _NOTIFY, payloads=payloads)
            except StorageError as error:
                logger.warning("Messages to the cluster were lost: %s", error)
            gone.set()

    async def _connect(self) -> psycopg.AsyncConnection:
        params = _KEEPALIVES | psycopg.conninfo.conninfo_to_dict(self._records.location)
        conninfo = psycopg.conninfo.make_conninfo("", **params)
        conn = await psycopg.AsyncConnection.connect(conninfo, autocommit=True)
        try:
            # A lone server holds this lock alone, and would take our runs for abandoned.
            shared = await conn.execute(f"SELECT pg_try_advisory_lock_shared({SERVER_LOCK})")
            if await shared.fetchone() != (True,):
                raise StorageError(
                    "The database is in use by a `stepgraph serve` that has no --temporal. Stop "
                    "that one first."
                )
            await conn.execute("".join(f"LISTEN stepgraph_{kind};" for kind in self._kinds))
        except BaseException:
            await conn.close()
            raise
        return conn

    async def _hear(self, conn: psycopg.AsyncConnection) -> None:
        while True:
            try:
                async for notice in conn.notifies():
                    self._deliver(notice.payload)
            except psycopg.Error:
                logger.warning("The connection to Postgres was lost. Reconnecting.")
            finally:
                await conn.close()
            while conn.closed:
                await asyncio.sleep(0.2)
                with suppress(psycopg.Error, StorageError):
                    conn = await self._connect()
            self._set_flags()

    def _deliver(self, payload: str) -> None:
        loop = asyncio.get_running_loop()
        for message in payload.splitlines():
            subject, _, body = message.partition(" ")
            for handler in self._handlers.get(subject, ()):
                loop.call_soon(handler, body)

    async def _remind(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            self._set_flags()

    def _set_flags(self) -> None:
        for flag in self._flags:
            flag.set()

    async def _check_echo(self) -> None:
        subject, heard = f"echo:{secrets.token_hex(8)}", asyncio.Event()
        with self.hearing(subject, lambda _: heard.set()):
            self.send(subject)
            try:
                await asyncio.wait_for(heard.wait(), _ECHO_SECONDS)
            except TimeoutError:
                raise StorageError(
                    "Postgres's notifications do not arrive, as happens behind a transaction "
                    "pooler. Connect directly, or through a pooler in session mode."
                ) from None


def _packed(messages: Collection[str]) -> list[list[str]]:
    """Pairs of a kind and a payload, which holds as many of that kind's messages as fit."""
    payloads: list[list[str]] = []
    filling: dict[str, list[str]] = {}
    for message in messages:
        kind = message.partition(":")[0]
        if (pair := filling.get(kind)) and len(pair[1]) + len(message) < MESSAGE_BYTES:
            pair[1] += f"\n{message}"
        else:
            filling[kind] = [kind, message]
            payloads.append(filling[kind])
    return payloads
