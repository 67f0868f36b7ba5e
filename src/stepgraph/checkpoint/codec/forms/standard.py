"""The standard library's numbers, times, addresses and other small values."""

from __future__ import annotations

import ipaddress
import pathlib
import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from operator import attrgetter, index
from typing import TYPE_CHECKING, Any
from uuid import UUID
from zoneinfo import ZoneInfo

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec import tree as tags
from stepgraph.checkpoint.codec.refusals import Refusal
from stepgraph.checkpoint.codec.tree import Tree

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.forms import Freeze, Thaw
    from stepgraph.checkpoint.codec.walkers import Freezer

_TEXTUAL = (
    Decimal,
    *(pathlib.PosixPath, pathlib.PurePosixPath, pathlib.PureWindowsPath, pathlib.WindowsPath),
    *(ipaddress.IPv4Address, ipaddress.IPv4Interface, ipaddress.IPv4Network),
    *(ipaddress.IPv6Address, ipaddress.IPv6Interface, ipaddress.IPv6Network),
)


def _attributes(tag: int, names: str) -> Freeze:
    read = attrgetter(*names.split())
    return lambda value, walk, depth: walk.many([tag], read(value), depth)


def _arguments(cls: type) -> Thaw:
    return lambda tree, walk: cls(*walk.many(tree, 1))


def _clock(cls: type) -> Thaw:
    return lambda tree, walk: cls(*walk.many(tree, 1)[:-1], fold=tree[-1])


def _is_textual(cls: type) -> bool:
    return cls in _TEXTUAL or is_message_text(cls)


def is_message_text(cls: type) -> bool:
    """Whether it is the class of `message.text`, which nodes often write to state."""
    return cls.__name__ == "TextAccessor" and classes.is_built_in(cls)


def freeze_text(value: Any, walk: Freezer, depth: int) -> Tree:
    return [tags.TEXT, type(value).__name__, str(value)]


def _freeze_zone(value: ZoneInfo, walk: Freezer, depth: int) -> Tree:
    if value.key is None:
        raise Refusal("it was read from a file and has no key. Use ZoneInfo(key).")
    return [tags.ZONE, value.key]


FREEZERS: dict[type, Freeze] = {
    bytearray: lambda value, walk, depth: [tags.BYTEARRAY, bytes(value)],
    complex: _attributes(tags.COMPLEX, "real imag"),
    Fraction: _attributes(tags.FRACTION, "numerator denominator"),
    range: _attributes(tags.RANGE, "start stop step"),
    UUID: lambda value, walk, depth: [tags.UUID, value.bytes],
    re.Pattern: _attributes(tags.PATTERN, "pattern flags"),
    date: _attributes(tags.DATE, "year month day"),
    time: _attributes(tags.TIME, "hour minute second microsecond tzinfo fold"),
    datetime: _attributes(
        tags.DATETIME, "year month day hour minute second microsecond tzinfo fold"
    ),
    timedelta: _attributes(tags.TIMEDELTA, "days seconds microseconds"),
    timezone: lambda value, walk, depth: walk.many([tags.TIMEZONE], value.__getinitargs__(), depth),
    ZoneInfo: _freeze_zone,
    **dict.fromkeys(_TEXTUAL, freeze_text),
}
THAWERS: dict[int, Thaw] = {
    tags.BIG_INT: lambda tree, walk: int.from_bytes(tree[1], "big", signed=True),
    # Through a memoryview, because bytearray(n) would allocate n bytes.
    tags.BYTEARRAY: lambda tree, walk: bytearray(memoryview(tree[1])),
    tags.COMPLEX: _arguments(complex),
    # Always two arguments, because Fraction("1e999999999") would compute that power.
    tags.FRACTION: lambda tree, walk: Fraction(walk.one(tree[1]), index(walk.one(tree[2]))),
    tags.RANGE: _arguments(range),
    tags.UUID: lambda tree, walk: UUID(int=int.from_bytes(tree[1], "big")),
    tags.TEXT: lambda tree, walk: classes.find(tree[1], _is_textual)(str.__str__(tree[2])),
    tags.PATTERN: lambda tree, walk: re.compile(tree[1], tree[2] & ~re.DEBUG.value),
    tags.DATE: _arguments(date),
    tags.TIME: _clock(time),
    tags.DATETIME: _clock(datetime),
    tags.TIMEDELTA: _arguments(timedelta),
    tags.TIMEZONE: _arguments(timezone),
    tags.ZONE: _arguments(ZoneInfo),
}
