"""Assistants' contexts. Like a run's, one is held in memory, unless the config says to store it."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stepgraph.server.records import Assistant
from stepgraph.server.refusals import Refusal

Json = dict[str, Any]

TO_STORE = 'set "store_assistant_context": true in the server\'s config'

_TICKET = "__held__"


class SavedContexts:
    def __init__(self, *, store: bool) -> None:
        self._store = store
        self._held: dict[str, dict[str, Json]] = {}
        """By assistant, and then by the ticket that one of its versions has for a context."""

    @contextmanager
    def saving(self, assistant_id: str, settings: Json) -> Iterator[None]:
        """Swap the context in `settings` for a ticket, while the caller writes them."""
        if self._store or not settings.get("context"):
            yield
            return
        ticket, held = uuid.uuid4().hex, self._held.setdefault(assistant_id, {})
        held[ticket], settings["context"] = settings["context"], {_TICKET: ticket}
        try:
            yield
        except Refusal:
            del held[ticket]
            raise

    def held(self, assistant: Assistant) -> Json:
        """What a run of the assistant must be handed, since the records cannot supply it."""
        if _TICKET not in assistant.context:
            return {}
        try:
            return self._held[assistant.assistant_id][str(assistant.context[_TICKET])]
        except KeyError:
            raise Refusal(
                409,
                "The assistant's context is not stored, and the process that held it is gone. "
                f"Update the assistant with it. To keep such contexts, {TO_STORE}.",
            ) from None

    def forget(self, assistant_id: str) -> None:
        self._held.pop(assistant_id, None)


def stored_context(assistant: Assistant) -> Json:
    return {} if _TICKET in assistant.context else assistant.context
