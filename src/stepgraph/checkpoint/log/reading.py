"""Rebuilding checkpoints from rows, at a cost that follows the state and not the history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from operator import attrgetter
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple

from stepgraph.checkpoint.codec import LIST, Tree, dumps, loads, seal, unseal
from stepgraph.checkpoint.delta import Delta, apply_all, replaced
from stepgraph.checkpoint.log import shapes
from stepgraph.checkpoint.log.records import (
    AMEND,
    DONE,
    SNAPSHOT,
    SOURCES,
    STEP,
    Changes,
    Checkpoint,
    Image,
    Note,
    unpack_due,
    upon,
)
from stepgraph.errors import CorruptDataError

if TYPE_CHECKING:
    from stepgraph.checkpoint.base import BaseCheckpointSaver, Row

ROW_WEIGHT = 200
"""What reading a row costs besides its bytes, counted in bytes."""
_FIRST_PAGE, _LARGEST_PAGE = 32, 4096
_LARGEST_BLOCK = 256


class Record(NamedTuple):
    position: int
    weight: int
    parts: list[Any]

    @property
    def is_step(self) -> bool:
        return self.parts[0] in (STEP, SNAPSHOT)

    @property
    def is_note(self) -> bool:
        return self.parts[0] not in (STEP, SNAPSHOT, AMEND)

    @property
    def seed(self) -> int:
        return self.parts[5] or self.position

    @property
    def leans_on(self) -> tuple[str, int] | None:
        """For a subgraph's snapshot, the row of its parent that it is written against."""
        return self.parts[9] if self.parts[0] == SNAPSHOT else None


