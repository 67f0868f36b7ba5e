"""A run's values and tasks as the log's trees, and back."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping, Sequence
from operator import is_
from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph.channels import UntrackedValue
from stepgraph.channels.base import MISSING
from stepgraph.checkpoint.codec import LIST, SecretError, Tree, freeze, register_annotation, thaw
from stepgraph.checkpoint.delta import appending, diff, replacing
from stepgraph.checkpoint.log.records import Changes, Due, Image
from stepgraph.constants import CHANNEL
from stepgraph.engine.graph import may_ask
from stepgraph.engine.state import Writes
from stepgraph.errors import UnstorableError
from stepgraph.types import Interrupt, Send

if TYPE_CHECKING:
    from stepgraph.engine.plan import Plan
    from stepgraph.engine.task import Task
    from stepgraph.schema.views import Values


class Imager:
    """One for each plan that is stored."""

    def __init__(self, plan: Plan) -> None:
        self.state = state = plan.state
        self.secrets = "secret-in-state" not in plan.checks
        self.untracked = {n for n, c in state.channels.items() if isinstance(c, UntrackedValue)}
        self.of_channels = [CHANNEL + n for n in state.channels if n not in self.untracked]
        self.stored = {
            n: None for n in (*state.readable, *self.of_channels) if n not in state.channels
        }
        self.askers = {
            node
            for node in plan.nodes.values()
            if any(map(may_ask, (node.action, *(router.action for router in node.routers))))
        }
        """The nodes that can be seen to call `interrupt`."""
        for schema in plan.spec.schemas:
            register_annotation(schema)

    def freeze(self, value: Any, name: str, node: str | None = None) -> Tree:
        try:
            return freeze(value, secrets=self.secrets)
        except SecretError:
            raise rules.secret_in_state(node, name.removeprefix(CHANNEL)) from None
        except UnstorableError as error:
            raise rules.unstorable(node, name.removeprefix(CHANNEL), error) from None

    def values(self, image: Image) -> Values:
        """Entries that the graph no longer declares stay in the image, and are not lost."""
        image = self._with_channels(image) if self.of_channels else image
        values = {name: thaw(image[name]) for name in self.stored if name in image}
        self.state.restore_channels(values)
        return values

    def _with_channels(self, image: Image) -> Image:
        """A copy in which a channel takes a value that was stored or imported as a plain key."""
        image = dict(image)
        for entry in self.of_channels:
            if (name := entry.removeprefix(CHANNEL)) in image:
                image[entry] = image.pop(name)
        return image

    def image(self, values: Values, over: Image, names: Iterable[str] | None = None) -> Image:
        """`over`, with `names` or every key as they are in `values` now."""
        image = self._with_channels(over)
        for name in self.stored if names is None else names:
            if name in values:
                image[name] = self.freeze(values[name], name)
            else:
                image.pop(name, None)
        return image

    def advance(
        self, image: Image, before: Values, after: Values, writes: Writes, node: str | None
    ) -> tuple[Changes, dict[str, Any]]:
        """Bring `image` up to date with a step. Give its changes, and its writes in short form."""
        changes: Changes = {}
        result: dict[str, Any] = dict.fromkeys(writes.sets)
        whole = [*writes.sets, *writes.edited]
        for name, batch in writes.merges.items() if writes.merges else ():
            if tail := self._appended(name, image, before, after, writes):
                items = self.freeze(tail, name, node)[1:]
                image[name] = image[name] + items
                changes[name], result[name] = appending(items), len(items)
            elif name not in self.untracked:
                result[name] = batch
                if name in self.stored:
                    whole.append(name)
        for name in self.of_channels:
            if (plain := name.removeprefix(CHANNEL)) in image:
                del image[plain]
                changes[plain] = None
            if plain in changes or after.get(name, MISSING) is not before.get(name, MISSING):
                whole.append(name)
        for name in whole:
            if name in after:
                tree = self.freeze(after[name], name, node)
                if delta := diff(image[name], tree) if name in image else replacing(tree):
                    image[name], changes[name] = tree, delta
            elif image.pop(name, MISSING) is not MISSING:
                changes[name] = None
        return changes, result

    def _appended(
        self, name: str, image: Image, before: Values, after: Values, writes: Writes
    ) -> list[Any] | None:
        """The items written to a list, if adding them is all that happened to it."""
        old, new, tree = before.get(name), after.get(name), image.get(name)
        assert writes.merges
        batch = writes.merges[name]
        if not self.state.keys[name].keeps_items or name in writes.edited:
            return None
        if {type(old), type(new), type(tree), *map(type, batch)} != {list}:
            return None
        assert old is not None and new is not None and tree is not None  # noqa: PT018
        grew = len(tree) - 1 == len(old) and len(new) == len(old) + sum(map(len, batch))
        return new[len(old) :] if grew and all(map(is_, old, new)) else None

    def result(self, short: dict[str, Any], node: str) -> dict[str, Any]:
        """Finish the short form of a lone task's writes, which `advance` began."""
        for name, writes in short.items():
            if type(writes) is list:
                short[name] = self.freeze(writes, name, node)[1:]
        return short

    def writes(self, task: Task) -> dict[str, list[Tree]]:
        writes = {name: [value] for name, value in task.sets.items()} | (task.merges or {})
        return self.result(
            {n: w for n, w in writes.items() if n not in self.untracked}, task.node.name
        )

    def outcome(self, task: Task) -> list[Any]:
        sets, merges, next, sends, chosen = task.outcome()
        node = task.node.name
        tracked = {n: w for n, w in (merges or {}).items() if n not in self.untracked}
        return [
            {name: self.freeze(value, name, node) for name, value in sets.items()},
            self.result(tracked, node),
            next,
            [self._send(send, node) for send in sends],
            chosen,
        ]

    def due(self, tasks: Sequence[Task], chosen: Sequence[str | int] = ()) -> Due:
        nodes, sends = [], []
        for task in tasks:
            if task.send:
                sends.append(self._send(task.send, None))
            else:
                nodes.append(task.node.name)
        return Due(nodes, sends, chosen)

    def _send(self, send: Send, node: str | None) -> tuple[str, Tree, Tree]:
        arg = send.arg
        if self.untracked and type(arg) is dict:
            arg = {name: value for name, value in arg.items() if name not in self.untracked}
        return send.node, self.freeze(arg, f"Send to {send.node}", node), freeze(send.timeout)

    def questions(self, asked: Iterable[Interrupt], node: str) -> list[Any]:
        return [
            (q.id, self.freeze(q.value, "interrupt()", node), freeze(q.response_schema))
            for q in asked
        ]


