"""An object of a user's class, as LangGraph stored it: `[IMPORTED, label, data]`.

The data is an enum's value or an object's fields, in which nested models are plain dicts. So,
unlike the other forms, it takes the class's own validation to rebuild. Only an import writes it.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec.forms import records
from stepgraph.checkpoint.codec.tree import DATACLASS, IMPORTED, NAMED_TUPLE, Tree

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.forms import Thaw
    from stepgraph.checkpoint.codec.walkers import Thawer


def rebuild_model(cls: type[Any], data: Any) -> Any:
    """A model that no longer passes its validators is kept as it was stored."""
    try:
        return cls.model_validate(data, by_name=True)
    except Exception:  # Validators are the user's code, and may raise anything.
        return (
            cls.model_construct(data)
            if cls.__pydantic_root_model__
            else cls.model_construct(**data)
        )


def _members(cls: type[Enum], value: Any) -> list[Enum]:
    """LangGraph stores a tuple as a list."""
    for candidate in (value, tuple(value)) if type(value) is list else (value,):
        with suppress(ValueError):
            return [cls(candidate)]
    return []


def _thaw_imported(tree: list[Tree], walk: Thawer) -> Any:
    data = walk.one(tree[2])

    def fits(cls: type[Any]) -> bool:
        if issubclass(cls, Enum):
            return bool(_members(cls, data))
        is_record = is_dataclass(cls) or classes.is_named_tuple(cls)
        return classes.is_model(cls) or (is_record and type(data) is dict)

    label = classes.qualified(tree[1])
    cls = walk.find(label, fits)
    if cls is None:
        return records.describe(label, data if type(data) is dict else {"value": data})
    if issubclass(cls, Enum):
        return _members(cls, data)[0]
    if classes.is_model(cls):
        return rebuild_model(cls, data)
    with suppress(Exception):  # Not every field need be an argument of the constructor.
        return cls(**data)
    return walk.one([DATACLASS if is_dataclass(cls) else NAMED_TUPLE, label, *tree[2][1:]])


THAWERS: dict[int, Thaw] = {IMPORTED: _thaw_imported}
