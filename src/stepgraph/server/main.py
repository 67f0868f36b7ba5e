"""The server's process: bind, recover, serve, drain."""

from __future__ import annotations

import asyncio
import logging
import signal
import socket
import sys
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, suppress

import uvicorn
from starlette.routing import BaseRoute

from stepgraph.loading import LoadError
from stepgraph.server.app import build_app, is_loopback
from stepgraph.server.refusals import logger
from stepgraph.server.schedule import keep_time
from stepgraph.server.service import Program, Service, local_service

OpenService = Callable[[Program, str], AbstractAsyncContextManager[Service]]
Extension = Callable[[Service, str], Sequence[BaseRoute]]
"""Given the service and the server's URL, returns routes to serve beside the API."""


def serve(
    program: Program,
    location: str,
    host: str,
    port: int,
    *,
    open_service: OpenService = local_service,
    extensions: Sequence[Extension] = (),
) -> None:
    """Serve until SIGTERM or SIGINT."""
    if not is_loopback(host) and not program.access.enforced:
        raise LoadError(
            f"Serving on {host} lets other machines in, and no auth is configured. Add "
            '"auth": {"path": "./auth.py:auth"} to the config, or serve on 127.0.0.1.'
        )
    with _listen(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

        async def run() -> None:
            async with open_service(program, location) as service:
                extra = [route for extend in extensions for route in extend(service, url)]
                app = build_app(service, loopback=is_loopback(host), extra=extra)
                server = _Server(app, service)
                await service.start()
                clock = asyncio.create_task(keep_time(service))
                logger.info("Serving %s at %s", ", ".join(service.graphs), url)
                await server.serve([listener])
                clock.cancel()

        run_loop(run())


def run_loop(main: Coroutine[None, None, None]) -> None:
    _allow_many_connections()
    loop_factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        # The default of a few threads would let slow auth or context functions hold up storage.
        runner.get_loop().set_default_executor(ThreadPoolExecutor(128))
        runner.run(main)


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("stepgraph").setLevel(logging.INFO)
    # Leaving a response unfinished is how a listener is told to reconnect.
    logging.getLogger("uvicorn.error").addFilter(
        lambda record: "without completing response" not in str(record.msg)
    )


class _Server(uvicorn.Server):
    def __init__(self, app: object, service: Service) -> None:
        config = uvicorn.Config(
            app,  # type: ignore[arg-type]
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            backlog=4096,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._service = service
        # uvicorn listens only while it serves, and afterwards raises the signal again.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self.handle_exit)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """The port stays open meanwhile, so that clients can join the runs that are ending."""
        logger.info("Draining. Press Ctrl+C to stop now; unfinished runs will be resumed.")
        draining = asyncio.create_task(self._service.drain())
        while not draining.done() and not self.force_exit:
            await asyncio.wait([draining], timeout=0.1)
        if self.force_exit:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        await super().shutdown(sockets)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=4096)
    except OSError as error:
        raise LoadError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_many_connections() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 65536 if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
