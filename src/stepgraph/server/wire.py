"""Values as JSON, and times as text."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePath
from typing import Any

import msgspec
from pydantic import AnyUrl, BaseModel, SecretBytes, SecretStr

from stepgraph.server.refusals import Refusal

MAX_DEPTH = 64


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, deque | range):
        return list(value)
    if isinstance(value, SecretStr | SecretBytes | PurePath | AnyUrl | IPv4Address | IPv6Address):
        return str(value)
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    if type(value).__module__ == "numpy":
        return value.tolist()
    # An object's repr, or an exception's text, can hold anything.
    return f"<{type(value).__name__}>"


_encoder = msgspec.json.Encoder(enc_hook=_plain)


def encode(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except (TypeError, UnicodeEncodeError):
        return _encoder.encode(_expressible(value))


def _expressible(value: Any) -> Any:
    """`value` without the two things that JSON has no room for: odd keys and lone surrogates."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, BaseModel | Mapping):
        return {_expressible(str(key)): _expressible(item) for key, item in _plain(value).items()}
    if isinstance(value, list | tuple):
        return [_expressible(item) for item in value]
    return value


def decode(body: bytes) -> Any:
    """A request's JSON, if it is well formed and not nested too deep."""
    too_deep = Refusal(422, f"The body is nested more than {MAX_DEPTH} levels deep.")
    try:
        value = msgspec.json.decode(body)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Refusal(422, f"The body is not valid JSON: {error}.") from None
    if body.count(b"[") + body.count(b"{") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            inside = (each.values() if type(each) is dict else each for each in level)
            level = [item for items in inside for item in items if type(item) in (dict, list)]
            if not level or type(value) is str:
                return value
        raise too_deep
    return value


def timestamp(moment: datetime) -> str:
    """In UTC and of one width, so that times sort as text."""
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return aware.astimezone(UTC).isoformat(timespec="microseconds")


def now(plus_seconds: float = 0) -> str:
    return timestamp(datetime.now(UTC) + timedelta(seconds=plus_seconds))


def seconds_until(time: str) -> float:
    return (datetime.fromisoformat(time) - datetime.now(UTC)).total_seconds()
