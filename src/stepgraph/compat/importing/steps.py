"""A thread's checkpoints as a tree of steps, which the other modules fill in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.records import Due, Image, TaskKey
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.saved import BRANCH, Saved
from stepgraph.engine.imported import Place
from stepgraph.types import Interrupt


@dataclass(eq=False)
class Attempt:
    """What is stored of one of LangGraph's tasks: a node, an error handler or a `@task` call."""

    id: str
    path: str = ""
    key: TaskKey = ""
    """Its key here. A call keeps its id as its key, and a handler takes the failed task's."""
    name: str | None = None
    place: Place | None = None
    """Neither of these is stored for a call."""
    output: list[tuple[str, Any]] = field(default_factory=list)
    """Empty until it has finished."""
    questions: Sequence[Interrupt[Any]] = ()
    answers: Sequence[Any] = ()
    error: str | None = None
    handled: bool = False
    handler: Attempt | None = None

    @property
    def last(self) -> Attempt:
        """The attempt that decides how its task ended."""
        return self.handler or self


@dataclass(eq=False)
class Step:
    """A checkpoint, and the tasks that it left due."""

    saved: Saved
    space: Space
    parent: Step | None
    seed: int
    """The time in LangGraph's id, which is also its position unless that is taken."""
    position: int = 0
    following: Step | None = None
    """The next in its namespace, on whichever branch."""
    due: Due = field(default_factory=Due)
    by: Sequence[str] = ()
    image: Image = field(default_factory=dict)
    tasks: dict[TaskKey, Attempt] = field(default_factory=dict)
    by_id: dict[str, Attempt] = field(default_factory=dict)
    """Its tasks and their handlers, by LangGraph's ids."""
    calls: dict[str, Attempt] = field(default_factory=dict)
    strays: list[Attempt] = field(default_factory=list)
    """Writes of no known task, such as those of `update_state`."""
    outer: Step | None = None
    """The step of the enclosing graph in which it was made."""
    caller: Attempt | None = None
    inner: dict[Attempt | None, list[Step]] = field(default_factory=dict)
    """The steps of the subgraphs that each of its tasks ran."""

    @property
    def number(self) -> int:
        return int(self.saved.metadata.get("step", -1))

    @property
    def source(self) -> str:
        return str(self.saved.metadata.get("source", "input"))

    @property
    def follows_on(self) -> bool:
        """Whether its parent's tasks made it. Under `durability="exit"`, steps are missing."""
        parent = self.parent
        return bool(parent and self.source == "loop" and self.number == parent.number + 1)

    @property
    def is_live(self) -> bool:
        """Whether a resume goes on from it, so that nothing about it may be left in doubt."""
        if self.following:
            return False
        if not self.saved.ns:
            return True
        finished = self.caller and self.caller.output
        return bool(self.outer and self.outer.is_live and not finished)

    def place(self) -> Place:
        return Place(UUID(self.saved.id).bytes, self.saved.ns, self.number + 1, "")

    def within(self, caller: Attempt | None = None) -> Iterator[Step]:
        """The steps of its subgraphs at any depth, or of those that one task ran."""
        for steps in [self.inner.get(caller, [])] if caller else self.inner.values():
            for step in steps:
                yield step
                yield from step.within()


class Space:
    """One namespace."""

    def __init__(self, ns: str, checkpoints: Sequence[Saved]) -> None:
        self.ns = ns
        self.name = ns
        """Its name here."""
        self.by_id = {saved.id: Step(saved, self, None, _time_of(saved)) for saved in checkpoints}
        self.steps = list(self.by_id.values())
        self.channels: set[str] = set()
        self.nodes: set[str] = set()
        for step, following in zip(self.steps, [*self.steps[1:], None], strict=True):
            saved = step.saved
            step.parent, step.following = self.by_id.get(saved.parent_id or ""), following
            self.channels.update(saved.versions, (write.channel for write in saved.writes))
            self.nodes.update(name for name in saved.seen if not name.startswith("__"))
        self.nodes.update(c.removeprefix(BRANCH) for c in self.channels if c.startswith(BRANCH))

    def parents_first(self) -> Iterator[Step]:
        """Oldest first, unless the clocks of the machines that wrote them disagreed."""
        given: set[Step] = set()
        for step in self.steps:
            line: list[Step] = []
            ancestor: Step | None = step
            while ancestor and ancestor not in given:
                given.add(ancestor)
                line.append(ancestor)
                ancestor = ancestor.parent
            yield from reversed(line)


def _time_of(saved: Saved) -> int:
    if len(saved.id) != 36 or saved.id[14] != "6":
        raise NotCarried("Its checkpoints' ids are not the version 6 UUIDs that LangGraph makes.")
    return ids.position_of(saved.id)
