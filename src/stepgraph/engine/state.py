"""A graph's keys, and what a step's writes make of their values.

A run's state is a plain dict that is never changed: each step makes a new one.
"""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from stepgraph import rules
from stepgraph.channels.base import MISSING, BaseChannel
from stepgraph.constants import ROOT, START
from stepgraph.errors import InvalidUpdateError
from stepgraph.schema.fields import Field, fields_of
from stepgraph.schema.keys import Key, unshared
from stepgraph.schema.views import Values, View, as_model, dict_view, is_dict_shaped, view_of
from stepgraph.types import Overwrite

CHANNEL = "__channel__:"
"""Prefixes the entry in which a channel keeps its own checkpoint, beside its value."""


class Writes:
    """What one task, or one whole step, writes."""

    sets: Values
    """New values for plain keys."""
    merges: dict[str, list[Any]] | None = None
    """Writes, in order, for keys with a reducer or a channel."""
    edited: frozenset[str] = frozenset()
    """Reducer keys that were handed back, and so may have been changed in place."""
    prevalidated = False
    """Whether `sets` came from an instance of the state's model, which has validated them."""

    def merge(self, name: str, write: Any) -> None:
        if self.merges is None:
            self.merges = {}
        self.merges.setdefault(name, []).append(write)

    def written(self) -> set[str]:
        return {*self.sets, *(self.merges or ()), *self.edited}


def keys_of(schema: Any) -> dict[str, Key]:
    fields = fields_of(schema) or {ROOT: Field(schema, required=True)}
    return {name: Key(name, field) for name, field in fields.items()}


class State:
    """Every key that the graph's schemas declare."""

    def __init__(self, schema: Any, keys: Mapping[str, Key], checks: frozenset[str]) -> None:
        self.schema = schema
        self.keys = dict(keys)
        self.checks = checks
        self.is_root = ROOT in keys
        self.model = as_model(schema)
        self.readable = [name for name, key in keys.items() if not key.managed]
        self.channels = {name: key.channel for name, key in keys.items() if key.channel}
        self.managed = {name: key.managed.value for name, key in keys.items() if key.managed}
        self.fitting: dict[str, set[type]] = {n: set() for n, key in keys.items() if key.plain}
        """For each plain key, the exact types that have already passed its check."""
        self._seeded = [key for key in keys.values() if key.reducer or key.field.varies]
        self._views: dict[Any, View] = {}

    def view(self, *schemas: Any) -> View:
        """Shows the values as the first schema. A dict also gets the keys of the others."""
        if schemas not in self._views:
            self._views[schemas] = self._make_view(schemas)
        return self._views[schemas]

    def _make_view(self, schemas: tuple[Any, ...]) -> View:
        if self.is_root and not fields_of(schemas[0]):
            return lambda values: values.get(ROOT)
        if not is_dict_shaped(schemas[0]) or self.is_root:
            return view_of(schemas[0], validated=schemas[0] is self.schema)
        names = dict.fromkeys(name for schema in schemas for name in fields_of(schema))
        return dict.copy if len(names) == len(self.keys) and not self.channels else dict_view(names)

    def seed(self, values: Values, given: Collection[str] = ()) -> None:
        """Give keys their starting values. One that is `given` replaces its declared default."""
        for key in self._seeded:
            if key.name not in values:
                if key.field.default and key.name not in given:
                    values[key.name] = key.field.default()
                elif key.reducer and (empty := key.empty()) is not MISSING:
                    values[key.name] = empty

    def apply(self, values: Values, writes: Writes, protect: bool) -> Values:
        """The state after `writes`. With `protect`, no reducer can alter `values` in place."""
        after = values | writes.sets
        if writes.merges:
            for name, batch in writes.merges.items():
                if (key := self.keys[name]).reducer:
                    after[name] = _reduced(key, after.get(name, MISSING), batch, protect)
        if self.channels:
            for name, channel in self.channels.items():
                _update_channel(channel, after, (writes.merges or {}).get(name, ()))
        return after

    def validate(self, before: Values, after: Values, writes: Writes, by: Sequence[str]) -> None:
        """Hold `after` to the state's Pydantic model, and give it the validated values."""
        assert self.model
        written = writes.merges or () if writes.prevalidated else writes.written()
        changed = [n for n in written if n in after and not same(before.get(n, MISSING), after[n])]
        try:
            self.model.validate(after, changed, complete=False)
        except ValueError as error:
            from stepgraph.schema.models import first_mismatch

            if "wrong-type" in self.checks and START not in by and (found := first_mismatch(error)):
                raise rules.invalid_state(by, self.schema.__name__, found) from None
            raise

    def combine(self, tasks: Iterable[tuple[str, Writes]]) -> Writes:
        """The writes of several (node, task) as one, in that order."""
        total, writers = Writes(), dict[str, str]()
        total.sets = {}
        for node, task in tasks:
            for name in task.sets:
                if name in writers:
                    raise rules.concurrent_writes(name, (writers[name], node))
                writers[name] = node
            total.sets.update(task.sets)
            if task.edited:
                total.edited |= task.edited
            for name, batch in (task.merges or {}).items():
                for write in batch:
                    total.merge(name, write)
        return total

    def restore_channels(self, values: Values) -> None:
        """Rebuild the channels' values, of which only the checkpoints are stored."""
        for name, channel in self.channels.items():
            restored = channel.from_checkpoint(values.get(CHANNEL + name, MISSING))
            _put(values, name, restored.get() if restored.is_available() else MISSING)


def same(left: Any, right: Any) -> bool:
    """Whether two values are one object, or containers that hold the same objects."""
    if left is right:
        return True
    if type(left) is not type(right) or type(left) not in (list, dict, set):
        return False
    if isinstance(left, set):
        return bool(left == right)
    if isinstance(left, dict):
        return list(left) == list(right) and all(map(operator.is_, left.values(), right.values()))
    return len(left) == len(right) and all(map(operator.is_, left, right))


def _reduced(key: Key, held: Any, batch: list[Any], protect: bool) -> Any:
    overwrites = [write for write in batch if type(write) is Overwrite]
    if len(overwrites) > 1:
        raise InvalidUpdateError(
            f"At key '{key.name}': Can receive only one Overwrite value per super-step."
        )
    return unshared(overwrites[0].value) if overwrites else key.reduce(held, batch, protect)


def _update_channel(template: BaseChannel, values: Values, writes: Sequence[Any]) -> None:
    name = template.key
    channel = template.from_checkpoint(values.get(CHANNEL + name, MISSING))
    if channel.update(writes):
        _put(values, CHANNEL + name, channel.checkpoint())
        _put(values, name, channel.get() if channel.is_available() else MISSING)


def _put(values: Values, name: str, value: Any) -> None:
    if value is MISSING:
        values.pop(name, None)
    else:
        values[name] = value
