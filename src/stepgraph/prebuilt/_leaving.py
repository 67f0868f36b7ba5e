"""A hand-over to the parent graph, in a turn that has other calls.

The tool that hands over cannot see what the others return, and the graph that would have kept it
stops. So it goes up too. Otherwise the next model would find calls that have no answer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, ToolMessage

from stepgraph.prebuilt._tool_outputs import messages_in
from stepgraph.prebuilt._turns import last_turn, unanswered
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task

Commands = list[Command[Any]]


def among_tasks(run: Run, leaving: Commands, done: Sequence[Task], key: str) -> Commands:
    updates = [{n: w} for task in done for n, writes in task.writes().items() for w in writes]
    return _with_siblings(run, leaving, updates, key)


def in_one_task(run: Run, outputs: list[Any], key: str) -> list[Any]:
    leaving = [one for one in outputs if isinstance(one, Command) and one.graph]
    staying = [one for one in outputs if not (isinstance(one, Command) and one.graph)]
    updates = [_update(one) if isinstance(one, Command) else one for one in staying]
    return [*staying, *_with_siblings(run, leaving, updates, key)] if leaving else outputs


def _with_siblings(
    run: Run, leaving: Commands, updates: Sequence[Mapping[str, Any]], key: str
) -> Commands:
    """`leaving`, with as much of the other calls' `updates` as the parent can take."""
    if not (run.lender and updates):
        return leaving
    parent, graph = run.lender.run, leaving[0].graph
    shared = {name for name in run.plan.output.names if name in parent.state.keys}
    if key in shared:
        messages = [message for update in updates for message in messages_in(update, key)]
        leaving = _with_answers(leaving, messages, parent.values.get(key) or [], key)
    # Where the hand-over sets a plain key itself, it has the last word.
    settled = {name for one in leaving if isinstance(one.update, dict) for name in one.update}
    wanted = {n for n in shared - {key} if not (n in settled and parent.state.keys[n].plain)}
    rest = [{n: value for n, value in update.items() if n in wanted} for update in updates]
    return [*leaving, *(Command(graph=graph, update=update) for update in rest if update)]


def _with_answers(leaving: Commands, messages: list[Any], held: list[Any], key: str) -> Commands:
    """Only those to calls that the parent will have: a hand-over may leave the turn behind."""
    place = next((n for n, one in enumerate(leaving) if _update(one).get(key)), 0)
    carrier = leaving[place]
    carried = messages_in(_update(carrier), key)
    asked, answers = last_turn([*held, *carried])
    wanted = {call["id"] for call in unanswered(asked, answers)} if asked else ()
    owed = [one for one in messages if isinstance(one, ToolMessage) and one.tool_call_id in wanted]
    if not owed:
        return leaving
    if not carried:
        return [*leaving, Command(graph=carrier.graph, update={key: owed})]
    after = max((n + 1 for n, one in enumerate(carried) if isinstance(one, AIMessage)), default=0)
    update = {**_update(carrier), key: [*carried[:after], *owed, *carried[after:]]}
    whole = Command[Any](graph=carrier.graph, update=update, goto=carrier.goto)
    return [*leaving[:place], whole, *leaving[place + 1 :]]


def _update(command: Command[Any]) -> dict[str, Any]:
    return command.update if isinstance(command.update, dict) else {}
