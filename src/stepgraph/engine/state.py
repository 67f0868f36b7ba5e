"""A graph's keys, and what a step's writes make of their values.

A run's state is a plain dict that is never changed: each step makes a new one.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph.channels.base import MISSING, BaseChannel
from stepgraph.constants import CHANNEL, ROOT, START
from stepgraph.engine.tracebacks import add_note
from stepgraph.errors import InvalidUpdateError
from stepgraph.schema.copies import detached, unshared
from stepgraph.schema.fields import Field, fields_of
from stepgraph.schema.keys import Key
from stepgraph.schema.views import Keys, Values, View, as_model, dict_view, is_dict_shaped, view_of
from stepgraph.types import Overwrite

if TYPE_CHECKING:
    from stepgraph.engine.task import Task


class Writes:
    """What one task, or one whole step, writes."""

    sets: Values
    """New values for plain keys."""
    merges: dict[str, list[Any]] | None
    """Writes, in order, for keys with a reducer or a channel."""
    edited: frozenset[str] = frozenset()
    """Reducer keys that were handed back, and so may have been changed in place."""
    prevalidated = False
    """Whether `sets` came from an instance of the state's model, whose validators have run."""

    def merge(self, name: str, write: Any) -> None:
        if self.merges is None:
            self.merges = {}
        self.merges.setdefault(name, []).append(write)

    def written(self) -> set[str]:
        return (
            {*self.sets, *self.merges, *self.edited} if self.merges else {*self.sets, *self.edited}
        )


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
        self.wrap: Callable[[Any], Values] | None = _as_root if self.is_root else None
        """Makes an update of what a node returned, where that is not a dict of keys."""
        self.model = as_model(schema) if "wrong-type" in checks else None
        """Validates each write. If that is waived, values stay as given, and nodes parse them."""
        self.readable = [name for name, key in keys.items() if not key.managed]
        self.shown: Keys = ROOT if self.is_root else self.readable
        """What the graph's owner sees."""
        self.channels = {name: key.channel for name, key in keys.items() if key.channel}
        self.managed = {name: key.managed.value for name, key in keys.items() if key.managed}
        self.is_plain = not (self.channels or self.model)
        """Whether writing its plain keys is no more than setting them."""
        self.fitting: dict[str, set[type]] = {n: set() for n, key in keys.items() if key.plain}
        """For each plain key, the exact types that have already passed its check."""
        self.seeded = [key for key in keys.values() if key.reducer or key.field.varies]
        self.from_none = [key.name for key in self.seeded if key.field.defaults_to_none]
        """The reducer keys that start from `None`, though they stay absent until written."""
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
            return view_of(schemas[0], validated=self.validates(schemas[0]))
        names = dict.fromkeys(name for schema in schemas for name in fields_of(schema))
        return dict.copy if len(names) == len(self.keys) and not self.channels else dict_view(names)

    def validates(self, schema: Any) -> bool:
        return self.model is not None and schema is self.schema

    def seed(self, values: Values, given: Collection[str] = ()) -> None:
        """Give keys their starting values. One that is `given` replaces its declared default."""
        for key in self.seeded:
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

    def preview(self, values: Values, writes: Writes) -> Values:
        """The state after writes that may be applied again, so that no part of it can change."""
        at_risk = (n for n in writes.merges or () if n in values and not self.keys[n].is_pure)
        copies = {name: detached(values[name], records=True) for name in at_risk}
        return self.apply(values | copies if copies else values, writes, protect=True)

    def amend(self, values: Values, task: Task) -> Values:
        """The state with writes that belong to no step, so that no channel is cleared."""
        after = self.apply(values, task, protect=True)
        for name in self.channels.keys() - (task.merges or {}).keys():
            for entry in (name, CHANNEL + name):
                _put(after, entry, values.get(entry, MISSING))
        if self.model:
            self.validate(values, after, task, (task,))
        return after

    def validate(
        self, before: Values, after: Values, writes: Writes, tasks: Sequence[Task]
    ) -> None:
        """Hold `after` to the state's Pydantic model, and give it the validated values."""
        assert self.model
        changed = set()
        for name in writes.written():
            if name in after and not same(before.get(name, MISSING), after[name]):
                changed.add(name)
        try:
            for task in tasks:
                if task.prevalidated:
                    changed -= self.model.confirm(after, changed.intersection(task.sets))
            self.model.validate_change(before, after, changed)
        except ValueError as error:
            from stepgraph.schema.models import first_mismatch

            found = first_mismatch(error)
            if not found or tasks[0].node.name == START:
                raise
            writers = [t for t in tasks if t.written().intersection(found.path[:1])] or tasks
            by = list(dict.fromkeys(task.node.name for task in writers))
            raise rules.invalid_state(by, self.schema.__name__, found) from None

    def combine(self, tasks: Sequence[Task]) -> Writes:
        """The writes of several tasks as one, in that order."""
        total = Writes()
        total.sets = {}
        merges: dict[str, list[Any]] = {}
        for task in tasks:
            if task.sets:
                for name in task.sets.keys() & total.sets.keys():
                    writers = (other.node.name for other in tasks if name in other.sets)
                    raise rules.concurrent_writes(name, list(writers))
                total.sets.update(task.sets)
            if task.edited:
                total.edited |= task.edited
            if task.merges:
                for name, batch in task.merges.items():
                    merges.setdefault(name, []).extend(batch)
        total.merges = merges or None
        return total

    def finish(self, values: Values) -> Values:
        """The state once its channels know that the run has nothing left to do."""
        for name, template in self.channels.items():
            channel = template.from_checkpoint(values.get(CHANNEL + name, MISSING))
            if channel.finish():
                values = values | {CHANNEL + name: channel.checkpoint(), name: channel.get()}
        return values

    def restore_channels(self, values: Values) -> None:
        """Rebuild the channels' values, of which only the checkpoints are stored."""
        for name, channel in self.channels.items():
            restored = channel.from_checkpoint(values.get(CHANNEL + name, MISSING))
            _put(values, name, restored.get() if restored.is_available() else MISSING)


def _as_root(result: Any) -> Values:
    return {ROOT: result}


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
    try:
        return unshared(overwrites[0].value) if overwrites else key.reduce(held, batch, protect)
    except Exception as error:
        add_note(error, f"In the reducer of key '{key.name}'.")
        raise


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
