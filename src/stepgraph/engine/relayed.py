"""Keys that a node only passes along, when it hands on a whole dict that it did not make.

`return subgraph.invoke(state)` and `{**state, ...}` carry keys that were never meant for the
graph that receives them. Dropping those loses nothing, so `unknown-key` lets them go. Each is
compared with a copy taken on arrival, so a key that the node added or changed is still named.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stepgraph.channels.base import MISSING
from stepgraph.schema.fields import fields_of

if TYPE_CHECKING:
    from stepgraph.engine.task import Task


def note_output(task: Task, graph: object, output: Any) -> None:
    """Remember the latest output of each graph that `task` has called."""
    if type(output) is dict:
        vars(task.owner).setdefault("outputs", {})[id(graph)] = output.copy()


def is_relayed(task: Task, update: Mapping[str, Any], name: str) -> bool:
    """Whether `name` came with the task's `Send`, or with the output of a graph it called."""
    computed = getattr(type(task.input), "model_computed_fields", ())  # as in `model_dump()`
    if name in computed or (task.sent and _carries(update, task.sent, name)):
        return True
    # An output with no key in common is not being passed along: all of it would be lost.
    keys, outputs = task.run.state.keys, (task.outputs or {}).values()
    return any(_carries(update, one, name) and not keys.keys().isdisjoint(one) for one in outputs)


def for_parent(task: Task, update: Any) -> Any:
    """An update for the parent graph. If it is the whole state, less what only this graph has."""
    run = task.run
    if type(update) is not dict or not run.lender:
        return update
    theirs, state = run.lender.run.state.keys, run.state
    whole = {name: run.values[name] for name in fields_of(state.schema) if name in run.values}
    if not whole.keys() - state.managed.keys() <= update.keys():
        return update
    return {
        name: value
        for name, value in update.items()
        if name in theirs or not (name in state.managed or whole.get(name, MISSING) is value)
    }


def _carries(update: Mapping[str, Any], source: dict[str, Any], name: str) -> bool:
    return source.get(name, MISSING) is update[name] and source.keys() <= update.keys()
