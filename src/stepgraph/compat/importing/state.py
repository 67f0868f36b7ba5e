"""Each checkpoint's state. Most of it is stored whole; the rest is worked out from writes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stepgraph.channels.base import MISSING
from stepgraph.checkpoint.codec import DICT, LIST, Tree, dumps, freeze, thaw
from stepgraph.checkpoint.codec.tree import MESSAGE
from stepgraph.checkpoint.log.records import TRAIL, Image
from stepgraph.compat.importing.graphs import NAME_THE_GRAPH, Graphs
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.saved import is_signal
from stepgraph.compat.importing.steps import Space, Step
from stepgraph.compat.importing.tasks import CALLER, NO_WRITES, RESUME, RETURN
from stepgraph.compat.importing.values import sharing, tree_of
from stepgraph.constants import START
from stepgraph.engine.results import overwrite_in
from stepgraph.errors import StorageError
from stepgraph.schema.keys import Key
from stepgraph.types import Overwrite

Writes = dict[str, list[Tree]]

UPDATE_SHOWN_LATE = (
    "A checkpoint at which Command(update=...) was given shows the state from before it; the next "
    "has it. With --graph, it is exact."
)


def writes_in(pairs: Iterable[tuple[str, Any]]) -> Writes:
    """The writes to state among a task's output, by key."""
    writes: Writes = {}
    for name, value in pairs:
        if not (is_signal(name) or name in (NO_WRITES, RESUME, RETURN)):
            value = overwrite_in(value) or value if type(value) is dict else value
            writes.setdefault(name, []).append(tree_of(value))
    return writes


def writes_of(step: Step) -> Writes:
    """What all of a step's tasks wrote, in the order that LangGraph reduced it."""
    tasks = sorted(step.tasks.values(), key=lambda task: task.path)
    return writes_in(pair for task in tasks for pair in task.last.output)


def entries(tree: Tree) -> Image:
    """A dict's trees by key. Empty for any other value."""
    is_dict = type(tree) is list and tree[0] == DICT
    pairs = zip(tree[1::2], tree[2::2], strict=True) if is_dict else ()
    return {name: part for name, part in pairs if type(name) is str}


class States:
    """Fills in the images of one namespace, parents first."""

    def __init__(self, space: Space, graphs: Graphs, remarks: set[str]) -> None:
        self.space = space
        self.graphs = graphs
        self.remarks = remarks
        self.deltas = {name for step in space.steps for name in step.saved.deltas}
        self._keys: dict[str, Key | None] = {}
        self._latest: dict[str, tuple[Tree, Any]] = {}
        """The last result of each reducer, which the next step need not thaw."""

    def fill(self, step: Step, *, keep_input: bool) -> None:
        saved = step.saved
        for name in self._unstored(step):
            saved.state[name] = self._replayed(step, name)
        step.image.update(saved.state)
        if not keep_input:
            step.image.pop(START, None)
        for name, writes in _commanded(step).items():
            self._obey(step, name, writes)

    def _unstored(self, step: Step) -> list[str]:
        """Keys that were written, and whose value LangGraph would work out again on loading."""
        saved, parent = step.saved, step.parent
        absent = [n for n in saved.versions if n not in saved.state and not is_signal(n)]
        if parent and step.follows_on:
            written = {name for task in parent.tasks.values() for name, _ in task.last.output}
            for name in written.intersection(absent) - {START}:
                # Older releases store the writes of an `UntrackedValue` too.
                if not ((key := self._key(name)) and key.channel):
                    self.deltas.add(name)
        return [name for name in absent if name in self.deltas]

    def _replayed(self, step: Step, name: str) -> Tree:
        key = self._key(name)
        if not (key and key.reducer):
            raise NotCarried(
                f"Key '{name}' is a DeltaChannel or the like, of which only the writes are stored, "
                f"so its value needs its reducer. {NAME_THE_GRAPH}"
            )
        if not (parent := step.parent):
            raise NotCarried(f"Key '{name}' needs writes from checkpoints that were deleted.")
        writes = writes_in((w.channel, w.value) for w in parent.saved.writes if w.channel == name)
        return self._reduced(key, parent.saved.state.get(name, MISSING), writes.get(name, []))

    def _obey(self, step: Step, name: str, writes: list[Tree]) -> None:
        """Apply the update of a `Command` that was given as the input, as `get_state` would."""
        key, later = self._key(name), step.following
        if key and key.reducer:
            step.image[name] = self._reduced(key, step.image.get(name, MISSING), writes)
        elif key and key.plain:
            step.image[name] = writes[-1]
        elif step.is_live:
            raise NotCarried(
                f"Its unfinished step was given Command(update=...), and applying that to '{name}' "
                f"needs the key's reducer. {NAME_THE_GRAPH}"
            )
        elif later and later.follows_on and later.parent is step and name not in writes_of(step):
            step.image[name] = later.saved.state.get(name, writes[-1])
        else:
            self.remarks.add(UPDATE_SHOWN_LATE)

    def _reduced(self, key: Key, held: Tree, writes: list[Tree]) -> Tree:
        if held is not MISSING and not writes:
            return held
        tree, value = self._latest.pop(key.name, (MISSING, key.empty()))
        try:
            if held is not tree:
                value = key.empty() if held is MISSING else thaw(held)
            for write in map(thaw, writes):
                is_whole = type(write) is Overwrite
                value = write.value if is_whole else key.reduce(value, [write], protect=False)
            tree = sharing(None if held is MISSING else held, freeze(value))
        except StorageError as error:
            raise NotCarried(f"At key '{key.name}': {error}") from None
        except Exception as error:
            raise NotCarried(
                f"The reducer of '{key.name}' raised {type(error).__name__}."
            ) from None
        self._latest[key.name] = tree, value
        return tree

    def _key(self, name: str) -> Key | None:
        if name not in self._keys:
            self._keys[name] = self.graphs.key(self.space, name)
        return self._keys[name]


