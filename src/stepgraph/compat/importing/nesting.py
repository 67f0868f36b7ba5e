"""Which task ran each subgraph. Its namespace here and its `origin` are made of that task's id."""

from __future__ import annotations

from collections.abc import Mapping

from stepgraph.checkpoint.log import ids
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.steps import Attempt, Space, Step
from stepgraph.engine.machine import stateful_ns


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
    if outer := next((step.outer for step in space.steps if step.caller), None):
        parts = [*outer.space.name.split("|"), *_callers(space, outer), _ordinal(space)]
        space.name = "|".join(filter(None, parts if task_id else stateful_ns(parts)))


def _callers(space: Space, outer: Step) -> list[str]:
    """The parts of a namespace for a task of `outer`, and for each `@task` from there on."""
    named = [part for part in space.ns.split("|") if not part.isdigit()]
    parts: list[str] = []
    for part in named[len(nodes_in(outer.saved.ns)) :]:
        node, _, id = part.partition(":")
        task = outer.by_id.get(id) or (None if parts else outer.tasks.get(node))
        if parts and node.startswith(("__error_handler__", "__default_error_handler__")):
            node = f"__error_handler__{parts.pop().partition(':')[0]}"  # in the failed node's place
        parts.append(f"{node}:{ids.task_id(outer.seed, task.key if task else id)}")
    return parts


def origin_of(step: Step) -> str | None:
    if not (step.outer and step.caller):
        return None
    return f"{ids.task_id(step.outer.seed, step.caller.key)}:{_ordinal(step.space) or 0}"


def _ordinal(space: Space) -> str:
    last = space.ns.rpartition("|")[2]
    return last if last.isdigit() else ""


def _outer_step(step: Step, spaces: Mapping[str, Space]) -> Step | None:
    """A namespace has a part for each `@task` on the way, and those have no checkpoints."""
    own = nodes_in(step.saved.ns)
    parents = step.saved.metadata.get("parents") or {}
    around = [ns for ns in parents if nodes_in(ns) == own[:-1][: len(nodes_in(ns))]]
    if not around:
        return step.parent and step.parent.outer
    id = parents[max(around, key=lambda ns: len(nodes_in(ns)))]
    return next(
        (spaces[ns].by_id[id] for ns in around if ns in spaces and id in spaces[ns].by_id), None
    )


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
        if node in outer.tasks and len(nodes_in(space.ns)) == len(nodes_in(outer.saved.ns)) + 1:
            # Its id was not worked out, for want of a join that never ran.
            return outer.tasks[node]
        return outer.calls.setdefault(task_id, Attempt(task_id, key=task_id))
    tasks = [task for task in outer.tasks.values() if task.name == node]
    asked = {q.id for task in space.steps[-1].tasks.values() for q in task.questions}
    calls = [call for call in outer.calls.values() if asked & {q.id for q in call.questions}]
    return tasks[0] if tasks else max(calls, key=lambda call: len(call.path), default=None)
