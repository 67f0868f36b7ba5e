"""Components for a front end to draw, kept in state beside the conversation."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from typing_extensions import TypedDict

from stepgraph._current import current_task
from stepgraph.engine.pushes import push

if TYPE_CHECKING:
    from langchain_core.messages import AnyMessage

__all__ = [
    "AnyUIMessage", "RemoveUIMessage", "UIMessage", "delete_ui_message", "push_ui_message",
    "ui_message_reducer",
]  # fmt: skip

_USUAL_KEY = "ui"


class UIMessage(TypedDict):
    """Asks for the component `name` to be drawn with `props`."""

    type: Literal["ui"]
    id: str
    name: str
    props: dict[str, Any]
    metadata: dict[str, Any]


class RemoveUIMessage(TypedDict):
    type: Literal["remove-ui"]
    id: str


AnyUIMessage: TypeAlias = UIMessage | RemoveUIMessage


def push_ui_message(
    name: str,
    props: dict[str, Any],
    *,
    id: str | None = None,
    metadata: dict[str, Any] | None = None,
    message: AnyMessage | None = None,
    state_key: str | None = _USUAL_KEY,
    merge: bool = False,
) -> UIMessage:
    """Inside a node, send a component to the `custom` stream, and write it to `state_key`.

    One with a known `id` replaces that component, or with `merge` adds to its props. `message`
    is the chat message that it belongs with.
    """
    config = current_task("push_ui_message").innermost_config()
    labels = {
        "merge": merge,
        "run_id": config.get("run_id"),
        "tags": config.get("tags") or None,
        "name": config.get("run_name"),
        **(metadata or {}),
        **({"message_id": message.id} if message else {}),
    }
    event = UIMessage(
        type="ui", id=id or str(uuid.uuid4()), name=name, props=props, metadata=labels
    )
    _send("push_ui_message", event, state_key)
    return event


def delete_ui_message(id: str, *, state_key: str = _USUAL_KEY) -> RemoveUIMessage:
    """Inside a node, remove a component from the stream's reader and from `state_key`."""
    event = RemoveUIMessage(type="remove-ui", id=id)
    _send("delete_ui_message", event, state_key)
    return event


def ui_message_reducer(
    left: list[AnyUIMessage] | AnyUIMessage, right: list[AnyUIMessage] | AnyUIMessage
) -> list[AnyUIMessage]:
    """Merge components by id, as a new list."""
    merged: dict[str, Any] = {event["id"]: event for event in _listed(left)}
    for event in _listed(right):
        held = merged.get(event["id"])
        if event.get("type") == "remove-ui" and held is None:
            raise ValueError(
                f"Attempting to delete an UI message with an ID that doesn't exist "
                f"('{event['id']}')"
            )
        if held and event.get("metadata", {}).get("merge"):
            event = {**event, "props": {**held.get("props", {}), **event["props"]}}
        merged[event["id"]] = event
    return [event for event in merged.values() if event.get("type") != "remove-ui"]


def _send(caller: str, event: AnyUIMessage, state_key: str | None) -> None:
    task = current_task(caller)
    task.write(event)
    # A graph with no such key only streams its components. A key that was named must exist.
    if state_key and (state_key != _USUAL_KEY or state_key in task.run.state.keys):
        push(task, [(state_key, event)])


def _listed(events: Any) -> list[Any]:
    return events if isinstance(events, list) else [events]
