"""A thread as its owner sees it. These shapes exist only here: they are made on demand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Any

from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.reading import Reader
from stepgraph.checkpoint.log.records import DONE, FAILED, Checkpoint, Due, Note, TaskKey
from stepgraph.checkpoint.log.session import catch_up, latest_of
from stepgraph.constants import CONF
from stepgraph.engine import configs, resuming
from stepgraph.engine.driver import THREADS
from stepgraph.engine.events import as_result
from stepgraph.engine.images import thaw_questions, thaw_writes
from stepgraph.engine.machine import Run, stateful_ns
from stepgraph.engine.threads import Address, Meta
from stepgraph.schema.views import Values, project
from stepgraph.types import PregelTask, StateSnapshot

if TYPE_CHECKING:
    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.engine.graph import Graph


def snapshot_at(
    graph: Graph, saver: BaseCheckpointSaver, address: Address, *, subgraphs: bool
) -> StateSnapshot:
    """`graph` is the one that writes to the address."""
    catch_up(saver, address.thread_id)
    return _read(graph, Reader(saver, address.thread_id), address, subgraphs=subgraphs)


def _read(graph: Graph, reader: Reader, address: Address, *, subgraphs: bool) -> StateSnapshot:
    thread_id, ns, position = address[:3]
    checkpoint = latest_of(reader, ns) if position is None else reader.at(ns, position)
    if checkpoint is None:
        config: Any = {CONF: {"thread_id": thread_id, **({"checkpoint_ns": ns} if ns else {})}}
        return StateSnapshot({}, (), config, None, None, None, (), ())
    snapshot = _snapshot(graph, thread_id, checkpoint, latest=position is None)
    if not subgraphs:
        return snapshot
    tasks = []
    for task in snapshot.tasks:
        if inner := graph.subgraphs.get(task.name):
            at = Address(thread_id, own_ns(inner, _task_ns(ns, task.name, task.id)))
            task = task._replace(state=_read(inner, reader, at, subgraphs=True))
        tasks.append(task)
    return snapshot._replace(tasks=tuple(tasks))


def history_at(
    graph: Graph,
    saver: BaseCheckpointSaver,
    address: Address,
    filter: Mapping[str, Any] | None,
    before: int | None,
    limit: int | None,
) -> Iterator[StateSnapshot]:
    thread_id, ns, position = address[:3]
    catch_up(saver, thread_id)
    reader = Reader(saver, thread_id)
    if position is None:
        checkpoints = reader.history(ns, before and before - 1)
    else:
        checkpoints = iter([found] if (found := reader.at(ns, position)) else [])
    if filter:
        checkpoints = (c for c in checkpoints if _matches(metadata_of(c), filter))
    for checkpoint in islice(checkpoints, limit):
        yield _snapshot(graph, thread_id, checkpoint, latest=False)


def own_ns(graph: Graph, ns: str) -> str:
    return "|".join(stateful_ns(ns.split("|"))) if graph.checkpointer is True else ns


def metadata_of(checkpoint: Checkpoint, meta: Meta | None = None) -> dict[str, Any]:
    labels, parents, _ = meta or Meta.of(checkpoint)
    return {**labels, "source": checkpoint.source, "step": checkpoint.number, "parents": parents}


def config_of(thread_id: str, ns: str, position: int, parents: Mapping[str, str]) -> Any:
    address = {"thread_id": thread_id, "checkpoint_ns": ns}
    address["checkpoint_id"] = ids.checkpoint_id(position)
    if parents:
        return {CONF: {**address, "checkpoint_map": {**parents, ns: address["checkpoint_id"]}}}
    return {CONF: address}


def payload_of(run: Run, at: Checkpoint | None, values: Values) -> dict[str, Any]:
    """The `checkpoints` event for the run's current checkpoint, or for an earlier one."""
    assert run.journal
    checkpoint = at or run.journal.checkpoint
    sends = [(task.node.name, None, None) for task in run.tasks if task.send]
    due = at.due if at else Due([str(task.key) for task in run.tasks if not task.send], sends)
    seen = _snapshot(run.graph, run.thread_id or "", checkpoint, latest=False, live=(values, due))
    tasks = []
    for task in seen.tasks:
        outcome: dict[str, Any] = {"interrupts": tuple(map(asdict, task.interrupts))}
        if task.error:
            outcome = {"error": task.error}
        elif task.result:
            outcome["result"] = task.result
        tasks.append({"id": task.id, "name": task.name, **outcome, "state": task.state})
    return {
        "config": seen.config,
        "parent_config": seen.parent_config,
        "values": seen.values,
        "metadata": seen.metadata,
        "next": list(seen.next),
        "tasks": tasks,
    }


