"""From what the engine streams to the events that one audience is sent."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec import Raw

from stepgraph.constants import TAG_NOSTREAM
from stepgraph.server import wire
from stepgraph.server.boundary.reading import View
from stepgraph.server.boundary.voices import Voices, is_from_model
from stepgraph.types import Command

Shown = Iterator[tuple[str, Any]]

ENGINE_MODES = {
    "values": "values",
    "updates": "updates",
    "messages": "messages",
    "messages-tuple": "messages",
    "custom": "custom",
    "tools": "tools",
    "tasks": "tasks",
    "checkpoints": "checkpoints",
    "debug": "debug",
    "events": "events",
}
"""The engine's mode behind each that a client may ask for."""

_TOOL_FIELDS = ("event", "tool_call_id", "tool_name", "input", "delta")
_EVENT_FIELDS = ("event", "name", "run_id", "parent_ids", "tags")


class StreamFilter:
    """Serves one attempt of one run."""

    def __init__(
        self, view: View, voices: Voices, modes: Collection[str], *, subgraphs: bool
    ) -> None:
        self._view = view
        self._voices = voices
        self._modes = modes
        self._subgraphs = subgraphs
        self.engine_modes = {ENGINE_MODES[mode] for mode in modes}
        self._follows_calls = not self.engine_modes.isdisjoint(("tools", "events"))
        self._public_calls: set[str] = set()
        self._partial: dict[str, Any] = {}
        self._last_values: dict[tuple[str, ...], bytes] = {}
        self._withheld: dict[object, tuple[tuple[str, ...], Any, Any]] = {}

    def show(self, namespace: tuple[str, ...], mode: str, data: Any) -> Shown:
        """The (name, data) of each event that a part of the stream gives rise to."""
        if namespace and not self._subgraphs:
            return
        view = self._view.inside(namespace)
        if mode in ("values", "updates") and (self._withheld or self._follows_calls):
            yield from self._learn(view, mode, data)
        if mode not in self.engine_modes:
            return
        if mode == "messages":
            yield from self._message(view, namespace, *data)
        elif mode == "tools":
            if self._may_see_call(view, data["tool_call_id"]):
                yield _name(mode, namespace), self._tool(view, data)
        elif mode == "values":
            yield from self._values(view, namespace, data)
        else:
            yield _name(mode, namespace), self._part(view, mode, data)

    def _values(self, view: View, namespace: tuple[str, ...], data: Any) -> Shown:
        values, interrupts = without_interrupts(data)
        shown = view.output(values, interrupts)
        if view.closed:
            # A step that changed only private keys is no event.
            previous, shown = self._last_values.get(namespace, b"{}"), Raw(wire.encode(shown))
            self._last_values[namespace] = bytes(shown)
            if bytes(shown) in (previous, b"null"):
                return
        yield _name("values", namespace), shown

    def _part(self, view: View, mode: str, data: Any) -> Any:
        match mode:
            case "updates":
                return view.updates(data)
            case "tasks":
                return view.task_event(data)
            case "checkpoints":
                return view.checkpoint_event(data)
            case "debug":
                return view.debug_event(data)
            case "events":
                return self._event(data)
        return data  # "custom", which a node writes for the client and no one else

    def _message(
        self, view: View, namespace: tuple[str, ...], message: Any, metadata: Any
    ) -> Shown:
        from_model = is_from_model(metadata)
        if (from_model or not view.closed) and self._voices.include(metadata):
            yield from self._message_events(namespace, message, metadata)
        elif not (from_model and _is_chunk(message)):
            # A node returned it, and only its update will tell whether under a public key.
            self._withheld[message.id or id(message)] = namespace, message, metadata

    def _learn(self, view: View, mode: str, data: Any) -> Shown:
        """Note the tool calls of messages that have become readable, and send any withheld."""
        for message in _messages_in(view.updates(data) if mode == "updates" else view.values(data)):
            self._public_calls.update(call["id"] for call in getattr(message, "tool_calls", ()))
            if held := self._withheld.pop(message.id or id(message), None):
                # The readable message goes out: a private one may have had the same id.
                yield from self._message_events(held[0], message, held[2])

    def _message_events(self, namespace: tuple[str, ...], message: Any, metadata: Any) -> Shown:
        labels = self._view.labels(metadata)
        if "messages-tuple" in self._modes:
            yield _name("messages", namespace), [message, labels]
        if "messages" not in self._modes:
            return
        so_far = self._partial.get(message.id)
        if so_far is None:
            yield _name("messages/metadata", namespace), {message.id: {"metadata": labels}}
        if not _is_chunk(message):
            yield _name("messages/complete", namespace), [message]
            return
        from langchain_core.messages import message_chunk_to_message

        self._partial[message.id] = so_far = message if so_far is None else so_far + message
        yield _name("messages/partial", namespace), [message_chunk_to_message(so_far)]

    def _may_see_call(self, view: View, call_id: str | None) -> bool:
        return not view.closed or call_id in self._public_calls

    def _tool(self, view: View, event: Mapping[str, Any]) -> dict[str, Any]:
        shown = {name: event[name] for name in _TOOL_FIELDS if name in event}
        if "output" in event:
            shown["output"] = _tool_output(view, event["output"])
        if "message" in event:
            shown["message"] = view.error(event["message"])
        return shown

    def _event(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """An `astream_events` event. A prompt, or a chain's input, can quote state or context."""
        kind, metadata, data = event["event"], event.get("metadata") or {}, event["data"]
        if not self._view.operator and kind != "on_custom_event":
            readable: tuple[str, ...] = ()
            if kind == "on_tool_end":
                call_id = getattr(data.get("output"), "tool_call_id", None)
                readable = ("output",) if self._may_see_call(self._view, call_id) else ()
            elif kind.startswith(("on_chat_model", "on_llm")):
                heard = TAG_NOSTREAM not in event["tags"] and self._voices.include(metadata)
                readable = ("chunk", "output") if heard else ()
            elif not self._view.closed and event["name"] == metadata.get("langgraph_node"):
                nested = "|" in metadata.get("langgraph_checkpoint_ns", "")
                readable = () if nested else ("input", "chunk", "output")
            data = {name: data[name] for name in readable if name in data}
        shown = {name: event[name] for name in _EVENT_FIELDS if name in event}
        return shown | {"metadata": self._view.labels(metadata), "data": data}


def without_interrupts(values: Any) -> tuple[Any, Any]:
    """A `values` part, as the state and the interrupts that came with it."""
    if isinstance(values, dict) and "__interrupt__" in values:
        return {k: v for k, v in values.items() if k != "__interrupt__"}, values["__interrupt__"]
    return values, ()


def _messages_in(shown: Any, depth: int = 4) -> Iterator[Any]:
    if isinstance(shown, dict | list | tuple):
        for item in shown.values() if isinstance(shown, dict) else shown:
            yield from _messages_in(item, depth - 1) if depth else ()
    elif hasattr(shown, "content") and hasattr(shown, "id"):
        yield shown


def _tool_output(view: View, output: Any) -> Any:
    """A tool may return commands, which write to any key."""
    if isinstance(output, list):
        return [_tool_output(view, each) for each in output]
    if view.closed and isinstance(output, Command):
        return {"update": view.values(output.update)}
    return output


def _is_chunk(message: Any) -> bool:
    return type(message).__name__.endswith("Chunk")


def _name(mode: str, namespace: tuple[str, ...]) -> str:
    return "|".join((mode, *namespace))
