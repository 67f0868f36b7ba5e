"""One of LangGraph's threads as the rows of a log, checked by reading them back."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.codec import dumps, freeze
from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.records import META, SOURCES, Checkpoint, Note
from stepgraph.checkpoint.log.session import Session
from stepgraph.checkpoint.log.writing import Log
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.compat.importing.graphs import Graphs
from stepgraph.compat.importing.nesting import nest, nodes_in, origin_of
from stepgraph.compat.importing.notes import notes_on, results_taken_by
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.saved import Saved
from stepgraph.compat.importing.schedule import schedule, starter_of
from stepgraph.compat.importing.state import States, add_trail
from stepgraph.compat.importing.steps import Space, Step
from stepgraph.compat.importing.tasks import identify, refuse_unknown_tasks
from stepgraph.constants import START
from stepgraph.engine.imported import UNVALIDATED

NEW_IDS = "Some checkpoints were made too close together to keep their ids."

_NOT_LABELS = frozenset({"source", "step", "parents", "writes", "counters_since_delta_snapshot"})


@dataclass
class Translation:
    rows: list[Row] = field(default_factory=list)
    dropped_labels: set[str] = field(default_factory=set)
    remarks: set[str] = field(default_factory=set)


class _Placing(Session):
    """Puts each row where it is told to, rather than at the present time."""

    next_position = 0

    def add(self, ns: str, payload: bytes, position: int = 0) -> int:
        return super().add(ns, payload, self.next_position)


def translate(
    thread_id: str,
    checkpoints: Sequence[Saved],
    graphs: Graphs,
    labels: Collection[str],
    serde: Any,
) -> Translation:
    made = Translation()
    steps = _steps(checkpoints, graphs, made.remarks)
    entries = _in_order(steps)
    for step in steps:
        step.image.update({META: _meta(step, labels), UNVALIDATED: True})
        made.dropped_labels.update(step.saved.metadata.keys() - _NOT_LABELS - {*labels})
        if step.position != step.seed:
            made.remarks.add(NEW_IDS)
    session = _Placing(InMemorySaver(serde=serde), thread_id, "exit")
    logs = {step.space: Log(session, step.space.name, None) for step in steps}
    written: dict[Step, Checkpoint] = {}
    for session.next_position, step, note in entries:
        if note:
            logs[step.space].note(note.kind, note.task, note.content)
        else:
            written[step] = _checkpoint(step)
            lasts = ids.is_stateful(step.space.name)
            took_input = step.outer and not lasts and list(step.by) == [START]
            outer = logs[step.outer.space] if step.outer and took_input else None
            logs[step.space].step(written[step], None, results_taken_by(step), outer)
    session.flush()
    for space in logs:
        _verify(session, space, [written[step] for step in space.steps])
        made.rows += session.reader.rows(space.name)
    made.rows.sort(key=lambda row: row.position)
    return made


def _steps(checkpoints: Sequence[Saved], graphs: Graphs, remarks: set[str]) -> list[Step]:
    grouped: dict[str, list[Saved]] = {}
    for saved in checkpoints:
        grouped.setdefault(saved.ns, []).append(saved)
    outermost_first = sorted(grouped, key=lambda ns: len(nodes_in(ns)))
    spaces = {ns: Space(ns, grouped[ns]) for ns in outermost_first}
    for space in spaces.values():
        starter, states = starter_of(space, graphs), States(space, graphs, remarks)
        for step in space.parents_first():
            schedule(step, starter)
            identify(step, starter)
        if space.ns:
            nest(space, spaces)
        if space.steps[-1].is_live:
            refuse_unknown_tasks(space.steps[-1])
        for step in space.parents_first():
            states.fill(step, keep_input=starter != START)
            if space.ns:
                add_trail(step)
    if len({space.name for space in spaces.values()}) < len(spaces):
        raise NotCarried("Two of its stateful subgraphs would share one state here.")
    return [step for space in spaces.values() for step in space.steps]


def _in_order(steps: list[Step]) -> list[tuple[int, Step, Note | None]]:
    """Each row with its position. Of notes that follow one step, a subgraph's come first."""
    timed: list[tuple[tuple[int, int, int], Step, Note | None]] = []
    for step in steps:
        depth = len(nodes_in(step.saved.ns))
        timed.append(((step.seed, 0, depth), step, None))
        timed += (((n.after, 1 + n.late, -depth), step, n.note) for n in notes_on(step))
    timed.sort(key=lambda entry: entry[0])
    entries, position = [], 0
    for (time, _, _), step, note in timed:
        position = max(time, position + 1)
        entries.append((position, step, note))
        if note is None:
            step.position = position
    return entries


def _meta(step: Step, labels: Collection[str]) -> Any:
    parents: dict[str, str] = {}
    outer = step.outer
    while outer:
        parents = {outer.space.name: ids.checkpoint_id(outer.position), **parents}
        outer = outer.outer
    kept = {n: v for n, v in step.saved.metadata.items() if n in labels and n not in _NOT_LABELS}
    return freeze([kept, parents, origin_of(step)])


def _checkpoint(step: Step) -> Checkpoint:
    parent = step.parent.position if step.parent else 0
    source = step.source if step.source in SOURCES else "update"
    place = step.space.name, step.position, parent
    return Checkpoint(*place, step.number, source, step.seed, step.by, step.due, step.image)


def _verify(session: Session, space: Space, wanted: list[Checkpoint]) -> None:
    found = map(_content, session.reader.history(space.name))
    if any(next(found, None) != _content(checkpoint) for checkpoint in reversed(wanted)):
        raise NotCarried("It did not read back as it was written. This is a fault in stepgraph.")


def _content(checkpoint: Checkpoint) -> bytes:
    place = checkpoint.position, checkpoint.parent, checkpoint.number, checkpoint.seed
    due = checkpoint.due.nodes, checkpoint.due.sends
    return dumps([place, due, sorted(checkpoint.image.items()), checkpoint.notes])
