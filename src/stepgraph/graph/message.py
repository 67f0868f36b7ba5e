"""A conversation as state: `MessagesState`, and the reducer that merges messages by id."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, count, repeat
from operator import attrgetter, is_
from typing import Annotated, Any, Literal, TypeAlias, overload

from typing_extensions import TypedDict

from stepgraph._current import current_task
from stepgraph.bridge.messages import push
from stepgraph.engine import pushes

try:
    from langchain_core.messages import (
        AnyMessage,
        BaseMessage,
        BaseMessageChunk,
        MessageLikeRepresentation,
        RemoveMessage,
        convert_to_messages,
        convert_to_openai_messages,
        message_chunk_to_message,
    )
except ImportError as error:
    raise ImportError("Messages need langchain-core: pip install 'stepgraph[agents]'") from error

__all__ = [
    "REMOVE_ALL_MESSAGES", "Messages", "MessagesState", "add_messages", "input_message_id",
    "push_message",
]  # fmt: skip

Messages: TypeAlias = Sequence[MessageLikeRepresentation] | MessageLikeRepresentation
_Format: TypeAlias = Literal["langchain-openai"] | None

REMOVE_ALL_MESSAGES = "__remove_all__"

# Within one write, a message that follows its own removal keeps its place; in a later write it
# goes to the end. So that prepared writes can be joined, a removal that outlived its write says
# so. The mark is kept among the names of its set fields, which storage keeps and `==` ignores.
_FINAL = "final"

_id_of = attrgetter("id")


@overload
def add_messages(left: Messages, right: Messages, *, format: _Format = None) -> list[Any]: ...
@overload
def add_messages(*, format: _Format = None) -> Callable[[Messages, Messages], list[Any]]: ...
def add_messages(
    left: Messages | None = None, right: Messages | None = None, *, format: _Format = None
) -> Any:
    """Merge `right` into `left`, as a new list.

    A message with a known id replaces that message, any other is appended, and a `RemoveMessage`
    deletes one, or all with the id `REMOVE_ALL_MESSAGES`. Dicts, (role, text) tuples, strings and
    chunks become messages. `format="langchain-openai"` rewrites content as OpenAI's blocks.

    Called with no messages, it returns a reducer that uses `format`.
    """
    if left is None and right is None:
        return _describe(partial(add_messages, format=format), format)
    if left is None or right is None:
        raise ValueError(
            "Must specify non-null arguments for both 'left' and 'right'. "
            f"Only received: '{'right' if left is None else 'left'}'."
        )
    write = _prepare(right, format)
    for position in reversed(range(len(write))):
        if write[position].id == REMOVE_ALL_MESSAGES and _removes(write[position]):
            return _merge([], set(), write[position + 1 :], strict=False)
    messages, ids = _history(left)
    if format and (rewritten := _history_as_openai(messages)):
        messages, ids = _history(rewritten)
    return _merge(messages, ids, write, strict=True)


def push_message(message: Any, *, state_key: str | None = "messages") -> BaseMessage:
    """Inside a node, stream a message at once, and write it to `state_key` if that is given."""
    task = current_task("push_message")
    [message] = convert_to_messages([message])
    if message.id is None:
        raise ValueError("Message ID is required: give the message an `id`.")
    push(task, message)
    task.progress()
    if state_key:
        pushes.push(task, [(state_key, [message])])
    return message  # type: ignore[no-any-return]


def input_message_id(run_id: str | uuid.UUID, key: str, index: int) -> str:
    """The id of an input message that has none, when `configurable["run_id"]` is a UUID.

    `key` is the state key that it goes to, and `index` is its place in that input.
    """
    return str(uuid.uuid5(uuid.UUID(str(run_id)), f"input:{key}:{index}"))


def _name_input(write: Any, key: str, run_id: uuid.UUID, held: Sequence[BaseMessage]) -> Any:
    """An input with ids that its caller can foresee. A reused run id must not replace a message."""
    messages = convert_to_messages(write if isinstance(write, list) else [write])
    taken = {getattr(message, "id", None) for message in held}
    for index, message in enumerate(messages):
        if not message.id and (name := input_message_id(run_id, key, index)) not in taken:
            message.id = name
    return messages


def _removes(message: BaseMessage) -> bool:
    # isinstance is slow on Pydantic's classes, which are abstract.
    return RemoveMessage in type(message).__mro__


def _is_whole(cls: type) -> bool:
    return BaseMessage in cls.__mro__ and BaseMessageChunk not in cls.__mro__


def _convert(messages: Any) -> list[BaseMessage]:
    """A new list of whole messages, each with an id."""
    converted = []
    for message in messages if isinstance(messages, list) else [messages]:
        if not _is_whole(type(message)):
            message = message_chunk_to_message(convert_to_messages([message])[0])
        if message.id is None:
            message.id = str(uuid.uuid4())
        converted.append(message)
    return converted


def _history(left: Any) -> tuple[list[BaseMessage], set[str | None]]:
    """A copy of `left`, and its ids. Nothing is remembered, so no edit can make it stale."""
    left = left if isinstance(left, list) else [left]
    if all(map(_is_whole, set(map(type, left)))):
        ids = set(map(_id_of, left))
        if None not in ids:
            return list(left), ids
    # One that gains an id is copied, so that an item which is still there is also unchanged.
    unnamed = [getattr(message, "id", "") is None for message in left]
    messages = [
        m.model_copy() if new else m for m, new in zip(_convert(left), unnamed, strict=True)
    ]
    return messages, set(map(_id_of, messages))


def _prepare(write: Any, format: _Format = None) -> list[BaseMessage]:
    """Convert a write once, so that reducing it, alone or joined to others, is deterministic."""
    messages = _convert(write)
    if format == "langchain-openai":
        messages = [part for message in messages for part in _as_openai(message)]
    elif format:
        raise ValueError(f"Unrecognized format={format!r}. Expected 'langchain-openai' or None.")
    return _settle_removals(messages) if any(map(_removes, messages)) else messages


def _settle_removals(write: list[BaseMessage]) -> list[BaseMessage]:
    """Drop each removal that the same write takes back, and mark the rest as final."""
    settled = []
    restored = set()
    for message in reversed(write):
        if not _removes(message):
            restored.add(message.id)
        elif _FINAL not in message.model_fields_set:
            if message.id in restored:
                continue
            message = message.model_copy()
            message.model_fields_set.add(_FINAL)
        settled.append(message)
    return settled[::-1]


def _merge(
    messages: list[BaseMessage], ids: set[str | None], write: list[BaseMessage], *, strict: bool
) -> list[BaseMessage]:
    """Apply a prepared write to `messages`, which is ours to change."""
    positions: dict[str | None, int] = {}  # Made when first needed, which an append never is.
    removed_below: dict[str | None, int] = {}
    for message in write:
        key = message.id
        if _removes(message):
            if strict and key not in ids and key not in removed_below:
                raise ValueError(
                    f"Attempting to delete a message with an ID that doesn't exist ('{key}')"
                )
            ids.discard(key)
            removed_below[key] = len(messages)
        elif key in ids:
            positions = positions or dict(zip(map(_id_of, messages), count()))
            messages[positions[key]] = message
        else:
            ids.add(key)
            if positions:
                positions[key] = len(messages)
            messages.append(message)
    if not removed_below:
        return messages
    limits = map(removed_below.get, map(_id_of, messages), repeat(0))
    return list(compress(messages, map(int.__le__, limits, count())))


def _as_openai(message: BaseMessage) -> list[BaseMessage]:
    """One message in OpenAI's format. Tool results inside it become messages of their own."""
    if _removes(message):
        return [message]
    parts = convert_to_messages(convert_to_openai_messages([message]))
    for number, part in enumerate(parts):
        part.id = f"{message.id}-{number}" if number else message.id
    return parts


