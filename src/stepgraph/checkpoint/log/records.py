"""The records of a log, and the checkpoints that they add up to.

A namespace's rows are steps, each followed by the notes on the tasks that it left due. The state
is an *image*, a dict of trees. A record holds its changes to the image of the row before it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from stepgraph.checkpoint.codec import DICT, Tree
from stepgraph.checkpoint.delta import Delta, apply, diff, replacing
from stepgraph.checkpoint.log import ids

Image: TypeAlias = dict[str, Tree]
Changes: TypeAlias = dict[str, Delta | None]
"""A delta for each key that changed, or None for one that is gone."""
TaskKey: TypeAlias = str | int
"""Names a task within its step: a node's name, or the index of a `Send`."""

# These numbers are on disk. Add to them; never change one.
STEP, SNAPSHOT, AMEND, INPUT, DONE, FAILED, ASKED, ANSWERED, CALLED = range(9)
SOURCES = ("loop", "input", "update", "fork")

# Entries of an image that are not state.
META = "__meta__"
WAITING = "__waiting__"
TRAIL = "__trail__:"


@dataclass(slots=True)
class Due:
    """The tasks of the next step."""

    nodes: Sequence[str] = ()
    sends: Sequence[tuple[str, Tree, Tree]] = ()
    """Each one's node, argument and timeout."""
    chosen: Sequence[TaskKey] = ()
    """Those that a goto chose, and that following the edges again would not find."""

    def named(self) -> list[tuple[TaskKey, str]]:
        """Each task's key and node, in the order that callers are shown them."""
        sent: list[tuple[TaskKey, str]] = [(i, send[0]) for i, send in enumerate(self.sends)]
        return sent + [(name, name) for name in self.nodes]


class Note(NamedTuple):
    kind: int
    task: TaskKey
    content: Any
    position: int = 0


@dataclass(slots=True)
class Checkpoint:
    """A namespace between two steps."""

    ns: str
    position: int
    parent: int
    """The position of the checkpoint that this one follows from, or 0."""
    number: int
    source: str
    seed: int
    """Names its tasks. An edit or a fork that goes on with the same tasks keeps it."""
    by: Sequence[str]
    """The nodes that made it."""
    due: Due
    image: Image
    notes: list[Note] = field(default_factory=list)
    results: Sequence[tuple[TaskKey, dict[str, list[Tree]]]] = ()
    """The writes of those of its tasks that the next step took with no `DONE` note."""

    @property
    def id(self) -> str:
        return ids.checkpoint_id(self.position)

    def outcomes(self) -> dict[TaskKey, Note]:
        """The last word on each task that has finished, failed or paused."""
        return {note.task: note for note in self.notes if note.kind in (DONE, FAILED, ASKED)}

    def questions(self) -> dict[TaskKey, Any]:
        """What each task last asked. A question is open until its task is done."""
        return {note.task: note.content for note in self.notes if note.kind == ASKED}


def changes_between(old: Image, new: Image) -> Changes:
    changes: Changes = dict.fromkeys(old.keys() - new.keys())
    for name, tree in new.items():
        if delta := diff(old[name], tree) if name in old else replacing(tree):
            changes[name] = delta
    return changes


def against(base: Image, image: Image) -> Changes:
    """All of `image`, with what it shares with `base` left out. None means "as in `base`"."""
    return {n: diff(base[n], tree) if n in base else replacing(tree) for n, tree in image.items()}


def upon(base: Image, changes: Changes) -> Image:
    """The image that `against` made `changes` from."""
    return {n: apply(base.get(n), delta) if delta else base[n] for n, delta in changes.items()}


def pack_due(due: Due, image: Image) -> list[Any]:
    """A `Send` often carries the state along, which would otherwise be stored once for each."""
    if not due.sends:
        return [due.nodes, (), due.chosen]
    sends = []
    for node, arg, timeout in due.sends:
        named = type(arg) is list and arg[0] == DICT and all(type(k) is str for k in arg[1::2])
        packed = against(image, dict(zip(arg[1::2], arg[2::2], strict=True))) if named else arg
        sends.append((node, packed, timeout))
    return [due.nodes, sends, due.chosen]


def unpack_due(packed: list[Any], image: Image) -> Due:
    nodes, sends, chosen = packed
    unpacked = [
        (node, dict_tree(upon(image, arg)) if type(arg) is dict else arg, timeout)
        for node, arg, timeout in sends
    ]
    return Due(nodes, unpacked, chosen)


def dict_tree(image: Image) -> Tree:
    return [DICT, *(part for pair in image.items() for part in pair)]
