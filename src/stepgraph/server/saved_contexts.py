"""Assistants' contexts. Like a run's, one is held in memory, unless the config says to store it."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from stepgraph.server.records import Assistant
from stepgraph.server.refusals import Refusal

Json = dict[str, Any]

TO_STORE = 'set "store_assistant_context": true in the server\'s config'

_TICKET = "__held__"


class Memory(Protocol):
    """One server's, or one that several share."""

    def hold(self, key: str, value: Json) -> None: ...

    async def recall(self, key: str) -> Json | None: ...

    def release(self, key: str) -> None: ...


class LocalMemory:
    def __init__(self) -> None:
        self._held: dict[str, Json] = {}

    def hold(self, key: str, value: Json) -> None:
        self._held[key] = value

    async def recall(self, key: str) -> Json | None:
        return self._held.get(key)

    def release(self, key: str) -> None:
        self._held.pop(key, None)


class SavedContexts:
    def __init__(self, memory: Memory, *, store: bool) -> None:
        self._memory = memory
        self._store = store

    @contextmanager
    def saving(self, assistant_id: str, settings: Json) -> Iterator[None]:
        """Swap the context in `settings` for a ticket, while the caller writes them."""
        if self._store or not settings.get("context"):
            yield
            return
        ticket = {_TICKET: uuid.uuid4().hex}
        self._memory.hold(_key(assistant_id, ticket), settings["context"])
        settings["context"] = ticket
        try:
            yield
        except Refusal:
            self._memory.release(_key(assistant_id, ticket))
            raise

    async def held(self, assistant: Assistant) -> Json:
        """What a run of the assistant must be handed, since the records cannot supply it."""
        if _TICKET not in assistant.context:
            return {}
        if context := await self._memory.recall(_key(assistant.assistant_id, assistant.context)):
            return context
        raise Refusal(
            409,
            "The assistant's context is not stored, and no running server holds it. "
            f"Update the assistant with it. To keep such contexts, {TO_STORE}.",
        )

    def forget(self, versions: Iterable[Assistant]) -> None:
        for version in versions:
            if _TICKET in version.context:
                self._memory.release(_key(version.assistant_id, version.context))


def stored_context(assistant: Assistant) -> Json:
    return {} if _TICKET in assistant.context else assistant.context


def _key(assistant_id: str, ticket: Json) -> str:
    """A stored context may imitate a ticket, and must then name nothing of another assistant's."""
    return uuid.uuid5(uuid.UUID(assistant_id), str(ticket[_TICKET])).hex
