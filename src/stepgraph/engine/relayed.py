"""Keys that a node only passes along, when it hands on a whole dict that it did not make.

`return subgraph.invoke(state)` and `{**state, ...}` carry keys that were never meant for the
graph that receives them. Dropping those loses nothing, so `unknown-key` lets them go.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import CodeType
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from stepgraph.channels.base import MISSING
from stepgraph.schema.fields import fields_of

if TYPE_CHECKING:
    from stepgraph.engine.plan import Plan
    from stepgraph.engine.task import Task

_NAMED: WeakKeyDictionary[Plan, dict[str, set[str]]] = WeakKeyDictionary()


def note_output(task: Task, graph: object, output: Any) -> None:
    """Remember the latest output of each graph that `task` has called."""
    if type(output) is dict:
        vars(task.owner).setdefault("outputs", {})[id(graph)] = output.copy()


def is_relayed(task: Task, update: Mapping[str, Any], name: str) -> bool:
    """Whether `name` came with the task's own input, or with the output of a graph it called."""
    keys = task.run.state.keys
    if task.send and _carries(update, task.input, name):
        # An input that was changed in place no longer shows what it came with. Its sender does.
        return update is not task.input or name in _named_elsewhere(task)
    # An output with no key in common is not being passed along: all of it would be lost.
    outputs = (task.outputs or {}).values()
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


def _named_elsewhere(task: Task) -> set[str]:
    """The constants in the code of the graph's routers and of its other nodes."""
    known = _NAMED.setdefault(task.run.plan, {})
    if task.node.name not in known:
        spec = task.run.plan.spec
        actions = [branch.action for each in spec.branches.values() for branch in each.values()]
        actions += [node.action for node in spec.nodes.values() if node is not task.node.spec]
        codes = [getattr(action.function, "__code__", ()) for action in actions]
        known[task.node.name] = set(_constants(tuple(codes)))
    return known[task.node.name]


def _constants(item: Any) -> Iterator[str]:
    if isinstance(item, str):
        yield item
    elif isinstance(item, CodeType):
        yield from _constants(item.co_consts)
    elif isinstance(item, tuple):
        for inner in item:
            yield from _constants(inner)


def _carries(update: Mapping[str, Any], source: Any, name: str) -> bool:
    return (
        type(source) is dict
        and source.get(name, MISSING) is update[name]
        and source.keys() <= update.keys()
    )