def _history_as_openai(messages: list[BaseMessage]) -> list[BaseMessage] | None:
    """The history with other providers' blocks rewritten, or None if it has none."""
    content_types = map(type, map(attrgetter("content"), messages))
    with_blocks = compress(messages, map(is_, content_types, repeat(list)))
    foreign = {id(message) for message in with_blocks if not _has_openai_blocks(message)}
    if not foreign:
        return None
    return [part for m in messages for part in (_as_openai(m) if id(m) in foreign else [m])]


def _has_openai_blocks(message: BaseMessage) -> bool:
    # Each of OpenAI's blocks is {"type": kind, kind: ...}, and text alone is a plain string.
    kinds = {
        block.get("type")
        if isinstance(block, dict) and {*block} == {"type", block.get("type")}
        else None
        for block in message.content
    }
    return None not in kinds and kinds != {"text"}


def _describe(reducer: Any, format: _Format) -> Any:
    """Tell the engine how to convert a write ahead of time, and that old items do not change."""
    reducer.prepare = partial(_prepare, format=format)
    reducer.name_input = _name_input
    reducer.keeps_items = True
    return reducer


_describe(add_messages, None)


class MessagesState(TypedDict):
    """A state that holds one conversation. Subclass it to add keys."""

    messages: Annotated[list[AnyMessage], add_messages]
