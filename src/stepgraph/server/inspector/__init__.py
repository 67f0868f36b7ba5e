"""The operator's view of a server, at `/inspector`.

    access      the token, and whom the operator acts as
    api         what the page asks for
    outline     a thread's steps, without their states
    changes     one step's state, and how it differs from the last
    static/     the page: ES modules, served as they are written

The page's files are public and hold no data. All under `/inspector/api` needs the token.
"""

from __future__ import annotations

import os
import secrets
import threading
import webbrowser
from dataclasses import dataclass, field

from starlette.routing import BaseRoute, Mount, Route

from stepgraph.loading import LoadError
from stepgraph.server.api import routes
from stepgraph.server.inspector import api, files, tracebacks
from stepgraph.server.inspector.access import Door, operator_of
from stepgraph.server.refusals import logger
from stepgraph.server.service import Service

TOKEN_VARIABLE = "STEPGRAPH_INSPECTOR_TOKEN"
_SHORTEST_TOKEN = 16


@dataclass
class Inspector:
    """An extension for `serve`."""

    open_browser: bool = False
    token: str = field(default_factory=secrets.token_urlsafe, repr=False)

    def __call__(self, service: Service, url: str) -> list[BaseRoute]:
        chosen = os.environ.get(TOKEN_VARIABLE, "").strip()
        if 0 < len(chosen) < _SHORTEST_TOKEN:
            raise LoadError(f"{TOKEN_VARIABLE} must have at least {_SHORTEST_TOKEN} characters.")
        door = Door(chosen or self.token, routes(service, operator_of(service), api.OPERATIONS))
        tracebacks.keep()
        # Browsers send no fragment to a server. A chosen token lasts, so it stays out of the log.
        logger.info("Inspector: %s/inspector%s", url, "" if chosen else f"#token={self.token}")
        is_reload = os.environ.get("WATCHFILES_CHANGES", "[]") != "[]"
        if self.open_browser and not is_reload:
            link = f"{url}/inspector#ticket={door.issue_ticket()}"
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        return [
            Route("/inspector/ticket", door.redeem_ticket, methods=["POST"]),
            Mount("/inspector/api", door),
            *files.routes(),
        ]
