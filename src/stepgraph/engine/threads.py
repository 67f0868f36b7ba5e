"""Finding the checkpoint that a call starts from. Everything here may block on the database."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from stepgraph.checkpoint.codec import freeze, thaw
from stepgraph.checkpoint.log import ids, shapes, travel
from stepgraph.checkpoint.log.records import (
    ANSWERED,
    ASKED,
    DONE,
    INPUT,
    META,
    Checkpoint,
    Note,
)
from stepgraph.checkpoint.log.session import Session
from stepgraph.checkpoint.log.writing import Log
from stepgraph.constants import START
from stepgraph.engine import configs
from stepgraph.engine.journal import Journal
from stepgraph.errors import InvalidUpdateError, UnstorableError
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.engine.machine import Run
    from stepgraph.types import Durability


class Address(NamedTuple):
    """Where a config points."""

    thread_id: str
    ns: str = ""
    position: int | None = None
    outer: Mapping[str, str] = {}
    """The checkpoint ids of the graphs around a subgraph, by namespace."""

    @classmethod
    def of(cls, configurable: Mapping[str, Any]) -> Address:
        if (thread_id := configurable.get("thread_id")) is None:
            raise ValueError(
                "Checkpointer requires one or more of the following 'configurable' keys: "
                'thread_id. Pass config={"configurable": {"thread_id": "..."}}.'
            )
        if configs.TASK in configurable:  # a node's own config, which says where the node is
            return cls(str(thread_id))
        checkpoint = configurable.get("checkpoint_id")
        return cls(
            str(thread_id),
            configurable.get("checkpoint_ns") or "",
            ids.position_of(checkpoint) if checkpoint else None,
            configurable.get("checkpoint_map") or {},
        )


class Meta(NamedTuple):
    """What a checkpoint says of the call that made it."""

    labels: dict[str, Any]
    parents: dict[str, str]
    origin: str | None

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Meta:
        if META not in checkpoint.image:
            return cls({}, {}, None)
        return cls(*shapes.checked(thaw(checkpoint.image[META]), shapes.META_ENTRY))


def open_thread(
    run: Run, saver: BaseCheckpointSaver, durability: Durability, input: Any
) -> Journal:
    address = Address.of(run.configurable)
    session = Session(saver, address.thread_id, durability)
    log = session.log("")
    if address.position is not None:
        target = find(session, address.ns, address.position)
        if input is None or isinstance(input, Command):
            _go_back(session, target, resuming=input is not None and input.resumes)
        else:
            branch_from(log, target)
        session.flush()
    return Journal(run, log, labels_of(run.config))


def open_subgraph(run: Run, outer: Journal) -> Journal:
    ns, session = "|".join(run.ns), outer.session
    if run.graph.checkpointer is True:
        if ns in session.busy:
            raise InvalidUpdateError(
                f"The subgraph at '{ns}' is compiled with checkpointer=True, so it has one state, "
                "and two tasks are running it at once. Give each its own node, or drop that option."
            )
        session.busy.add(ns)
        log = session.log(ns)
    elif ns in outer.log.children:
        log = outer.log.children[ns]
        if log.current and not log.current.due.named():  # a retry wants a new result, not the last
            log = outer.log.children[ns] = Log(session, ns, None)
    else:
        log = outer.log.children[ns] = session.log(ns) if outer.resumed else Log(session, ns, None)
    return Journal(run, log, outer.labels)


def labels_of(config: configs.Config) -> dict[str, Any]:
    """The caller's metadata, less what describes a node and what cannot be stored."""
    labels = {}
    for name, value in config.get("metadata", {}).items():
        if name not in configs.ADDRESS and not name.startswith("langgraph_"):
            try:
                freeze(value)
            except UnstorableError:
                continue
            labels[name] = value
    return labels


def find(session: Session, ns: str, position: int) -> Checkpoint:
    if found := session.reader.at(ns, position):
        return found
    raise ValueError(
        f"Thread {session.thread_id!r} has no checkpoint {ids.checkpoint_id(position)}. It may "
        "have been pruned; get_state_history lists those that remain."
    )


def is_head(session: Session, checkpoint: Checkpoint) -> bool:
    current = session.log(checkpoint.ns).current
    return bool(current and current.position == checkpoint.position)


def branch_from(log: Log, target: Checkpoint) -> None:
    """Make `target` what the next checkpoint follows from."""
    if target.ns != log.ns:
        raise ValueError("A subgraph's checkpoint can be continued, but cannot take a new input.")
    if not is_head(log.session, target):
        travel.rewind_subgraphs(log.session, target.position, within=log.ns)
        log.current = target


def replay_of(checkpoint: Checkpoint) -> Checkpoint:
    """A fork whose tasks start anew. START cannot be run again, so it keeps its input."""
    inputs = [note for note in checkpoint.notes if note.kind == INPUT]
    inputs += [Note(INPUT, START, writes) for key, writes in checkpoint.results if key == START]
    return travel.fork(checkpoint, inputs[-1:], same_tasks=False)


def _go_back(session: Session, target: Checkpoint, *, resuming: bool) -> None:
    """Make the thread's head a fork of `target`, unless it can simply go on from there."""
    outer = [find(session, ns, ids.position_of(at)) for ns, at in Meta.of(target).parents.items()]
    if all(is_head(session, checkpoint) for checkpoint in (target, *outer)):
        untouched = not (outer and any(note.kind in (DONE, ANSWERED) for note in target.notes))
        if (
            resuming
            or not target.due.named()
            or (target.source in ("update", "fork") and untouched)
        ):
            return
    pauses = [note.position for note in target.notes if note.kind == ASKED]
    if resuming and pauses:
        moment = pauses[-1]
        copy = travel.fork(target, _until(target, moment), same_tasks=True)
    else:
        moment = target.parent if outer and target.source == "update" else target.position
        copy = replay_of(target)
    forks = {c.ns: travel.fork(c, _until(c, moment), same_tasks=True) for c in outer}
    forks[target.ns] = copy
    root = forks.pop("")
    travel.rewind_subgraphs(session, moment, [root.seed] if root.seed else [], forks)
    if outer and resuming:
        root.notes += _still_asked(outer[0], target)
    session.log("").step(root)


def _until(checkpoint: Checkpoint, moment: int) -> list[Note]:
    return [note for note in checkpoint.notes if note.position <= moment]


def _still_asked(root: Checkpoint, target: Checkpoint) -> list[Note]:
    """The note by which the outermost graph passed on a subgraph's last questions."""
    asked = {question[0] for questions in target.questions().values() for question in questions}
    notes = [n for n in root.notes if n.kind == ASKED and any(q[0] in asked for q in n.content)]
    return notes[-1:]
