"""Showing state: whole as JSON, or in brief on one line."""

import json
import shutil
from collections.abc import Mapping
from typing import Any

from stepgraph._text import printable

_MOST_ITEMS = 8


def as_json(value: Any, indent: int | None = 2) -> str:
    """Any value as JSON. A secret is masked, and what JSON cannot hold is given as its repr."""
    from pydantic_core import to_jsonable_python

    try:
        plain = to_jsonable_python(value, fallback=repr, bytes_mode="base64")
    except ValueError:  # it contains itself, or has a lone surrogate in a key
        plain = repr(value)
    text = json.dumps(plain, indent=indent, ensure_ascii=False)
    # JSON leaves some control characters bare, and a terminal would act on them.
    return text if text.replace("\n", "").isprintable() else json.dumps(plain, indent=indent)


def brief(value: Any, used: int = 0) -> str:
    """`value` on what is left of a line, once `used` columns are taken."""
    room = max(shutil.get_terminal_size((120, 0)).columns - used, 24)
    text = printable(_described(value, room)[: room + 1])
    return text if len(text) <= room else text[: room - 1] + "…"


def _described(value: Any, room: int, depth: int = 0) -> str:
    if hasattr(value, "content") and isinstance(kind := getattr(value, "type", None), str):
        calls = [f"{call['name']}({call['args']})" for call in getattr(value, "tool_calls", ())]
        return f"{kind}: {' '.join(filter(None, [str(value.content)[:room], *calls]))}"
    if depth < 3 and type(value) is list:
        items = [_described(item, room, depth + 1) for item in value[:_MOST_ITEMS]]
        more = [f"… {len(value) - _MOST_ITEMS} more"] if len(value) > _MOST_ITEMS else []
        return f"[{', '.join(items + more)}]"
    return repr(value[:room] if isinstance(value, str) else value)


def fields(values: Any) -> list[tuple[str, Any]]:
    """The keys of a state or an update. A keyless one has a single, unnamed key."""
    if isinstance(values, Mapping):
        return [(printable(str(key)), value) for key, value in values.items()]
    return [] if values is None else [("value", values)]
