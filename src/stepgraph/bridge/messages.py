"""The `messages` stream: each token of a chat model, and each new message that a node returns."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from stepgraph.bridge.watching import Span, Watcher
from stepgraph.constants import START, TAG_HIDDEN
from stepgraph.engine import configs
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.streams import Listener
    from stepgraph.engine.task import Task

_SEEN: WeakKeyDictionary[Listener, set[str | None]] = WeakKeyDictionary()
"""The ids of the messages that each reader has been sent, or that nodes were given."""


class MessageStream(Watcher):
    sees_routers = False

    def __init__(self, run: Run) -> None:
        assert run.events
        self.ns = run.ns
        self.readers = [
            (listener, _SEEN.setdefault(listener, set()))
            for listener in run.events.listeners
            if "messages" in listener.modes
        ]
        self.hidden = TAG_HIDDEN in run.config.get("tags", ())
        self._noted: dict[Any, list[Any]] = {}

    def handlers(self, task: Task) -> Sequence[Any]:
        from stepgraph.bridge.taps import Tokens

        return [Tokens(self)]

    async def start_task(self, task: Task, input: Any) -> Span | None:
        if self.hidden or task.node.name == START:
            return None
        if kind := _message_class():
            given = [message.id for message in self._given(input) if _is(message, kind)]
            for _, seen in self.readers:
                seen.update(given)
        return _Returning(self, task)

    def _given(self, input: Any) -> Iterator[Any]:
        """The items of an input, less those of a list that an earlier node had too."""
        for name, value in _fields(input).items():
            if type(value) is list:
                known, self._noted[name] = self._noted.get(name, []), value.copy()
                yield from value[len(known) :] if _starts_with(value, known) else value
            else:
                yield from _items(value)

    def send(self, message: Any, metadata: dict[str, Any]) -> None:
        for listener, seen in self.readers:
            seen.add(message.id)
            listener.put(self.ns, "messages", (message, metadata))

    def send_once(self, message: Any, metadata: dict[str, Any]) -> None:
        if message.id is None:
            from uuid import uuid4

            message.id = str(uuid4())
        for listener, seen in self.readers:
            if message.id not in seen:
                seen.add(message.id)
                listener.put(self.ns, "messages", (message, metadata))

    def is_new(self, message: Any) -> bool:
        return message.id is None or any(message.id not in seen for _, seen in self.readers)


class _Returning(Span):
    def __init__(self, stream: MessageStream, task: Task) -> None:
        self.stream, self.task = stream, task

    async def end(self, output: Any, error: BaseException | None) -> None:
        if error or output is None or not (kind := _message_class()):
            return
        if new := [m for m in _returned(output) if _is(m, kind) and self.stream.is_new(m)]:
            metadata = _labels(self.task)
            for message in new:
                self.stream.send_once(message, metadata)


def push(task: Task, message: Any) -> None:
    """Send a message now, if the task's run is being streamed."""
    for watcher in getattr(task.run.tracer, "watchers", ()):
        if isinstance(watcher, MessageStream):
            watcher.send(message, _labels(task))


def _labels(task: Task) -> dict[str, Any]:
    ns = task.run.ns
    around = {"checkpoint_ns": ns[0]} if ns else {}
    return {"ls_integration": "langgraph", **around, **configs.metadata_of(task)}


def _returned(output: Any) -> Iterator[Any]:
    """The values in a node's result that may be messages."""
    for result in _items(output):
        update = result.update if isinstance(result, Command) else result
        for value in _fields(update).values():
            yield from _items(value)


def _items(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else (value,)


def _fields(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    names = getattr(type(value), "model_fields", None) or getattr(value, "__dataclass_fields__", ())
    if names and not _is(value, _message_class()):
        return {name: getattr(value, name, None) for name in names}
    return {None: value}


def _starts_with(items: list[Any], known: list[Any]) -> bool:
    try:
        return items[: len(known)] == known
    except Exception:  # an array has no truth value
        return False


def _is(value: Any, kind: type) -> bool:
    return kind in type(value).__mro__  # `isinstance` asks Pydantic's metaclass, which is slow


def _message_class() -> Any:
    """There are no messages until it has been imported."""
    return getattr(sys.modules.get("langchain_core.messages.base"), "BaseMessage", None)