class Reader:
    """Reads one thread."""

    def __init__(self, saver: BaseCheckpointSaver, thread_id: str) -> None:
        self.saver = saver
        self.thread_id = thread_id
        self.cipher = getattr(saver.serde, "cipher", None)
        self._images: dict[str, tuple[range, Image]] = {}
        """For each parent, the image that was last leant on, and the rows over which it holds."""
        self._remembering = RLock()

    def seal(self, ns: str, position: int, payload: bytes) -> bytes:
        return seal(payload, self.cipher, self._context(ns, position) if self.cipher else b"")

    def unseal(self, row: Row) -> bytes:
        return unseal(
            row.data, self.cipher, self._context(row.ns, row.position) if self.cipher else b""
        )

    def _context(self, ns: str, position: int) -> bytes:
        """Ties an encrypted row to its place, so that it cannot be moved to another."""
        return dumps([self.thread_id, ns, position])

    def latest(self, ns: str, upto: int | None = None) -> Checkpoint | None:
        """The namespace as it stood at position `upto`, or stands now."""
        return self.checkpoint_of(ns, self.chain(ns, upto))

    def at(self, ns: str, position: int) -> Checkpoint | None:
        """The checkpoint with this position, with all that was later noted on it."""
        found = next(self.history(ns, position), None)
        return found if found and found.position == position else None

    def history(self, ns: str, upto: int | None = None) -> Iterator[Checkpoint]:
        """The checkpoints at or below `upto`, newest first, each rebuilt when it is asked for."""
        with self._decoding():
            end = None if upto is None else self._next_step(ns, upto)
            later, block = None, 2
            while chain := self.chain(ns, end):
                steps = [index for index, record in enumerate(chain) if record.is_step]
                end = chain[0].position - 1
                while steps:
                    first = steps[-block:][0]
                    for checkpoint, results in reversed(self._replay(ns, chain, first)):
                        if later and later[0] == checkpoint.position:
                            checkpoint.results = later[1]
                        later = checkpoint.parent, results
                        if upto is None or checkpoint.position <= upto:
                            yield checkpoint
                    del steps[-block:], chain[first:]
                    block = min(block * 4, _LARGEST_BLOCK)

    def chain(self, ns: str, upto: int | None) -> list[Record]:
        """The records from the last snapshot at or below `upto`, oldest first."""
        records: list[Record] = []
        size = _FIRST_PAGE
        while rows := self.saver.read_back(self.thread_id, ns, upto, size):
            for row in rows:
                records.append(self._record(row))
                if records[-1].parts[0] == SNAPSHOT:
                    return records[::-1]
            upto, size = rows[-1].position - 1, min(size * 8, _LARGEST_PAGE)
        if records:
            raise self._damaged()
        return records

    def rows(self, ns: str, start: int = 0) -> Iterator[Row]:
        """The rows from position `start` on, oldest first."""
        after, size = start - 1, 4
        while rows := self.saver.read_on(self.thread_id, ns, after, size):
            yield from rows
            if len(rows) < size:
                return
            after, size = rows[-1].position, min(size * 8, _LARGEST_PAGE)

    def records(self, ns: str, start: int = 0) -> Iterator[Record]:
        return map(self._record, self.rows(ns, start))

    def checkpoint_of(self, ns: str, chain: Sequence[Record]) -> Checkpoint | None:
        """The last checkpoint of a chain."""
        if not chain:
            return None
        last = next(i for i in reversed(range(len(chain))) if chain[i].is_step)
        with self._decoding():
            return self._replay(ns, chain, last)[0][0]

    def _next_step(self, ns: str, after: int) -> int | None:
        return next((r.position for r in self.records(ns, after + 1) if r.is_step), None)

    def _replay(self, ns: str, chain: Sequence[Record], first: int) -> list[tuple[Checkpoint, Any]]:
        """The checkpoints from `chain[first]` on, each with the results that it took."""
        image = _changed(self._whole(chain[0]), [_changes(r) for r in chain[1:first]])
        previous = chain[0].position
        if first:
            previous = next(chain[i].position for i in reversed(range(first)) if chain[i].is_step)
        found: list[tuple[Checkpoint, Any]] = []
        for record in chain[first:]:
            kind, *parts = record.parts
            if kind != SNAPSHOT:
                image = _changed(image, [_changes(record)])
            if record.is_step:
                fields = shapes.checked(parts[1:8], shapes.STEP_FIELDS)
                parent, number, source, seed, by, due, results = fields
                parent = previous if parent is None else parent
                previous = at = record.position
                due = unpack_due(due, image)
                checkpoint = Checkpoint(
                    ns, at, parent, number, SOURCES[source], seed or at, by, due, image
                )
                found.append((checkpoint, [(key, _writes(r, image)) for key, r in results]))
            elif kind == AMEND:
                checkpoint.image = image
                if parts[1] is not None:
                    checkpoint.due = unpack_due(shapes.checked(parts[1], shapes.DUE), image)
            else:
                task, content = shapes.checked(parts, shapes.NOTES[kind])
                if kind == DONE:
                    content = [upon(image, content[0]), *content[1:]]
                checkpoint.notes.append(Note(kind, task, content, record.position))
        return found

    def _whole(self, snapshot: Record) -> Image:
        """A snapshot's image. A subgraph's first may lean on an earlier row of its parent."""
        base: Image = {}
        if leans_on := shapes.checked(snapshot.leans_on, shapes.SUPPORT):
            if leans_on[1] >= snapshot.position:
                raise self._damaged()
            base = self._image_at(*leans_on)
        return upon(base, snapshot.parts[1])

    def _image_at(self, ns: str, row: int) -> Image:
        """A parent's image. The subgraphs of a wide step all lean on one, which is read once."""
        with self._remembering:
            rows, image = self._images.get(ns, (range(0), {}))
            if row not in rows:
                chain = self.chain(ns, row)
                if not (checkpoint := self.checkpoint_of(ns, chain)):
                    raise self._damaged()
                first = next(record for record in reversed(chain) if not record.is_note).position
                notes = takewhile(attrgetter("is_note"), self.records(ns, row + 1))
                last = max((note.position for note in notes), default=row)
                _, image = self._images[ns] = range(first, last + 1), checkpoint.image
            return image

    def _record(self, row: Row) -> Record:
        parts = loads(self.unseal(row))
        if type(parts) is not list or not parts:
            raise self._damaged()
        return Record(row.position, len(row.data) + ROW_WEIGHT, parts)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise self._damaged() from error

    def _damaged(self) -> CorruptDataError:
        return CorruptDataError(f"Thread {self.thread_id!r} is damaged: its records do not fit.")


def _changes(record: Record) -> Changes:
    return record.parts[1] if record.parts[0] in (STEP, AMEND) else {}


def _changed(image: Image, series: Sequence[Changes]) -> Image:
    """`image` after a series of changes, going over each key's tree only once."""
    image = dict(image)
    pending: dict[str, list[Delta]] = {}
    for changes in series:
        for name, delta in changes.items():
            if delta is None:
                image.pop(name, None)
                pending.pop(name, None)
            elif replaced(delta):
                pending[name] = [delta]
            else:
                pending.setdefault(name, []).append(delta)
    for name, deltas in pending.items():
        image[name] = apply_all(image.get(name), deltas)
    return image


def _writes(result: dict[str, Any], image: Image) -> dict[str, list[Tree]]:
    """A result names its writes where the image has them: all of a value, or its last n items."""
    writes = {}
    for name, write in result.items():
        if write is None:
            write = [image[name]]
        elif type(write) is int:
            write = [[LIST, *image[name][len(image[name]) - write :]]]
        writes[name] = write
    return writes
