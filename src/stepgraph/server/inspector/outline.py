"""A thread's steps without their states, so at a cost that does not follow the state's size."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from stepgraph.checkpoint.codec import loads
from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.reading import Reader
from stepgraph.checkpoint.log.records import (
    AMEND,
    ASKED,
    DONE,
    FAILED,
    SNAPSHOT,
    SOURCES,
    STEP,
    Checkpoint,
    Due,
    Note,
)
from stepgraph.checkpoint.log.stored import StoredStep
from stepgraph.engine.graph import Graph
from stepgraph.engine.snapshots import own_ns

Json = dict[str, Any]


def bare_steps(reader: Reader, ns: str, start: int = 0) -> Iterator[Checkpoint]:
    """The checkpoints from position `start` on, with their notes and with empty images."""
    step: Checkpoint | None = None
    for record in reader.records(ns, start):
        kind, *parts = record.parts
        if record.is_step:
            if step:
                yield step
            _, parent, number, source, _, by, due = parts[:7]
            if parent is None:
                parent = step.position if step else _step_before(reader, ns, record.position)
            place = ns, record.position, parent, number
            step = Checkpoint(*place, SOURCES[source], record.seed, by, Due(*due), {})
        elif step and kind != AMEND:
            step.notes.append(Note(kind, parts[0], parts[1], record.position))
        elif step and parts[1] is not None:
            step.due = Due(*parts[1])
    if step:
        yield step


def _step_before(reader: Reader, ns: str, position: int) -> int:
    while rows := reader.saver.read_back(reader.thread_id, ns, position - 1, 8):
        for row in rows:
            if loads(reader.unseal(row))[0] in (STEP, SNAPSHOT):
                return row.position
        position = rows[-1].position
    return 0


class Stopwatch:
    """A step lasts from its parent or from its run's start, so that a pause is not counted."""

    def __init__(self, runs: Sequence[tuple[int, str]]) -> None:
        """Each run is the log's head when it began, and the time at which it was due."""
        self._runs = sorted(runs)

    def seconds(self, step: Checkpoint) -> float | None:
        run = bisect_left(self._runs, (step.position,)) - 1
        if step.source != "loop" or not step.parent or run < 0:
            return None
        ticks = step.position - max(step.parent, position_at(self._runs[run][1]))
        return round(max(ticks, 0) / ids.TICKS_A_SECOND, 6)


@lru_cache(maxsize=8)
def position_at(time: str) -> int:
    since = datetime.fromisoformat(time) - ids.time_of(0)
    return (since.days * 86400 + since.seconds) * ids.TICKS_A_SECOND + since.microseconds * 10


def row_of(step: Checkpoint, stopwatch: Stopwatch) -> Json:
    """A line of the timeline."""
    row: Json = {
        "id": step.id,
        "parent": ids.checkpoint_id(step.parent) if step.parent else None,
        "number": step.number,
        "source": step.source,
        "by": step.by,
        "next": [name for _, name in step.due.named()],
        "seconds": stopwatch.seconds(step),
    }
    if kinds := {note.kind for note in step.notes}:
        row |= {"asked": ASKED in kinds, "failed": FAILED in kinds}
    return row


def tasks_of(reader: Reader, graph: Graph, step: Checkpoint) -> Iterator[Json]:
    """The tasks that a step left due, with what the log says became of each."""
    outcomes = step.outcomes()
    for key, name in step.due.named():
        note = outcomes.get(key)
        yield {
            "node": name,
            "status": _STATUS[note.kind] if note else "due",
            "error": ": ".join(note.content[1:3]) if note and note.kind == FAILED else None,
            "ns": _inner_ns(reader, graph, step, key, name),
        }


_STATUS = {DONE: "done", FAILED: "failed", ASKED: "asking"}


def unfinished(reader: Reader, graph: Graph, head: Checkpoint) -> Iterator[Json]:
    """Those of the head, and of the subgraphs that they are in, named as in the drawing."""
    for task in tasks_of(reader, graph, head):
        if task["status"] == "done":
            continue
        yield task
        if task["ns"] and (inner := reader.latest(task["ns"])):
            for each in unfinished(reader, graph.subgraphs[task["node"]], inner):
                yield each | {"node": f"{task['node']}:{each['node']}"}


def questions_of(step: Checkpoint) -> list[Json]:
    return [
        {"id": each.id, "value": each.value, "schema": each.response_schema}
        for each in StoredStep(step).questions
    ]


def _inner_ns(reader: Reader, graph: Graph, step: Checkpoint, key: Any, name: str) -> str | None:
    """Where a task's subgraph has written, if it has."""
    if (inner := graph.subgraphs.get(name)) is None:
        return None
    ns = own_ns(inner, f"{step.ns}|{name}:{ids.task_id(step.seed, key)}".removeprefix("|"))
    return ns if reader.saver.read_on(reader.thread_id, ns, 0, 1) else None
