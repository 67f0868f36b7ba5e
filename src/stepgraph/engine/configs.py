"""Merging the configs that a run is given, and making the one that a node is given.

Nothing in the engine is passed through a config. A node's config only carries its task, so that
a subgraph finds its parent even on a thread that the node started itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stepgraph.checkpoint.log import ids
from stepgraph.constants import CONF, START
from stepgraph.engine import hooks

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task

Config = dict[str, Any]

TASK = "__stepgraph_task"
RECURSION_LIMIT = 10_007
EXTRAS: dict[str, Any] = {}
"""What the `langgraph` alias adds to each node's configurable values."""

_REPLACED = frozenset({"recursion_limit", "max_concurrency", "run_name", "run_id"})
_INHERITED = ("tags", "metadata", "callbacks", "recursion_limit", "max_concurrency", CONF)
ADDRESS = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
LABELS = (*ADDRESS[:3], "task_id", "run_id", "assistant_id", "graph_id")


def merge(*configs: Mapping[str, Any] | None) -> Config:
    """Later configs win. A key that is not one of a config's own counts as configurable."""
    merged: Config = {CONF: {}}
    for config in configs:
        for name, value in config.items() if config else ():
            if value is None:
                continue
            if name == CONF:
                merged[name] = {**merged[name], **value}
            elif config and name == "metadata":
                merged[name] = {**merged.get(name, {}), **hooks.active.given_metadata(config)}
            elif name == "tags":
                merged[name] = list(dict.fromkeys([*merged.get(name, ()), *value]))
            elif name == "callbacks" and merged.get(name):
                merged[name] = hooks.active.merge_callbacks(merged[name], value)
            elif name in _REPLACED or name == "callbacks":
                merged[name] = value
            else:
                merged[CONF][name] = value
    return merged


def ambient() -> Config | None:
    found = hooks.active.ambient_config()
    return dict(found) if found else None


def for_run(own: Config | None, given: Mapping[str, Any] | None, parent: Task | None) -> Config:
    """What surrounds the call, then the graph's own config, then the call's."""
    around = outside = hooks.active.ambient_config()
    if parent and not around:
        if parent.callbacks or parent.node.spec.metadata:
            around = parent.config
        else:
            around = parent.run.config
    if not (around or own or given):
        return {CONF: {}}
    inherited = {name: around[name] for name in _INHERITED if name in around} if around else {}
    if given and given.get("callbacks"):
        inherited.pop("callbacks", None)
    is_merged = CONF in inherited and not (own or given or outside or "callbacks" in inherited)
    return inherited if is_merged else merge(inherited, own, given)


def for_task(task: Task) -> Config:
    run, metadata = task.run, metadata_of(task)
    configurable, ns = run.configurable, metadata["langgraph_checkpoint_ns"]
    config = {
        "tags": list(run.config.get("tags", ())),
        "metadata": metadata,
        "callbacks": task.callbacks,
        "recursion_limit": run.config.get("recursion_limit", RECURSION_LIMIT),
        CONF: {
            **configurable,
            **EXTRAS,
            TASK: task,
            "checkpoint_ns": ns,
            "checkpoint_id": None,
            "checkpoint_map": checkpoint_map(run),
        },
    }
    if run.slots:
        config["max_concurrency"] = run.slots.size
    hooks.active.complete_config(task, config)
    return config


def run_metadata(run: Run) -> Config:
    configurable = run.configurable
    address = {name: configurable[name] for name in LABELS if configurable.get(name)}
    return {**address, **run.config.get("metadata", {})}


def metadata_of(task: Task) -> Config:
    run, node = task.run, task.node
    return {
        **run_metadata(run),
        **(task.owner.node.spec.metadata or {}),
        "langgraph_step": run.step,
        "langgraph_node": node.name,
        "langgraph_triggers": triggers(task),
        "langgraph_path": path(task.owner.key, node.name),
        "langgraph_checkpoint_ns": "|".join(task.ns),
    }


def user_metadata(task: Task) -> Config:
    merged = {**task.run.config.get("metadata", {}), **(task.node.spec.metadata or {})}
    return {n: v for n, v in merged.items() if n not in ADDRESS and not n.startswith("langgraph_")}


def settings(run: Run) -> Config:
    """The configurable values that say how to run, rather than where."""
    internal = (*ADDRESS, *LABELS, *EXTRAS, TASK)
    return {name: value for name, value in run.configurable.items() if name not in internal}


def checkpoint_map(run: Run | None) -> dict[str, str]:
    """The checkpoint that a run, and each one around it, is at."""
    if run is None:
        return {}
    outer = checkpoint_map(run.parent.run if run.parent else None)
    return {**outer, "|".join(run.ns): ids.checkpoint_id(run.position)}


def path(key: str | int, node: str) -> tuple[Any, ...]:
    return ("__pregel_push", key, False) if isinstance(key, int) else ("__pregel_pull", node)


def triggers(task: Task) -> tuple[str, ...]:
    if task.send or task.owner is not task:
        return ("__pregel_push",)
    name = task.node.name
    joins = [join.name for join in task.run.plan.joins.values() if join.target.name == name]
    return (START,) if name == START else (f"branch:to:{name}", *joins)