def _snapshot(
    graph: Graph,
    thread_id: str,
    checkpoint: Checkpoint,
    *,
    latest: bool,
    live: tuple[Values, Due] | None = None,
) -> StateSnapshot:
    """The `latest` snapshot shows what finished tasks wrote; one from history shows them as due."""
    outcomes = checkpoint.outcomes() if checkpoint.notes else {}
    done = {key for key in outcomes if outcomes[key].kind == DONE} if latest else set()
    values, due = live or (_values(graph, checkpoint, bool(done)), checkpoint.due)
    named = due.named()
    tasks = _tasks(graph, thread_id, checkpoint, named, outcomes, done) if named else ()
    meta = Meta.of(checkpoint)
    ns, parent = checkpoint.ns, checkpoint.parent
    return StateSnapshot(
        values=project(values, graph.plan.state.shown),
        next=tuple([name for key, name in named if key not in done]),
        config=config_of(thread_id, ns, checkpoint.position, meta.parents),
        metadata=metadata_of(checkpoint, meta),
        created_at=ids.time_of(checkpoint.position).isoformat(timespec="microseconds"),
        parent_config=config_of(thread_id, ns, parent, meta.parents) if parent else None,
        tasks=tasks,
        interrupts=tuple(q for task in tasks for q in task.interrupts) if outcomes else (),
    )


def _values(graph: Graph, checkpoint: Checkpoint, with_finished: bool) -> Values:
    if not with_finished or any(name not in graph.plan.nodes for _, name in checkpoint.due.named()):
        values, state = graph.plan.imager.values(checkpoint.image), graph.plan.state
        state.seed(values, given=state.keys)  # an import has no entry for an unwritten reducer key
        return values
    run = Run(graph, THREADS, configs.merge())
    resuming.load_values(run, checkpoint)
    run.state.seed(run.values)
    run.tasks = resuming.tasks_of(run, checkpoint)
    return run.values_so_far()


def _tasks(
    graph: Graph,
    thread_id: str,
    checkpoint: Checkpoint,
    named: Sequence[tuple[TaskKey, str]],
    outcomes: Mapping[TaskKey, Note],
    done: set[TaskKey],
) -> tuple[PregelTask, ...]:
    asked, results = checkpoint.questions() if outcomes else {}, dict(checkpoint.results)
    tasks = []
    for key, name in named:
        id, note = ids.task_id(checkpoint.seed, key), outcomes.get(key)
        writes = _writes_in(note.content) if note and note.kind == DONE else results.get(key)
        inner: Any = None
        if name in graph.subgraphs:
            ns = _task_ns(checkpoint.ns, name, id)
            inner = {CONF: {"thread_id": thread_id, "checkpoint_ns": ns}}
        task = PregelTask(
            id,
            name,
            configs.path(key, name),
            error=note.content[0] if note and note.kind == FAILED else None,
            interrupts=thaw_questions(asked[key]) if key in asked and key not in done else (),
            state=inner,
            result=None if writes is None else _result(graph, thaw_writes(writes)),
        )
        tasks.append(task)
    return tuple(tasks)


def _writes_in(outcome: Sequence[Any]) -> dict[str, Any]:
    return {name: [tree] for name, tree in outcome[0].items()} | outcome[1]  # type: ignore[no-any-return]


def _result(graph: Graph, writes: dict[str, list[Any]]) -> Any:
    keys = graph.plan.state.shown
    result = as_result(writes, keys)
    return result.get(keys) if isinstance(keys, str) else result


def _task_ns(ns: str, name: str, id: str) -> str:
    return f"{ns}|{name}:{id}" if ns else f"{name}:{id}"


def _matches(metadata: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(metadata.get(name) == value for name, value in wanted.items())
