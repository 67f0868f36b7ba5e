"""Copies that keep a change in place from reaching whoever else holds a value."""

from __future__ import annotations

import copy
import dataclasses
import dis
from collections import deque
from types import FunctionType
from typing import Any

from stepgraph.schema.hints import is_model

_CONTAINERS = (list, dict, set, deque)
FROZEN_CONTAINERS = (tuple, frozenset)
_MAY_WRITE = {
    code for name, code in dis.opmap.items() if name.startswith(("CALL", "STORE_", "DELETE_"))
}


def only_reads(function: Any) -> bool:
    """Whether it neither assigns nor calls, and so needs no copy of what it is given."""
    return type(function) is FunctionType and _MAY_WRITE.isdisjoint(function.__code__.co_code[::2])


def is_container(value: Any) -> bool:
    """Whether its identity means something, as that of a number or a string does not."""
    return type(value).__hash__ is None or type(value) in FROZEN_CONTAINERS


def unshared(value: Any) -> Any:
    """A shallow copy of a container, so that changing it leaves the giver's one alone, and so
    that writing it again is not taken for handing the state back."""
    if type(value) in FROZEN_CONTAINERS:
        return type(value)(iter(value))
    return copy.copy(value) if isinstance(value, _CONTAINERS) else value


def detached(value: Any, *, records: bool = False) -> Any:
    """A copy of a value's containers at every depth, and of its dataclasses and models if
    `records`. Any other object, such as a client, stays itself."""
    copies: dict[int, Any] = {}

    def visit(item: Any) -> Any:
        if id(item) in copies:
            return copies[id(item)]
        if isinstance(item, _CONTAINERS):
            twin = copies[id(item)] = copy.copy(item)
            if isinstance(twin, dict):
                for key, inner in list(twin.items()):
                    twin[key] = visit(inner)
            elif not isinstance(twin, set):
                twin.clear()
                twin.extend(map(visit, item))
            return twin
        if records and (names := _field_names(item)):
            twin = copies[id(item)] = copy.copy(item)
            for name in names:
                object.__setattr__(twin, name, visit(getattr(item, name)))  # it may be frozen
            return twin
        return item

    return visit(value)


def _field_names(item: Any) -> list[str]:
    if dataclasses.is_dataclass(type(item)):
        return [field.name for field in dataclasses.fields(item) if hasattr(item, field.name)]
    return list(vars(item)) if is_model(type(item)) else []
