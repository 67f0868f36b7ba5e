"""Dropping a thread's old checkpoints. What is kept reads exactly as it did."""

from __future__ import annotations

from collections.abc import Iterator

from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.codec import dumps
from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.reading import Reader, Record
from stepgraph.checkpoint.log.records import SNAPSHOT, against

_ALL = 2**63 - 1


def prune(reader: Reader, keep_last: int | None, before: int | None) -> int:
    """Drop the steps that are beyond the last `keep_last`, and older than the position `before`.

    The head is always kept, and with each step the subgraphs that it ran. Returns how many went.
    """
    saver, thread_id = reader.saver, reader.thread_id
    head = saver.head(thread_id)
    steps = [(record.position, record.seed) for record in reader.records("") if record.is_step]
    count = len(steps) - (keep_last or 1)
    if before is not None:
        count = min(count, sum(position < before for position, _ in steps))
    if count <= 0:
        return 0
    starts = _first_rows(reader, steps[count:])
    rewritten = [row for ns in starts for row in _made_whole(reader, ns, starts)]
    saver.rewrite(thread_id, head, rewritten, list(starts.items()))
    saver.recent.pop(thread_id, None)
    return count


def _first_rows(reader: Reader, kept: list[tuple[int, int]]) -> dict[str, int]:
    """The position from which each namespace is kept."""
    starts = {"": kept[0][0]}
    # An edit goes on with the tasks of an earlier step, whose subgraphs are older than it is.
    oldest = min(seed for _, seed in kept)
    marks = {ids.seed_mark(seed) for _, seed in kept}
    for ns in reader.saver.namespaces(reader.thread_id):  # parents sort before their children
        if not ns:
            continue
        if ids.is_stateful(ns):
            then = reader.latest(ns, oldest)
            starts[ns] = then.position if then else 0
        else:
            starts[ns] = 0 if marks.issuperset(ids.marks_in(ns)) else _ALL
        records = reader.records(ns, starts[ns]) if starts[ns] != _ALL else ()
        marks.update(ids.seed_mark(record.seed) for record in records if record.is_step)
    return starts


def _made_whole(reader: Reader, ns: str, starts: dict[str, int]) -> Iterator[Row]:
    """Snapshots in place of the kept steps that need a row which is to be dropped."""
    if starts[ns] == _ALL:
        return
    for record in reader.records(ns, starts[ns]):
        leans_on = record.leans_on
        if record.position == starts[ns] or (leans_on and leans_on[1] < starts[leans_on[0]]):
            yield _as_snapshot(reader, ns, record, starts[ns])


def _as_snapshot(reader: Reader, ns: str, record: Record, start: int) -> Row:
    checkpoint = reader.latest(ns, record.position)
    assert checkpoint
    parent = checkpoint.parent if checkpoint.parent >= start else 0
    parts = [SNAPSHOT, against({}, checkpoint.image), parent, *record.parts[3:9], None]
    return Row(ns, record.position, reader.seal(ns, record.position, dumps(parts)))