def _commanded(step: Step) -> Writes:
    return writes_in((w.channel, w.value) for w in step.saved.writes if w.task == CALLER)


def add_trail(step: Step) -> None:
    """Record what a subgraph has written since its input, which it will hand to its parent."""
    parent = step.parent
    if step.source == "input" or (parent and step.follows_on and START in parent.tasks):
        return
    # Under `durability="exit"`, the checkpoint that took the input is missing.
    if not parent or (step.source == "loop" and not parent.tasks.keys() - {START}):
        before = _input_of(step)
    else:
        before = parent.image
    step.image.update({name: tree for name, tree in before.items() if name.startswith(TRAIL)})
    taken = writes_of(parent) if parent and step.follows_on else None
    for name, tree in step.saved.state.items():
        old, trail = before.get(name, MISSING), step.image.get(TRAIL + name, [LIST])
        if taken is not None:
            if name in taken:
                step.image[TRAIL + name] = trail + _with_ids(taken[name], _tail(old, tree))
        elif old is MISSING or dumps(old) != dumps(tree):
            # The writes are lost. Failing a tail, hand over the whole value, as LangGraph does.
            tail = _tail(old, tree)
            step.image[TRAIL + name] = [*trail, tail] if tail else [LIST, tree]


def _input_of(step: Step) -> Image:
    if not (step.outer and step.caller):
        return {}
    key = step.caller.key
    given = entries(step.outer.due.sends[key][1]) if isinstance(key, int) else step.outer.image
    return {name: tree for name, tree in given.items() if not name.startswith(TRAIL)}


def _tail(old: Tree, new: Tree) -> Tree:
    """The items added to a list, as a list, or None if more than that happened to it."""
    old = [LIST] if old is MISSING else old
    if type(old) is type(new) is list and old[0] == LIST and new[: len(old)] == old:
        return [LIST, *new[len(old) :]]
    return None


def _with_ids(writes: list[Tree], tail: Tree) -> list[Tree]:
    """Messages are written without ids, and the parent must get those that they have here."""
    count = sum(len(w) - 1 if type(w) is list and w[0] == LIST else 1 for w in writes)
    added = tail[1:] if tail else []
    all_messages = all(type(item) is list and item[0] == MESSAGE for item in added)
    return [tail] if added and all_messages and len(added) == count else writes