def thaw_outcome(frozen: Sequence[Any]) -> list[Any]:
    sets, merges, next, sends, chosen = frozen[:5]
    thawed = {name: thaw(tree) for name, tree in sets.items()}
    return [thawed, thaw_writes(merges) or None, next, thaw_sends(sends), chosen]


def thaw_writes(writes: Mapping[str, Sequence[Tree]]) -> dict[str, list[Any]]:
    return {name: thaw([LIST, *trees]) for name, trees in writes.items()}


def thaw_sends(sends: Iterable[Sequence[Any]]) -> list[Send]:
    return [Send(node, thaw(arg), timeout=thaw(timeout)) for node, arg, timeout in sends]


def thaw_questions(frozen: Iterable[Sequence[Any]]) -> tuple[Interrupt, ...]:
    return tuple(Interrupt(thaw(v), id, response_schema=thaw(schema)) for id, v, schema in frozen)


def describe_error(error: BaseException) -> list[str]:
    name = type(error).__name__
    try:
        return [repr(error), name, str(error)]
    except Exception:  # a fault in its `__str__` must not take its place
        return [f"{name}()", name, ""]


def revive_error(name: str, message: str) -> Exception:
    """The same class if it is built in. Otherwise a stand-in of that name: nothing is imported."""
    cls = getattr(builtins, name, None)
    simple = isinstance(cls, type) and issubclass(cls, Exception)
    if not simple or issubclass(cls, UnicodeError | ExceptionGroup):  # type: ignore[arg-type]
        cls = type(name, (Exception,), {})
    return cls(message)  # type: ignore[no-any-return, misc]
