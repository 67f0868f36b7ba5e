"""Appending to one namespace, with snapshots spaced so that its size stays linear."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from stepgraph.checkpoint.codec import dumps
from stepgraph.checkpoint.log.reading import ROW_WEIGHT
from stepgraph.checkpoint.log.records import (
    AMEND,
    DONE,
    SNAPSHOT,
    SOURCES,
    STEP,
    Changes,
    Checkpoint,
    Due,
    Image,
    Note,
    TaskKey,
    against,
    changes_between,
    pack_due,
)

if TYPE_CHECKING:
    from stepgraph.checkpoint.log.session import Session

_LIGHT_CHAIN = 8192
"""A chain of this weight is read in one page, whatever the state."""
_CHAIN_TO_STATE = 4
_SOURCE_NUMBERS = {source: number for number, source in enumerate(SOURCES)}

Results = Sequence[tuple[TaskKey, dict[str, Any]]]


class Tip(NamedTuple):
    """The end of a namespace."""

    checkpoint: Checkpoint
    last_row: int
    weight: int
    """Of the rows since the last snapshot."""
    limit: int
    """The weight at which to consider another."""


class Log:
    """`current` is the checkpoint that the next step follows from, and that notes belong to."""

    def __init__(self, session: Session, ns: str, tip: Tip | None) -> None:
        self.session = session
        self.ns = ns
        self.written = self.current = tip and _own_copy(tip.checkpoint)
        self._last_row, self._weight, self._limit = tip[1:] if tip else (0, 0, 0)
        self.children: dict[str, Log] = {}
        """The logs of the subgraphs that the current step has run, which a retry goes on with."""

    def tip(self) -> Tip | None:
        written = self.written
        return Tip(written, self._last_row, self._weight, self._limit) if written else None

    @property
    def at_head(self) -> bool:
        return self.current is self.written

    def step(
        self,
        checkpoint: Checkpoint,
        changes: Changes | None = None,
        results: Results = (),
        leaning_on: Log | None = None,
    ) -> None:
        """Append `checkpoint` and its notes, and give it its position.

        `changes`, if known, lead to its image from the current one.
        """
        written, image = self.written, checkpoint.image
        own_seed = checkpoint.seed in (0, checkpoint.position)
        fields = [
            checkpoint.parent,
            checkpoint.number,
            _SOURCE_NUMBERS[checkpoint.source],
            0 if own_seed else checkpoint.seed,
            checkpoint.by,
            pack_due(checkpoint.due, image),
            results,
        ]
        if leaning_on and (support := leaning_on._support(checkpoint.position)):
            base, row = support
            record = [SNAPSHOT, against(base, image), *fields, row]
        elif written is None or (self._weight > self._limit and self._outweighs(image)):
            record = [SNAPSHOT, against({}, image), *fields, None]
        else:
            if changes is None or self.current is not written:
                changes = changes_between(written.image, image)
            if checkpoint.parent == written.position:
                fields[0] = None
            record = [STEP, changes, *fields]
        checkpoint.position = self._add(record, checkpoint.position)
        checkpoint.seed = checkpoint.seed or checkpoint.position
        if record[0] == SNAPSHOT:
            self._weight = 0
        self.written = self.current = checkpoint
        if notes := checkpoint.notes:
            checkpoint.notes = []
            for note in notes:
                self.note(note.kind, note.task, note.content)

    def note(self, kind: int, task: TaskKey, content: Any) -> None:
        current, position = self.current, 0
        assert current
        with self.session.adding:
            if self.at_head:
                # A node that returns the whole state should not have it stored again.
                packed = (
                    [against(current.image, content[0]), *content[1:]] if kind == DONE else content
                )
                position = self._add([kind, task, packed])
            current.notes.append(Note(kind, task, content, position))

    def amend(self, image: Image, due: Due | None = None) -> None:
        """Change the current checkpoint without making a new one."""
        current = self.current
        assert current
        with self.session.adding:
            if self.at_head and ((changes := changes_between(current.image, image)) or due):
                self._add([AMEND, changes, due and pack_due(due, image)])
            current.image, current.due = image, due or current.due

    def _support(self, position: int) -> tuple[Image, tuple[str, int]] | None:
        """Its image and last row, if a snapshot at `position` (0 for the next) would follow it."""
        with self.session.adding:
            if self.written and not 0 < position <= self._last_row:
                return self.written.image, (self.ns, self._last_row)
        return None

    def _add(self, record: list[Any], position: int = 0) -> int:
        payload = dumps(record)
        self._weight += len(payload) + ROW_WEIGHT
        self._last_row = self.session.add(self.ns, payload, position)
        return self._last_row

    def _outweighs(self, image: Image) -> bool:
        """Whether the chain has grown well past the state. Appends alone never make it so."""
        size = len(dumps(list(image.values())))
        self._limit = max(_LIGHT_CHAIN, size * _CHAIN_TO_STATE)
        return self._weight > max(_LIGHT_CHAIN, size * (_CHAIN_TO_STATE - 1))


def _own_copy(checkpoint: Checkpoint) -> Checkpoint:
    return replace(checkpoint, notes=list(checkpoint.notes))
