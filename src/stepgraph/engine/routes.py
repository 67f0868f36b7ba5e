"""Where a task goes next: taking its gotos and its routers' choices, and checking each."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph.constants import END
from stepgraph.types import Send

if TYPE_CHECKING:
    from stepgraph.engine.plan import Router
    from stepgraph.engine.task import Task


def go_to(task: Task, targets: Any) -> None:
    """Take the `goto` of a `Command`."""
    node, plan = task.node, task.run.plan
    if is_name := type(targets) is str and targets in plan.routes:
        task.next += plan.routes[targets]
    else:
        follow(task, targets, None)
    declared = node.spec.ends
    if declared and not (is_name and targets in declared) and "undeclared-goto" in plan.checks:
        for target in _each(targets):
            name = target.node if isinstance(target, Send) else target
            if name not in declared and name != END:
                raise rules.undeclared_goto(node.name, name, declared)
    if (node.successors or node.joins) and "double-dispatch" in plan.checks:
        also = node.successors[0] if node.successors else node.joins[0].target
        raise rules.double_dispatch(node.name, also.name)
    task.chosen = len(task.next), len(task.sends)


def follow(task: Task, choices: Any, router: Router | None) -> None:
    """Take a node's name, a `Send`, or a list of them."""
    plan = task.run.plan
    routes = router.routes if router else plan.routes
    sends = []
    for choice in _each(choices):
        if isinstance(choice, Send):
            if choice.node in plan.nodes:
                sends.append(choice)
            elif "dead-end" in plan.checks:
                raise rules.dead_end(task.node.name, choice.node, plan.nodes, how="sends to")
        elif isinstance(choice, Hashable) and choice in routes:
            task.next += routes[choice]
        elif "dead-end" in plan.checks or (router and router.spec.mapped):
            known = [name for name in routes if name != END]
            how = "has a router that returns" if router else "goes to"
            raise rules.dead_end(task.node.name, choice, known, how=how)
    if sends:
        task.sends = [*task.sends, *sends]


def _each(choices: Any) -> Sequence[Any]:
    return choices if isinstance(choices, (list, tuple)) else (choices,)
