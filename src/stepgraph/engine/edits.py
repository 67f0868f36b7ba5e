"""`update_state`: a step in which given values stand in for what some nodes would return."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph.checkpoint.codec import LIST, Tree, dumps
from stepgraph.checkpoint.log import ids, travel
from stepgraph.checkpoint.log.records import INPUT, TRAIL, Checkpoint, Due, Image, TaskKey
from stepgraph.checkpoint.log.session import Session
from stepgraph.constants import END, PREVIOUS, START
from stepgraph.engine import imported, limits, opening, resuming, threads
from stepgraph.engine.action import Action
from stepgraph.engine.images import thaw_sends
from stepgraph.engine.journal import Journal
from stepgraph.engine.snapshots import config_of
from stepgraph.engine.task import Task
from stepgraph.errors import InvalidUpdateError
from stepgraph.types import Send, StateUpdate

if TYPE_CHECKING:
    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.engine.machine import Run

AS_INPUT, AS_COPY = "__input__", "__copy__"


async def edit_thread(
    run: Run, saver: BaseCheckpointSaver, address: threads.Address, steps: Sequence[Sequence[Any]]
) -> Any:
    """Apply each list of updates as one step. All are stored, or none."""
    if not steps:
        raise ValueError("No supersteps provided")
    if not all(steps):
        raise ValueError("No updates provided")
    blocking = run.driver.blocking if saver.blocks else _at_once
    journal = run.journal = await blocking(_open, run, saver, address)
    run.observed = True
    for updates in steps:
        await _Edit(run, journal).apply([StateUpdate(*update) for update in updates])
    await blocking(journal.session.close)
    last = journal.checkpoint
    return config_of(address.thread_id, last.ns, last.position, threads.Meta.of(last).parents)


async def _at_once(call: Any, *args: Any) -> Any:
    return call(*args)


def _open(run: Run, saver: BaseCheckpointSaver, address: threads.Address) -> Journal:
    session = Session(saver, address.thread_id, "exit")
    log = session.log(address.ns)
    if address.position is not None:
        target = threads.find(session, address.ns, address.position)
        threads.branch_from(log, target)
    last = threads.Meta.of(log.current) if log.current else threads.Meta({}, {}, None)
    journal = Journal(run, log, threads.labels_of(run.config))
    journal.describe(last.parents, last.origin)
    return journal


class _Edit:
    def __init__(self, run: Run, journal: Journal) -> None:
        self.run = run
        self.journal = journal
        self.log = journal.log
        self.last = last = journal.log.current
        self.at_head = journal.log.at_head
        resuming.load_values(run, last)
        imported.validate_state(journal)
        run.state.seed(run.values)
        limits.count_from(run, last.number if last else -1)
        limits.show_steps_left(run)
        run.tasks = []
        self.taken: list[Task] = []

    async def apply(self, updates: list[StateUpdate]) -> None:
        values, as_node, _ = updates[0]
        if as_node in (END, AS_INPUT, AS_COPY) and len(updates) > 1:
            raise InvalidUpdateError(f"Cannot apply multiple updates as '{as_node}'.")
        if as_node == AS_INPUT:
            self._give_input(values)
        elif as_node == AS_COPY:
            self._copy()
            if isinstance(values, list) and values:
                await _Edit(self.run, self.journal).apply([StateUpdate(*u) for u in values])
        elif as_node == END and values is None:
            await self._step([])
        else:
            await self._step(updates)

    def _give_input(self, input: Any) -> None:
        opening.new_turn(self.run, input, after=self.last.number if self.last else -2)
        self.journal.begin_turn()
        self.log.note(INPUT, START, self.journal.imager.writes(self.run.tasks[0]))
        self.journal.write_held()

    def _copy(self) -> None:
        if self.last is None:
            raise InvalidUpdateError("Cannot copy a non-existent checkpoint")
        self.log.step(replace(threads.replay_of(self.last), parent=self.last.parent))

    async def _step(self, updates: list[StateUpdate]) -> None:
        run, journal = self.run, self.journal
        last = self.last or Checkpoint(self.log.ns, 0, 0, -1, "update", 0, (), Due(), {})
        if self.last is None:
            self.log.current = last
        names = [self._node_for(update, len(updates)) for update in updates]
        # An edit as the nodes that have just run amends their step, rather than taking the next.
        amends = bool(names) and all(
            name in last.by and (update.as_node is None or name not in last.due.nodes)
            for name, update in zip(names, updates, strict=True)
        )
        known = all(name in run.plan.nodes for _, name in last.due.named())
        due = resuming.tasks_of(run, last) if self.at_head and known else []
        finished = [task for task in due if task.finished and task.node.name not in names]
        if amends:
            run.waiting.take_back(names, last.due.nodes)
        start, waiting = run.values, run.waiting.dump()
        edits = await self._take(names, updates, [] if amends else finished, amends)
        carry = (
            amends and self.at_head and travel.same_tasks(journal.imager.due(run.tasks), last.due)
        )
        if amends and not carry:
            again = {task.node for task in run.tasks}
            if finished := [task for task in finished if task.node not in again]:
                run.values = start  # the edit took another route, so their work is kept as done
                run.waiting.load(waiting)
                edits = await self._take(names, updates, finished, amends)
        self._write(last, edits, carry=carry)

    async def _take(
        self,
        names: list[str],
        updates: list[StateUpdate],
        finished: list[Task],
        amends: bool,
    ) -> list[Task]:
        """Apply the finished tasks' writes and then the updates, and schedule what follows."""
        run = self.run
        if finished:
            run.apply(finished)
        edits = [Task(run, run.plan.node(name)) for name in names]
        for task, update in zip(edits, updates, strict=True):
            task.send = Send(task.node.name, [update.values])
            await task.attempt(_RETURN_IT)
            if task.error is not None:
                raise task.error
        if edits:
            run.apply(edits)
        if amends and self.last and not any(task.chosen for task in edits):
            self._keep_gotos(edits[0], self.last)
        self.taken = [*finished, *edits]
        run.tasks = run.schedule(self.taken) if edits else []
        return edits

    def _keep_gotos(self, task: Task, last: Checkpoint) -> None:
        """Following the edges again would not find what a goto chose."""
        nodes, chosen = self.run.plan.nodes, last.due.chosen
        gotos = tuple(nodes[key] for key in chosen if isinstance(key, str) and key in nodes)
        sends = [last.due.sends[key] for key in chosen if isinstance(key, int)]
        if sends:
            # To take a tool call out of the state is to call it off.
            image = self.journal.whole_image()
            removed = _parts(last.image.values()) - _parts(image.values())
            sends = [send for send in sends if dumps(send[1]) not in removed]
        task.next, task.sends = gotos + task.next, [*thaw_sends(sends), *task.sends]
        task.chosen = len(gotos), len(sends)

    def _write(self, last: Checkpoint, edits: list[Task], *, carry: bool) -> None:
        """With `carry`, the same tasks are due, and go on with their answers and subgraphs."""
        run, journal = self.run, self.journal
        run.step += 1
        checkpoint = journal.next_checkpoint(edits, "update", run.tasks)
        checkpoint.image = journal.whole_image()
        if last.ns:
            self._extend_trail(checkpoint.image)
        if carry:
            checkpoint.seed, checkpoint.notes = last.seed, list(last.notes)
        open_keys: dict[str, list[TaskKey]] = {}
        for key, name in last.due.named():
            open_keys.setdefault(name, []).append(key)
        results = [
            (open_keys[task.node.name].pop(0), journal.imager.writes(task))
            for task in edits
            if open_keys.get(task.node.name) and not carry
        ]
        self.log.step(checkpoint, None, results)

    def _extend_trail(self, image: Image) -> None:
        """An edit to a subgraph is one of its own writes, which its parent is to be handed."""
        for task in self.taken:
            for name, writes in self.journal.imager.writes(task).items():
                kept = () if name in task.sets else writes
                image[TRAIL + name] = [*image.get(TRAIL + name, [LIST]), *kept]

    def _node_for(self, update: StateUpdate, count: int) -> str:
        nodes, last = self.run.plan.nodes, self.last
        name = update.as_node
        if name is None and update.task_id and last:
            due = last.due.named()
            name = next((n for k, n in due if ids.task_id(last.seed, k) == update.task_id), None)
        if name is None and count == 1:
            by = [n for n in last.by if n in nodes or n == START] if last else []
            if len(by) > 1:
                raise InvalidUpdateError(
                    f"Ambiguous update, specify as_node: the last step ran {', '.join(by)}."
                )
            is_entrypoint = PREVIOUS in self.run.state.keys
            name = by[0] if by else next(iter(nodes)) if is_entrypoint else START
        if name is None:
            raise InvalidUpdateError("as_node is required when applying multiple updates")
        if name not in nodes and name != START:
            raise InvalidUpdateError(
                f"Node {name} does not exist{rules.did_you_mean(name, nodes)}."
            )
        return name


def _parts(trees: Iterable[Tree]) -> set[bytes]:
    """Every composite value among `trees` or inside them."""
    found, unseen = set(), list(trees)
    while unseen:
        if type(tree := unseen.pop()) is list:
            found.add(dumps(tree))
            unseen += tree
    return found


_RETURN_IT = Action(lambda boxed: boxed[0])
"""Stands in for a node. The values are boxed so that they are not taken for its input."""
