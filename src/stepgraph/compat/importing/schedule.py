"""What is due after each checkpoint. LangGraph keeps that as the state of hidden channels."""

from __future__ import annotations

from typing import Any

from stepgraph.checkpoint.codec import Tree, freeze
from stepgraph.checkpoint.log.records import WAITING, Due
from stepgraph.compat.importing.graphs import Graphs
from stepgraph.compat.importing.saved import BRANCH, JOIN, SENDS, Saved
from stepgraph.compat.importing.steps import Space, Step
from stepgraph.compat.importing.tasks import CALLER, PULL, node_in
from stepgraph.compat.importing.values import tree_of
from stepgraph.constants import START
from stepgraph.types import Send


def starter_of(space: Space, graphs: Graphs) -> str:
    """The node that takes a turn's input: START, or an entrypoint's function."""
    for step in space.steps:
        saved = step.saved
        for name, signals in saved.seen.items():
            if START in signals and (name == START or not name.startswith("__")):
                return name
        if START in saved.state:
            tasks = {write.task for write in saved.writes}
            named = [node for write in saved.writes if (node := node_in(write.path))]
            for name in graphs.entrypoints():
                if step.place().id_of(name, PULL, START) in tasks:
                    named.append(name)
            if named:
                return named[0]
    return START


def schedule(step: Step, starter: str) -> None:
    saved = step.saved
    nodes = {starter} if START in saved.state and _is_new(saved, starter, START) else set()
    arrived: dict[str, list[str]] = {}
    deferred: set[str] = set()
    for channel, value in saved.signals.items():
        if channel == SENDS:
            continue
        # The signal of a deferred node says besides whether all else has finished.
        value, released = value if type(value) is list else (value, True)
        sources, _, node = channel.removeprefix(JOIN).rpartition(":")
        if channel.startswith(JOIN) and len("+".join(value)) < len(sources):
            if value:
                arrived[channel] = sorted(value)
        elif not released:
            deferred.add(node)
        elif _is_new(saved, node, channel):
            nodes.add(node)
    sends = list(saved.signals.get(SENDS) or ())
    if saved.format < 4 and step.parent and step.source == "loop":
        sends = [w.value for w in step.parent.saved.writes if w.channel == SENDS]
    for write in saved.writes:
        if write.task == CALLER and write.channel == SENDS:
            sends.append(write.value)
        elif write.task == CALLER and write.channel.startswith(BRANCH):
            nodes.add(write.channel.removeprefix(BRANCH))
    step.due = Due(sorted(nodes), [frozen_send(send) for send in sends if type(send) is Send])
    step.by = _makers(step)
    if arrived or deferred:
        step.image[WAITING] = freeze([arrived, sorted(deferred)])


def frozen_send(send: Send) -> tuple[str, Tree, Tree]:
    return send.node, tree_of(send.arg), freeze(send.timeout)


def _is_new(saved: Saved, node: str, channel: str) -> bool:
    seen = saved.seen.get(node, {})
    return channel not in seen or saved.versions[channel] > seen[channel]


def _makers(step: Step) -> list[str]:
    """The nodes that ran last, as one of which `update_state` acts by default."""
    if step.parent and step.follows_on:
        return list(dict.fromkeys(name for _, name in step.parent.due.named()))
    if step.parent and step.source != "loop":
        return list(step.parent.by)
    last: dict[str, Any] = {
        node: max(signals.values())
        for node, signals in step.saved.seen.items()
        if signals and (node == START or not node.startswith("__"))
    }
    newest = max(last.values(), default=None)
    return [node for node, version in last.items() if version == newest]
