"""Enums, named tuples, dataclasses, and classes themselves. None is rebuilt by its constructor."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum, Flag
from functools import cache, cached_property
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec.refusals import Refusal
from stepgraph.checkpoint.codec.tree import CLASS, DATACLASS, ENUM, NAMED_TUPLE, Tree

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.forms import Freeze, Thaw
    from stepgraph.checkpoint.codec.walkers import Freezer, Thawer

_HEAP_TYPE = 1 << 9  # In `type.__flags__`: the class was made by a class statement.


def freezer_for(cls: type) -> Freeze | None:
    if issubclass(cls, type):
        return _freeze_class
    if issubclass(cls, Enum):
        return _freeze_enum
    if classes.is_named_tuple(cls):
        return _freeze_named_tuple
    # A built-in base, such as dict or Exception, holds state that attributes do not show.
    plain = all(base.__flags__ & _HEAP_TYPE for base in cls.__mro__[:-1])
    if is_dataclass(cls) and plain and not classes.is_model(cls):
        return _freeze_dataclass
    return None


def describe(label: str, state: dict[str, Any]) -> dict[str, Any]:
    """What stands in for an object whose class is unknown."""
    return {"__class__": label.partition("#")[0].replace(":", "."), **state}


@cache
def derived_names(cls: type) -> frozenset[str]:
    """Entries of an instance's `__dict__` that are no part of its value."""
    attributes = (item for base in cls.__mro__ for item in vars(base).items())
    cached = {name for name, found in attributes if isinstance(found, cached_property)}
    cached -= {*getattr(cls, "__dataclass_fields__", ()), *getattr(cls, "__pydantic_fields__", ())}
    return frozenset({"__orig_class__", "__pydantic_private__", "__pydantic_extra__", *cached})


def unset_field(names: frozenset[str]) -> Refusal:
    return Refusal(f"its field {min(names)!r} has no value. Give it one.")


def _freeze_class(value: type, walk: Freezer, depth: int) -> Tree:
    if not (classes.is_built_in(value) or classes.is_nameable(value)):
        raise Refusal("only a class that describes data can be. Store its name instead.")
    return [CLASS, walk.label(value)]


def _thaw_class(tree: list[Tree], walk: Thawer) -> Any:
    return walk.find(tree[1], lambda cls: True) or describe(tree[1], {})


def _freeze_enum(value: Enum, walk: Freezer, depth: int) -> Tree:
    cls = type(value)
    if isinstance(value, Flag):
        return [ENUM, walk.label(cls), walk.one(value._value_, depth)]
    if cls.__members__.get(value._name_) is not value:
        raise Refusal("it is not a declared member of its enum. Store its value instead.")
    return [ENUM, walk.label(cls), value._name_]


def _thaw_enum(tree: list[Tree], walk: Thawer) -> Any:
    member = walk.one(tree[2])
    if type(member) is int:
        cls = walk.find(tree[1], lambda cls: issubclass(cls, Flag))
        return describe(tree[1], {"value": member}) if cls is None else cls(member)
    cls = walk.find(tree[1], lambda cls: issubclass(cls, Enum) and member in cls.__members__)
    return describe(tree[1], {"name": member}) if cls is None else cls.__members__[member]


def _freeze_named_tuple(value: Any, walk: Freezer, depth: int) -> Tree:
    cls: Any = type(value)
    if getattr(value, "__dict__", {}).keys() - derived_names(cls):
        raise Refusal("it has attributes besides its fields. Use a dataclass.")
    state = dict(zip(value._fields, value, strict=True))
    return walk.pairs([NAMED_TUPLE, walk.label(cls)], state, depth)


def _thaw_named_tuple(tree: list[Tree], walk: Thawer) -> Any:
    state = walk.pairs(tree, 2)

    def fits(cls: type[Any]) -> bool:
        return classes.is_named_tuple(cls) and {*cls._fields} <= {*state, *cls._field_defaults}

    cls = walk.find(tree[1], fits)
    if cls is None:
        return describe(tree[1], state)
    return tuple.__new__(cls, map({**cls._field_defaults, **state}.get, cls._fields))


class _Layout:
    """Where a dataclass keeps its state, and what stands in for a field that was not stored."""

    def __init__(self, cls: type[Any]) -> None:
        self.slots = {
            name: found
            for base in reversed(cls.__mro__)
            for name, found in vars(base).items()
            if isinstance(found, MemberDescriptorType)
        }
        self.defaults: dict[str, Any] = {}
        required = set()
        for field in fields(cls):
            name = field.name
            checked = getattr(cls, "__pydantic_fields__", {}).get(name)
            if checked is not None and not checked.is_required():
                self.defaults[name] = lambda info=checked: info.get_default(
                    call_default_factory=True
                )
            elif field.default_factory is not MISSING:
                self.defaults[name] = field.default_factory
            elif checked is None and name not in self.slots and hasattr(cls, name):
                continue  # The class supplies it. `Command.resumes` depends on leaving it so.
            elif checked is None and field.default is not MISSING:
                self.defaults[name] = lambda default=field.default: default
            elif field.init:
                required.add(name)
        self.required = frozenset(required)


_layout = cache(_Layout)


def _freeze_dataclass(value: Any, walk: Freezer, depth: int) -> Tree:
    cls: Any = type(value)
    layout = _layout(cls)
    state = dict(getattr(value, "__dict__", ()))
    for name in derived_names(cls).intersection(state):
        del state[name]
    for name, slot in layout.slots.items():
        with suppress(AttributeError):
            state[name] = slot.__get__(value)
    if missing := layout.required.difference(state):
        raise unset_field(missing)
    return walk.pairs([DATACLASS, walk.label(cls)], state, depth)


def _thaw_dataclass(tree: list[Tree], walk: Thawer) -> Any:
    state = walk.pairs(tree, 2)
    cls: Any = walk.find(
        tree[1], lambda cls: is_dataclass(cls) and _layout(cls).required <= state.keys()
    )
    if cls is None:
        return describe(tree[1], state)
    layout = _layout(cls)
    for name, default in layout.defaults.items():
        if name not in state:
            state[name] = default()
    value = object.__new__(cls)
    for name, slot in layout.slots.items():
        if name in state:
            slot.__set__(value, state.pop(name))
    if cls.__dictoffset__:
        value.__dict__.update(state)
    return value


THAWERS: dict[int, Thaw] = {
    CLASS: _thaw_class,
    ENUM: _thaw_enum,
    NAMED_TUPLE: _thaw_named_tuple,
    DATACLASS: _thaw_dataclass,
}
