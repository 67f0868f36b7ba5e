"""The `Runtime` of a task. A node that wants only the context pays for nothing else."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from stepgraph._lazy import lazy
from stepgraph.checkpoint.log import ids
from stepgraph.runtime import ExecutionInfo, Runtime, ServerInfo

if TYPE_CHECKING:
    from stepgraph.engine.task import Task


def _execution_info(task: Task) -> ExecutionInfo:
    run = task.run
    run_id = run.config.get("run_id") or run.configurable.get("run_id")
    task.first_tried = task.first_tried or time.time()
    return ExecutionInfo(
        checkpoint_id=ids.checkpoint_id(run.position),
        checkpoint_ns="|".join(task.ns),
        task_id=task.id,
        thread_id=run.thread_id,
        run_id=None if run_id is None else str(run_id),
        node_attempt=task.tries,
        node_first_attempt_time=task.first_tried,
    )


def _server_info(task: Task) -> ServerInfo | None:
    names = ("assistant_id", "graph_id", "langgraph_auth_user")
    assistant, graph, user = map(task.run.configurable.get, names)
    if assistant is None and graph is None and user is None:
        return None
    return ServerInfo(str(assistant or ""), str(graph or ""), user)


_ON_DEMAND = {
    "store": lambda task: task.run.store,
    "stream_writer": lambda task: task.write,
    "heartbeat": lambda task: task.heartbeat,
    "previous": lambda task: task.previous,
    "control": lambda task: task.run.shared_control(),
    "execution_info": _execution_info,
    "server_info": _server_info,
}


class TaskRuntime(Runtime[Any]):
    _task: Task


def _field(name: str) -> lazy[Any]:
    field = lazy(lambda runtime: _ON_DEMAND[name](runtime._task))
    field.name = name
    return field


for _name in _ON_DEMAND:
    setattr(TaskRuntime, _name, _field(_name))


def runtime_of(task: Task) -> Runtime[Any]:
    task.gave_runtime = True
    runtime = object.__new__(TaskRuntime)
    fields = runtime.__dict__
    fields["_task"], fields["context"] = task, task.run.context
    return runtime
