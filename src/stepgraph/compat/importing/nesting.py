"""Which task ran each subgraph. Its namespace here, and its `origin`, are made of that task's id."""

from __future__ import annotations

from collections.abc import Mapping

from stepgraph.checkpoint.log import ids
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.steps import Attempt, Space, Step


def nodes_in(ns: str) -> list[str]:
    """The nodes that a namespace lies within. A number counts the graphs that one has called."""
    return [part.partition(":")[0] for part in ns.split("|") if part and not part.isdigit()]


def nest(space: Space, spaces: Mapping[str, Space]) -> None:
    """Tie a subgraph's steps to those of the graph around it, which has been nested already."""
    *_, last = (part for part in space.ns.split("|") if not part.isdigit())
    node, _, task_id = last.partition(":")
    for step in space.parents_first():
        step.outer = _outer_step(step, spaces)
        if not task_id and not step.following and step.due.named():
            step.outer = _carried_on(step.outer, node)
        if step.outer:
            step.caller = _caller(step.outer, node, task_id, space)
            step.outer.inner.setdefault(step.caller, []).append(step)
    head = space.steps[-1]
    if head.is_live and head.due.named() and not head.caller:
        raise NotCarried(
            f"The subgraph in '{node}' is unfinished, and the task that ran it cannot be "
            "identified. Let LangGraph finish that step, then import again."
        )
    if task_id and (known := next((step for step in space.steps if step.caller), None)):
        assert known.outer
        own = f"{node}:{_caller_id(known)}"
        space.name = "|".join(filter(None, [known.outer.space.name, own, _ordinal(space)]))


def origin_of(step: Step) -> str | None:
    return step.caller and f"{_caller_id(step)}:{_ordinal(step.space) or 0}"


def _caller_id(step: Step) -> str:
    assert step.outer
    assert step.caller
    return ids.task_id(step.outer.seed, step.caller.key)


def _ordinal(space: Space) -> str:
    last = space.ns.rpartition("|")[2]
    return last if last.isdigit() else ""


def _outer_step(step: Step, spaces: Mapping[str, Space]) -> Step | None:
    around = nodes_in(step.saved.ns)[:-1]
    for ns, id in (step.saved.metadata.get("parents") or {}).items():
        if ns in spaces and nodes_in(ns) == around:
            return spaces[ns].by_id.get(id)
    return step.parent and step.parent.outer


def _carried_on(outer: Step | None, node: str) -> Step | None:
    """A stateful subgraph goes on where it paused, even if the graph around it was edited since."""
    while outer and (later := outer.following) and later.parent is outer:
        if later.source not in ("update", "fork") or node not in later.tasks:
            break
        outer = later
    return outer


def _caller(outer: Step, node: str, task_id: str, space: Space) -> Attempt | None:
    if task_id:
        if found := outer.calls.get(task_id) or outer.by_id.get(task_id):
            return found
        if node in outer.tasks:  # its id was not worked out, for want of a join that never ran
            return outer.tasks[node]
        return outer.calls.setdefault(task_id, Attempt(task_id, key=task_id))
    tasks = [task for task in outer.tasks.values() if task.name == node]
    asked = {q.id for task in space.steps[-1].tasks.values() for q in task.questions}
    calls = [call for call in outer.calls.values() if asked & {q.id for q in call.questions}]
    return tasks[0] if tasks else max(calls, key=lambda call: len(call.path), default=None)
