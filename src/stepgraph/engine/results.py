"""Reading what a node returned into its task's writes and gotos, checking each."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph.channels.base import MISSING
from stepgraph.constants import START
from stepgraph.engine import relayed
from stepgraph.engine.routes import go_to
from stepgraph.engine.state import same
from stepgraph.errors import InvalidUpdateError, ParentCommand
from stepgraph.schema.copies import is_container
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import describe, fits, is_model
from stepgraph.schema.keys import Key
from stepgraph.schema.views import update_in
from stepgraph.types import Command, Overwrite, Send

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

_MOST_FITTING_TYPES = 16


class Several(list[Any]):
    """Writes to one key that a subgraph made in turn."""


def read_result(task: Task, result: Any) -> None:
    """Take any return value: `None`, an update, a `Command`, a `Send`, or a list of them."""
    if isinstance(result, Command):
        read_command(task, result)
    elif isinstance(result, Send):
        go_to(task, result)
    elif isinstance(result, list | tuple) and any(isinstance(r, Command | Send) for r in result):
        upward = [r for r in result if isinstance(r, Command) and r.graph == Command.PARENT]
        if upward:
            raise ParentCommand(*(_for_parent(task, command) for command in upward))
        for item in result:
            _read_one_of_many(task, item)
    elif result is not None:
        _read_update(task, result)


def _read_one_of_many(task: Task, result: Any) -> None:
    earlier, task.sets = task.sets, {}
    read_result(task, result)
    for name in earlier.keys() & task.sets.keys():
        raise rules.concurrent_writes(name, [task.node.name])
    task.sets = earlier | task.sets


def read_command(task: Task, command: Command[Any]) -> None:
    if command.graph is not None:
        if command.graph != Command.PARENT:
            raise InvalidUpdateError(
                f"Node '{task.node.name}' returned a Command whose graph is not Command.PARENT."
            )
        raise ParentCommand(_for_parent(task, command))
    if (
        type(update := command.update) is dict
        and update is not task.input
        and not task.run.state.wrap
    ):
        write_all(task, update)
    elif update is not None:
        _read_update(task, update)
    if command.goto:
        go_to(task, command.goto)


def _for_parent(task: Task, command: Command[Any]) -> Command[Any]:
    update, trail = command.update, task.run.trail
    if is_whole := update is task.input and task.send is None:
        update = dict(fields) if (fields := update_in(update)) is not None else update
    update = relayed.for_parent(task, update)
    if trail and type(update) is dict:
        update = trail.own_part(task, update, is_whole=is_whole)
    return Command(update=update, goto=command.goto)


def _read_update(task: Task, result: Any) -> None:
    state = task.run.state
    update = state.wrap(result) if state.wrap else update_in(result)
    if update is None:
        raise _not_an_update(task, result)
    if result is task.input and task.send is None:
        update = _without_untouched(task, update)
    elif type(result) is state.schema and is_model(state.schema):
        task.prevalidated = True
        update = without_unset_reducers(result, update, state.keys)
    write_all(task, update)


def _not_an_update(task: Task, result: Any) -> InvalidUpdateError:
    name, got = task.node.name, type(result).__name__
    hint = " To choose the next node, return Command(goto=...)." if isinstance(result, str) else ""
    return InvalidUpdateError(
        f"Expected dict, got {got}: node '{name}' must return a dict of state keys, a Command "
        f"or None.{hint}"
    )


def _without_untouched(task: Task, update: Mapping[str, Any]) -> dict[str, Any]:
    """`return state` must not add a count or a string to itself. Containers are seen to later."""
    keys, values = task.run.state.keys, task.run.values
    return {
        name: value
        for name, value in update.items()
        if name not in keys
        or keys[name].plain
        or type(value).__hash__ is None
        or value is not values.get(name, MISSING)
    }


def without_unset_reducers(
    model: Any, update: Mapping[str, Any], keys: Mapping[str, Key]
) -> dict[str, Any]:
    """A reducer field that was left at its default is not a write of that default."""
    fields, given = fields_of(type(model)), model.model_fields_set
    return {
        name: value
        for name, value in update.items()
        if name in given
        or name not in keys
        or not (keys[name].reducer and (default := fields[name].default) and value == default())
    }


def write_all(task: Task, update: Mapping[str, Any]) -> None:
    fitting, sets = task.run.state.fitting, task.sets
    for name in update:
        value = update[name]
        if name in fitting and type(value) in fitting[name]:
            sets[name] = value
        else:
            _write(task, name, value, update)


def _write(task: Task, name: str, value: Any, update: Mapping[str, Any]) -> None:
    state = task.run.state
    key = state.keys.get(name)
    if key is None:
        if "unknown-key" in state.checks and not relayed.is_relayed(task, update, name):
            raise rules.unknown_key(task.node.name, name, state.readable)
    elif key.plain:
        _set(task, key, value)
    elif key.reducer:
        _merge(task, key, value)
    elif key.channel:
        for write in _each(value):
            task.merge(name, write)


def _each(value: Any) -> Iterable[Any]:
    return value if type(value) is Several else (value,)


def _set(task: Task, key: Key, value: Any) -> None:
    state = task.run.state
    if type(value) is Overwrite:
        value = value.value
    left_to_pydantic = state.model and key.name in state.model.names
    checked = "wrong-type" in state.checks and not left_to_pydantic
    if checked and value is not None and not fits(value, key.types):
        raise rules.wrong_type(task.node.name, key.name, type(value), describe(key.annotation))
    if len(state.fitting[key.name]) < _MOST_FITTING_TYPES:
        state.fitting[key.name].add(type(value))
    task.sets[key.name] = value


def _merge(task: Task, key: Key, value: Any) -> None:
    if is_container(value) and task.node.name != START and _take_back(task, key, value):
        return
    if type(value) is dict:
        value = overwrite_in(value) or value
    for write in _each(value):
        if not key.prepare:
            task.merge(key.name, write)
        elif type(write) is Overwrite:
            task.merge(key.name, Overwrite(key.prepare(write.value)))
        else:
            task.merge(key.name, key.prepare(write))
            task.show_as(key.name, write)


def overwrite_in(value: dict[Any, Any]) -> Overwrite | None:
    """The two forms that an `Overwrite` takes in JSON."""
    if len(value) == 1 and "__overwrite__" in value:
        return Overwrite(value["__overwrite__"])
    if value.keys() == {"type", "value"} and value["type"] == "__overwrite__":
        return Overwrite(value["value"])
    return None


def _take_back(task: Task, key: Key, value: Any) -> bool:
    """If `value` is the very container that the node was given, keep it from being added to
    itself, and keep what the node did to it."""
    held = task.run.values.get(key.name, MISSING)
    if value is held:
        task.edited |= {key.name}
        if key.prepare and isinstance(value, list):
            value[:] = key.prepare(value)
    elif value is not (task.sent or getattr(task.input, "__dict__", {})).get(key.name):
        return False
    elif task.send is None:
        _take_back_copy(task, key, held, value)
    elif not _equal(held, value):  # a `Send` that was stored carries a copy of the state's value
        return False
    task.show_as(key.name, value)
    return True


def _equal(left: Any, right: Any) -> bool:
    try:
        return type(left) is type(right) and bool(left == right)
    except ValueError:  # an array has no truth value
        return False


def _take_back_copy(task: Task, key: Key, held: Any, copy: Any) -> None:
    """A Pydantic node has its own copy of each container, so its changes must be carried over."""
    task.edited |= {key.name}
    if not same(held, copy):
        change = change_between(held, copy)
        task.merge(
            key.name, key.prepare(change) if key.prepare and type(change) is list else change
        )


def change_between(before: Any, after: Any) -> Any:
    """The write that takes a reducer key from `before` to `after`: a tail, or an overwrite."""
    grown = type(before) is type(after) is list and len(after) >= len(before)
    if grown and (all(map(operator.is_, before, after)) or after[: len(before)] == before):
        return after[len(before) :]
    return Overwrite(after)


def as_overwrite(write: Any) -> Overwrite:
    return write if type(write) is Overwrite else Overwrite(write)


def is_overwrite(write: Any) -> bool:
    return type(write) is Overwrite or (type(write) is dict and bool(overwrite_in(write)))
