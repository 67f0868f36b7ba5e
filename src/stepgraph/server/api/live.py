"""Responses that stay open while a run goes on."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stepgraph.server.events import Event
from stepgraph.server.refusals import Refusal, logged
from stepgraph.server.service import Service

HEARTBEAT_SECONDS = 5

_FILLER = {"text/event-stream": b": heartbeat\r\n\r\n", "application/json": b"\n"}
_CHUNK_BYTES = 256 * 1024


def frames(events: Iterable[Event]) -> bytes:
    """Server-sent events. JSON has no raw line break, and a name loses any that it has."""
    return b"".join(
        b"event: %b\r\ndata: %b\r\n%b\r\n"
        % (
            " ".join(name.splitlines()).encode(),
            data,
            b"id: %b\r\n" % event_id.encode() if event_id else b"",
        )
        for event_id, name, data in events
    )


class Live(Response):
    """Sends its headers at once, then each chunk as it comes, with filler during silences.

    If the server stops or the reader stalls, the response is left unfinished. That breaks the
    connection, which is the SDKs' cue to come back to the `Location`.
    """

    def __init__(
        self,
        service: Service,
        chunks: AsyncGenerator[bytes],
        media_type: str,
        headers: Mapping[str, str] | None = None,
        on_disconnect: Callable[[], Awaitable[object]] | None = None,
    ) -> None:
        self.status_code = 200
        self.media_type = media_type
        self.init_headers(
            {**(headers or {}), "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        )
        self._filler = _FILLER[media_type]
        self._service = service
        self._chunks = chunks
        self._on_disconnect = on_disconnect
        self._sending = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        pump, gone = asyncio.create_task(self._pump(send)), asyncio.create_task(_closed(receive))
        ends = (pump, gone, self._service.stopped)
        try:
            with self._service.metrics.listeners.track_inprogress(), suppress(TimeoutError):
                while not any(end.done() for end in ends):
                    done, _ = await asyncio.wait(
                        ends, timeout=HEARTBEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED
                    )
                    if not done and not self._sending:
                        await self._send(send, self._filler)
                if not pump.done() and not gone.done():  # the last run to end may not be sent yet
                    await asyncio.wait([pump], timeout=0.5)
            if self._on_disconnect and gone.done() and not pump.done():
                await self._on_disconnect()
        finally:
            pump.cancel()
            gone.cancel()

    async def _pump(self, send: Send) -> None:
        try:
            async with aclosing(self._chunks) as chunks:
                async for chunk in chunks:
                    self._sending = True
                    for start in range(0, len(chunk), _CHUNK_BYTES):
                        await self._send(send, chunk[start : start + _CHUNK_BYTES])
                    self._sending = False
            await self._send(send, b"", more=False)
        except (TimeoutError, Refusal):
            pass
        except Exception as error:
            logged("Sending a response", error)

    async def _send(self, send: Send, body: bytes, more: bool = True) -> None:
        async with asyncio.timeout(self._service.limits.slow_reader_seconds):
            await send({"type": "http.response.body", "body": body, "more_body": more})


async def _closed(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
