"""Between a graph's own shapes and the JSON that a server speaks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stepgraph.constants import CONF
from stepgraph.engine.configs import ADDRESS
from stepgraph.types import Command, Interrupt, PregelTask, Send, StateSnapshot

if TYPE_CHECKING:
    from stepgraph.drawing.graph import Graph

Json = Mapping[str, Any]

# These say where the caller is, and would mislead the server about where its own run is.
_LOCAL = frozenset({*ADDRESS, "task_id", "run_id", "assistant_id", "graph_id"})


class RemoteException(Exception):
    """A run failed on the server."""


def config_to_send(config: Json) -> dict[str, Any]:
    """What of a config is plain data. Clients, callbacks and the like stay here."""
    sent = {name: config[name] for name in ("tags", "recursion_limit") if name in config}
    for part in (CONF, "metadata"):
        sent[part] = {
            name: value
            for name, value in config.get(part, {}).items()
            if not (name in _LOCAL or name.startswith(("__", "langgraph_"))) and _is_plain(value)
        }
    return sent


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)


def input_to_send(input: Any) -> dict[str, Any]:
    if not isinstance(input, Command):
        return {"input": input}
    targets = input.goto if isinstance(input.goto, list | tuple) else [input.goto]
    goto = [{"node": t.node, "input": t.arg} if isinstance(t, Send) else t for t in targets]
    resume = {"resume": input.resume} if input.resumes else {}
    return {"command": {"update": input.update, "goto": goto or None, **resume}}


def checkpoint_in(config: Json | None) -> dict[str, Any] | None:
    address = config.get(CONF, {}) if config else {}
    if not (address.get("checkpoint_id") or address.get("checkpoint_ns")):
        return None
    return {name: address[name] for name in ADDRESS if address.get(name) is not None}


def config_of(checkpoint: Json | None) -> Any:
    return checkpoint and {CONF: {name: checkpoint[name] for name in ADDRESS if name in checkpoint}}


def interrupts_of(items: Any) -> tuple[Interrupt, ...]:
    return tuple(
        Interrupt(item["value"], item["id"], response_schema=item.get("response_schema"))
        for item in items or ()
    )


def snapshot_of(state: Json) -> StateSnapshot:
    tasks = tuple(map(_task_of, state["tasks"]))
    return StateSnapshot(
        values=state["values"],
        next=tuple(state["next"]),
        config=config_of(state["checkpoint"]),
        metadata=state["metadata"],
        created_at=state["created_at"],
        parent_config=config_of(state["parent_checkpoint"]),
        tasks=tasks,
        interrupts=tuple(question for task in tasks for question in task.interrupts),
    )


def _task_of(task: Json) -> PregelTask:
    inner = task.get("state")
    return PregelTask(
        id=task["id"],
        name=task["name"],
        path=tuple(task.get("path") or ()),
        error=RemoteException(task["error"]) if task.get("error") else None,
        interrupts=interrupts_of(task.get("interrupts")),
        state=snapshot_of(inner) if inner else config_of(task.get("checkpoint")),
        result=task.get("result"),
    )


def drawing_of(graph: Json) -> Graph:
    from stepgraph.drawing.graph import Edge, Graph, Node

    nodes = [Node(n["id"], n["id"], n.get("data"), n.get("metadata")) for n in graph["nodes"]]
    edges = [
        Edge(edge["source"], edge["target"], edge.get("data"), edge.get("conditional", False))
        for edge in graph["edges"]
    ]
    return Graph({node.id: node for node in nodes}, edges)
