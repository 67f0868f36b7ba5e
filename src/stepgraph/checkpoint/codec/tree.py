"""The tree that every stored value becomes, and its bytes.

A tree is a scalar (None, bool, 64-bit int, float, str, bytes) or a list `[tag, *parts]`.
Trees share parts with one another, so nothing may change one once it is made.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from msgspec import DecodeError, Raw, msgpack

from stepgraph.errors import CorruptDataError

Tree: TypeAlias = Any

MAX_DEPTH = 100
SCALARS = frozenset({type(None), bool, int, float, str, bytes})

# These numbers are on disk. Add to them; never change one.
LIST, DICT, TUPLE, SET, FROZENSET, DEQUE, ORDERED_DICT, DEFAULT_DICT, COUNTER = range(9)
BIG_INT, BYTEARRAY, COMPLEX, FRACTION, RANGE, UUID, TEXT, PATTERN = range(9, 17)
DATE, TIME, DATETIME, TIMEDELTA, TIMEZONE, ZONE = range(17, 23)
CLASS, ENUM, NAMED_TUPLE, DATACLASS = range(23, 27)
MODEL, MESSAGE, SECRET, URL, PYDANTIC_ZONE = range(27, 32)
ARRAY, ARRAY_SCALAR, IMPORTED = range(32, 35)

_SURROGATE_TEXT = 0  # The MessagePack extension for a str that is not valid UTF-8.


def _unescape(code: int, data: memoryview) -> str:
    if code != _SURROGATE_TEXT:
        raise ValueError("unknown extension")
    return str(data, "utf-8", "surrogatepass")


def _escape(tree: Tree) -> Any:
    if type(tree) in (list, tuple):
        return list(map(_escape, tree))
    if type(tree) is dict:  # the log's records hold trees by key
        return {name: _escape(part) for name, part in tree.items()}
    if type(tree) is str:
        try:
            tree.encode()
        except UnicodeEncodeError:
            return msgpack.Ext(_SURROGATE_TEXT, tree.encode("utf-8", "surrogatepass"))
    return tree


_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(ext_hook=_unescape).decode
_scan = msgpack.Decoder(Raw).decode


def dumps(tree: Tree) -> bytes:
    """The bytes of a tree. Two trees are exactly alike if and only if their bytes are."""
    try:
        return _encode(tree)
    except UnicodeEncodeError:
        return _encode(_escape(tree))


def loads(data: bytes) -> Tree:
    """The tree that `dumps` made these bytes from."""
    try:
        _scan(data)  # Decoding allocates what a length claims; scanning first proves the claim.
        return _decode(data)
    except (DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise CorruptDataError("A stored record is damaged: it is not a valid tree.") from error
