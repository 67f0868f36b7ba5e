"""Whether a value matches an annotation in depth. Nothing is coerced."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args, get_origin

from typing_extensions import is_typeddict

from stepgraph.schema.fields import attributes, fields_of
from stepgraph.schema.hints import alternatives, describe, fits, outer_types


class Mismatch(NamedTuple):
    path: tuple[str | int, ...]
    """Field names and positions. A mapping's keys are values, so they appear as "…"."""
    problem: str

    def within(self, step: str | int) -> Mismatch:
        return Mismatch((step, *self.path), self.problem)


Test = Callable[[Any], Mismatch | None]


def deep_test(annotation: Any) -> Test:
    """A function that gives the first place where a value departs from `annotation`."""
    # Built on first use, since an alias may refer to itself.
    options: list[tuple[tuple[type, ...], Test | None]] = []

    def test(value: Any) -> Mismatch | None:
        if not options:
            options[:] = [(outer_types(one), _inner_test(one)) for one in alternatives(annotation)]
        found = None
        for types, inner in options:
            if fits(value, types) and (inner is None or (found := inner(value)) is None):
                return None
        return found or Mismatch((), f"is {type(value).__name__}, not {describe(annotation)}")

    return test


def fields_test(schema: Any) -> Test:
    """A `deep_test` for a mapping that should hold the fields of `schema`."""
    # Built on first use, since a schema may refer to itself.
    tests: list[tuple[str, bool, frozenset[type], Test]] = []

    def test(values: Mapping[str, Any]) -> Mismatch | None:
        if not tests:
            fields = fields_of(schema).items()
            tests[:] = [
                (n, f.required, _flat(f.annotation), deep_test(f.annotation)) for n, f in fields
            ]
        for name, required, flat, field_test in tests:
            if name in values:
                if type(values[name]) not in flat and (found := field_test(values[name])):
                    return found.within(name)
            elif required:
                return Mismatch((name,), "is missing")
        return None

    return test


def _flat(annotation: Any) -> frozenset[type]:
    """The types that match with no need to look inside."""
    scalars = (str, int, float, bool, bytes, type(None))
    return frozenset(cls for cls in scalars if cls in alternatives(annotation))


def _inner_test(member: Any) -> Test | None:
    origin, args = get_origin(member) or member, get_args(member)
    if origin is Literal:
        outside = Mismatch((), f"is not one of {describe(member)}")
        return lambda value: None if value in args else outside
    if is_typeddict(origin):
        return fields_test(member)
    if dataclasses.is_dataclass(origin):
        by_field = fields_test(member)
        return lambda value: by_field(attributes(value))
    if not args or not isinstance(origin, type):
        return None
    if issubclass(origin, Mapping) and len(args) == 2:
        return _mapping_test(deep_test(args[0]), deep_test(args[1]))
    if origin is tuple and args[-1] is not ...:
        return _tuple_test([deep_test(arg) for arg in args])
    return _items_test(deep_test(args[0])) if issubclass(origin, Iterable) else None


def _items_test(item_test: Test) -> Test:
    def test(items: Any) -> Mismatch | None:
        # Only containers: looking inside an iterator would use it up.
        if isinstance(items, list | tuple | set | frozenset | deque):
            for index, item in enumerate(items):
                if found := item_test(item):
                    return found.within(index)
        return None

    return test


def _tuple_test(item_tests: list[Test]) -> Test:
    def test(items: tuple[Any, ...]) -> Mismatch | None:
        if len(items) != len(item_tests):
            return Mismatch((), f"has {len(items)} items, not {len(item_tests)}")
        for index, (item_test, item) in enumerate(zip(item_tests, items, strict=True)):
            if found := item_test(item):
                return found.within(index)
        return None

    return test


def _mapping_test(key_test: Test, value_test: Test) -> Test:
    def test(mapping: Mapping[Any, Any]) -> Mismatch | None:
        for key, value in mapping.items():
            if found := key_test(key):
                return Mismatch((), f"has a key that {found.problem}")
            if found := value_test(value):
                return found.within("…")
        return None

    return test
