"""Going back in time. Nothing is undone: an old checkpoint is appended again, as a fork.

Subgraphs are taken back with their parent, before its fork is written. So on every branch, a
namespace's state at some moment is simply its last row before that moment.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from stepgraph.checkpoint.codec import dumps
from stepgraph.checkpoint.log import ids
from stepgraph.checkpoint.log.records import Checkpoint, Due, Note
from stepgraph.checkpoint.log.session import Session


def fork(of: Checkpoint, notes: Iterable[Note] = (), *, same_tasks: bool) -> Checkpoint:
    """A copy to append. With `same_tasks`, it goes on with them rather than starting anew."""
    return replace(
        of,
        position=0,
        parent=of.position,
        number=of.number + 1,
        source="fork",
        seed=of.seed if same_tasks else 0,
        notes=list(notes),
        results=(),
    )


def rewind_subgraphs(
    session: Session,
    moment: int,
    seeds: Sequence[int] = (),
    forks: Mapping[str, Checkpoint] | None = None,
    within: str = "",
) -> None:
    """Put the stateful subgraphs, and those of the steps with `seeds`, as they were at `moment`.

    A namespace in `forks` gets that checkpoint instead.
    """
    marks = set(map(ids.seed_mark, seeds))
    prefix = within and within + "|"
    for ns in session.saver.namespaces(session.thread_id):  # parents sort before their children
        if forks and ns in forks:
            back = forks[ns]
        elif ns and ns.startswith(prefix) and (ids.is_stateful(ns) or marks & {*ids.marks_in(ns)}):
            if not session.saver.read_on(session.thread_id, ns, moment, 1):
                continue
            then = session.reader.latest(ns, moment)
            back = fork(then, then.notes, same_tasks=True) if then else _blank(ns)
        else:
            continue
        if seeds and back.seed:
            marks.add(ids.seed_mark(back.seed))
        session.log(ns).step(back)


def _blank(ns: str) -> Checkpoint:
    return Checkpoint(ns, 0, 0, -2, "fork", 0, (), Due(), {})


def same_tasks(left: Due, right: Due) -> bool:
    return dumps([left.nodes, left.sends]) == dumps([right.nodes, right.sends])
