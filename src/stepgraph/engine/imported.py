"""Going on with a step that LangGraph began.

`stepgraph import` leaves notes on such a step. They keep the ids of its open questions, and let
its `@task` calls find results that LangGraph stored by position, without their arguments. From
the next step on, the thread is like any other. Its values are as they were written, since LangGraph
validates Pydantic state only on the way into a node, so the first call here validates them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from stepgraph.channels.base import MISSING
from stepgraph.types import Overwrite

if TYPE_CHECKING:
    from stepgraph.engine.journal import Journal
    from stepgraph.engine.task import Task

UNVALIDATED = "__meta__:unvalidated"
"""On disk, as an entry of each imported image."""

# These are on disk, as the starts of the keys of `CALLED` notes.
PLACE = "imported place:"
"""Then a task's key. Holds its `Place`."""
QUESTION = "imported question:"
"""Then a question's id. Holds the id that LangGraph gave it."""
INNER_QUESTION = "imported inner question:"
"""Then a task's key. Holds the id of the question of a subgraph that stores nothing."""


class Place(NamedTuple):
    """Where a task stood in LangGraph's step, from which the ids of its calls follow."""

    checkpoint: bytes
    ns: str
    step: int
    path: str

    def id_of(self, name: str, *parts: str) -> str:
        """LangGraph's id for the task of this step that `name` and `parts` describe."""
        inner = f"{self.ns}|{name}" if self.ns else name
        text = "".join([inner, str(self.step), name, *parts])
        digits = langgraph_digest(self.checkpoint + text.encode())
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    def call(self, name: str, position: int) -> tuple[str, Place]:
        """The id and the place of one of this task's calls."""
        path = f"~__pregel_push, {self.path}, {position:010d}, {1:010d}"
        id = self.id_of(name, "__pregel_push", self.path, str(position))
        return id, self.inside(name, id, path)

    def inside(self, name: str, id: str, path: str) -> Place:
        """The place of a task that was started from here."""
        return self._replace(ns=f"{self.ns}|{name}:{id}" if self.ns else f"{name}:{id}", path=path)


def langgraph_digest(data: bytes) -> str:
    try:
        from xxhash import xxh3_128_hexdigest
    except ImportError as error:
        raise ImportError(
            "Reading LangGraph's ids needs xxhash: pip install 'stepgraph[import]'"
        ) from error
    return xxh3_128_hexdigest(data)


def place_of(task: Task) -> Place | None:
    """None unless the task was begun by LangGraph."""
    if task.place or not (journal := task.run.journal):
        return task.place
    found = journal.recorded(f"{PLACE}{task.key}")
    return None if found is MISSING else Place(*found)


def question_id(question: str, task: Task, keeper: Task) -> str:
    """The id under which LangGraph asked a question, if it did. `keeper` stores the answer."""
    journal = keeper.run.journal
    assert journal
    if task is keeper:
        found = journal.recorded(QUESTION + question)
    elif vars(keeper).setdefault("first_inner_question", question) == question:
        found = journal.recorded(f"{INNER_QUESTION}{keeper.key}")
    else:
        return question
    return question if found is MISSING else str(found)


def sort_writes(task: Task) -> None:
    """An import cannot tell which keys have reducers, and stores every write as one to merge."""
    keys, merges = task.run.state.keys, task.merges or {}
    for name in [name for name in merges if name not in keys or keys[name].plain]:
        value = merges.pop(name)[-1]
        if name in keys:
            task.sets[name] = value.value if type(value) is Overwrite else value


def validate_state(journal: Journal) -> None:
    """If the run's values have just been loaded from an import, give them their declared types."""
    run, checkpoint = journal.run, journal.log.current
    if run.state.model and checkpoint and UNVALIDATED in checkpoint.image:
        run.state.model.adopt(run.values)
        image = journal.imager.image(run.values, checkpoint.image)
        del image[UNVALIDATED]
        journal.log.amend(image)
