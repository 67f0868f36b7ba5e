"""One key of a graph's state, and how it takes its writes."""

from __future__ import annotations

import copy
import inspect
import operator
from collections import abc
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, get_origin

from stepgraph.channels import BaseChannel, BinaryOperatorAggregate, LastValue
from stepgraph.channels.base import MISSING
from stepgraph.managed.is_last_step import Managed
from stepgraph.schema.copies import detached, only_reads, unshared
from stepgraph.schema.fields import Field
from stepgraph.schema.hints import outer_types, unwrap

Reducer = Callable[[Any, Any], Any]

_PURE = (operator.or_, operator.and_, operator.mul, max, min)
_CONCRETE: dict[Any, type] = {
    abc.Sequence: list,
    abc.MutableSequence: list,
    abc.Mapping: dict,
    abc.MutableMapping: dict,
    abc.Set: set,
    abc.MutableSet: set,
}


class Key:
    """A key is plain, or has one of a `reducer`, a `channel` or a `managed` value."""

    def __init__(self, name: str, field: Field) -> None:
        self.name = name
        self.field = field
        self.annotation, metadata = unwrap(field.annotation)
        self.types = outer_types(self.annotation)
        self.managed = next((item for item in metadata if isinstance(item, Managed)), None)
        self.channel = _channel(name, self.annotation, metadata)
        self.reducer: Reducer | None = None
        if isinstance(self.channel, BinaryOperatorAggregate):
            self.reducer, self.channel = self.channel.operator, None
        elif self.channel is None:
            self.reducer = _reducer(name, metadata)
        self.plain = not (self.reducer or self.channel or self.managed)
        self.prepare: Callable[[Any], list[Any]] | None = getattr(self.reducer, "prepare", None)
        """For a reducer that merges by id: gives a write its final form, ids included."""
        self.keeps_items = self.reducer is operator.add or hasattr(self.reducer, "keeps_items")
        """Whether the reducer is known to change neither its left side nor the items in it."""
        self.is_pure = self.keeps_items or self.reducer in _PURE or only_reads(self.reducer)
        """Whether it is known to change nothing in place."""

    def joined(self, other: Key) -> Key:
        """This key, once another schema has declared it too."""
        if not other.plain and self._kind() != other._kind():
            raise ValueError(
                f"Channel '{self.name}' already exists with a different type: two schemas give "
                "it different reducers. Declare the same one in both, or only in the state."
            )
        widened = copy.copy(self)
        widened.types = tuple({*self.types, *other.types})
        return widened

    def _kind(self) -> object:
        is_lambda = getattr(self.reducer, "__name__", "") == "<lambda>"
        reducer = is_lambda or getattr(self.reducer, "func", self.reducer)
        return reducer, type(self.channel), self.managed

    def empty(self) -> Any:
        """What a reducer starts from when nothing is declared, or `MISSING`."""
        cls = get_origin(self.annotation) or self.annotation
        with suppress(Exception):
            return _CONCRETE.get(cls, cls)()
        return MISSING

    def reduce(self, held: Any, writes: Sequence[Any], protect: bool) -> Any:
        """Combine `writes` into `held`. With `protect`, an in-place reducer gets copies."""
        reducer = self.reducer
        assert reducer
        if held is MISSING:
            held, writes = ([], writes) if self.prepare else (self._first(writes[0]), writes[1:])
        if len(writes) > 1 and self.keeps_items and {type(held), *map(type, writes)} == {list}:
            # One pass: adding n lists one by one would copy the result n times.
            writes = [list(chain.from_iterable(writes))]
        if protect and not self.is_pure:  # it may keep a part of a write, and change that later
            held, writes = unshared(held), [detached(write) for write in writes]
        for write in writes:
            held = reducer(held, write)
            if held is write:
                held = unshared(held)
        return held

    def _first(self, write: Any) -> Any:
        """The value of a key that had none, after its first write."""
        write = unshared(write if self.is_pure else detached(write, records=True))
        if self.field.defaults_to_none and self.reducer and write is not None:
            with suppress(TypeError, AttributeError):  # not every reducer can start from `None`
                return self.reducer(None, write)
        return write


def _channel(name: str, annotation: Any, metadata: Sequence[Any]) -> BaseChannel | None:
    for item in metadata:
        if isinstance(item, type) and issubclass(item, BaseChannel):
            item = item(annotation)
        if isinstance(item, BaseChannel) and type(item) is not LastValue:
            channel = copy.copy(item)
            channel.key = name
            return channel
    return None


def _reducer(name: str, metadata: Sequence[Any]) -> Reducer | None:
    functions = [item for item in metadata if callable(item) and not isinstance(item, type)]
    for function in reversed(functions):
        if _takes_two(function):
            return function  # type: ignore[no-any-return]
    if functions and functions[-1] is metadata[-1]:
        raise ValueError(
            f"Invalid reducer signature for key '{name}'. Expected (current, write) -> new, "
            f"got {inspect.signature(functions[-1])}."
        )
    return None


def _takes_two(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # builtins such as `max` have no signature
        pass
    return True
