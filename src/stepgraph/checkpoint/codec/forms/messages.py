"""langchain-core's messages, which are most of what a thread holds, in a compact form.

`[MESSAGE, kind, given, id, content, field, value, ...]` leaves out each field that is blank.
A message that this cannot describe, such as a subclass, is stored like any other model.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec.forms.models import freeze_model
from stepgraph.checkpoint.codec.forms.records import describe
from stepgraph.checkpoint.codec.tree import MESSAGE, Tree
from stepgraph.errors import UnknownClassError

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.forms import Freeze, Thaw
    from stepgraph.checkpoint.codec.walkers import Freezer, Thawer

# Positions in these two tables are on disk. Add to their ends; never reorder them.
_KINDS = {
    "HumanMessage": "human",
    "AIMessage": "ai",
    "ToolMessage": "tool",
    "SystemMessage": "system",
    "RemoveMessage": "remove",
    "AIMessageChunk": "AIMessageChunk",
}
_BLANKS: dict[str, Any] = {
    "content": ...,
    "id": ...,
    "additional_kwargs": {},
    "response_metadata": {},
    "name": None,
    "tool_calls": [],
    "tool_call_id": ...,
    "type": ...,
    "invalid_tool_calls": [],
    "usage_metadata": None,
    "artifact": None,
    "status": "success",
    "tool_call_chunks": [],
    "chunk_position": None,
}
_KIND_NAMES = dict(enumerate(_KINDS))
_FIELD_NAMES = dict(enumerate(_BLANKS))

_set_state, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in (
        "__dict__",
        "__pydantic_fields_set__",
        "__pydantic_extra__",
        "__pydantic_private__",
    )
)


@cache
def _mask(given: frozenset[str]) -> int:
    return sum(1 << number for number, name in _FIELD_NAMES.items() if name in given)


@cache
def _names(mask: int) -> frozenset[str]:
    if mask >> len(_FIELD_NAMES):
        raise ValueError("unknown field")
    return frozenset(name for number, name in _FIELD_NAMES.items() if mask >> number & 1)


class _Kind:
    """The compact form of one class of message."""

    def __init__(self, number: int) -> None:
        name = _KIND_NAMES[number]
        self.number = number
        self.cls = classes.find(name, classes.is_model)
        blanks = {**_BLANKS, "type": _KINDS[name]}
        fields = self.cls.__pydantic_fields__
        self.blank = {name: blanks.get(name) for name in fields}
        self.names = frozenset(fields)
        self.optional = [
            (number, name, blanks[name], type(blanks[name]))
            for number, name in _FIELD_NAMES.items()
            if name in fields and name not in ("content", "id")
        ]
        self.containers = [(name, cls) for _, name, _, cls in self.optional if cls in (list, dict)]
        self.unlisted = [(name, info) for name, info in fields.items() if name not in blanks]

    def freeze(self, message: Any, walk: Freezer, depth: int) -> Tree:
        state, given = message.__dict__, frozenset(message.__pydantic_fields_set__)
        unusual = message.__pydantic_extra__ != {} or len(state) != len(self.blank)
        if unusual or self.unlisted or walk.canonical or not given <= self.names:
            return _freeze_in_full(message, walk, depth)
        identity, content = state["id"], state["content"]
        if type(identity) is not str or type(content) is not str:
            identity, content = walk.one(identity, depth), walk.one(content, depth)
        tree = [MESSAGE, self.number, _mask(given), identity, content]
        for number, name, blank, cls in self.optional:
            value = state[name]
            if value is not blank and (type(value) is not cls or value != blank):
                tree += number, walk.one(value, depth)
        return tree


_kind = cache(_Kind)


def freezer_for(cls: type) -> Freeze:
    if cls.__name__ in _KINDS and classes.is_built_in(cls):
        return _kind(list(_KINDS).index(cls.__name__)).freeze
    return _freeze_in_full


def _freeze_in_full(message: Any, walk: Freezer, depth: int) -> Tree:
    # The id of a removal is all that it says, so a fingerprint keeps that one.
    anonymous = walk.canonical and getattr(message, "type", None) != "remove"
    return freeze_model(message, walk, depth, omit="id" if anonymous else None)


def _stored_fields(tree: list[Tree], walk: Thawer, state: dict[str, Any]) -> dict[str, Any]:
    identity, content = tree[3], tree[4]
    state["id"] = identity if type(identity) is str else walk.one(identity)
    state["content"] = content if type(content) is str else walk.one(content)
    if len(tree) > 5:
        for at in range(5, len(tree), 2):
            state[_FIELD_NAMES[tree[at]]] = walk.one(tree[at + 1])
    return state


def _thaw_message(tree: list[Tree], walk: Thawer) -> Any:
    try:
        kind = _kind(tree[1])
    except UnknownClassError:
        if walk.lenient:
            return describe(_KIND_NAMES[tree[1]], _stored_fields(tree, walk, {}))
        raise
    state = kind.blank.copy()
    for name, container in kind.containers:
        state[name] = container()
    for name, info in kind.unlisted:
        state[name] = info.get_default(call_default_factory=True, validated_data=state)
    message = object.__new__(kind.cls)
    _set_state(message, _stored_fields(tree, walk, state))
    _set_given(message, set(_names(tree[2])))
    _set_extra(message, {})
    _set_private(message, None)
    return message


THAWERS: dict[int, Thaw] = {MESSAGE: _thaw_message}
