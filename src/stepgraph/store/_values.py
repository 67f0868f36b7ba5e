"""An item's value as bytes: a MessagePack map if that holds it exactly, and otherwise a tree.

Most values are plain JSON, and a map is decoded with no work in Python.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec import msgpack

from stepgraph.checkpoint.codec import MAX_DEPTH, dumps, freeze, loads, thaw
from stepgraph.checkpoint.codec.tree import SCALARS
from stepgraph.errors import CorruptDataError

_encode = msgpack.Encoder().encode


def pack(value: dict[str, Any]) -> bytes:
    if _are_plain((value,), MAX_DEPTH):
        try:
            return _encode(value)
        except (OverflowError, UnicodeEncodeError):
            pass
    return dumps(freeze(value))


def unpack(data: bytes) -> dict[str, Any]:
    value = loads(data)
    if type(value) is not dict and type(value := thaw(value)) is not dict:
        raise CorruptDataError("A stored item is damaged: its value is not a dict.")
    return value


def _are_plain(values: Iterable[Any], room: int) -> bool:
    for value in values:
        cls = type(value)
        if cls is dict:
            for key in value:
                if type(key) is not str:
                    return False
            if not (room and _are_plain(value.values(), room - 1)):
                return False
        elif cls not in SCALARS and not (cls is list and room and _are_plain(value, room - 1)):
            return False
    return True
