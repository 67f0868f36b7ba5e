"""What a caller may see of a graph's state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import TypeAdapter

from stepgraph.engine.graph import Graph
from stepgraph.engine.plan import Plan
from stepgraph.schema.views import update_in
from stepgraph.types import Interrupt, PregelTask, StateSnapshot

Json = dict[str, Any]

_ADDRESS = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
_LABELS = frozenset({
    "assistant_id", "checkpoint_ns", "graph_id", "langgraph_checkpoint_ns", "langgraph_node",
    "langgraph_path", "langgraph_step", "langgraph_triggers", "lc_agent_name", "ls_model_name",
    "ls_model_type", "ls_provider", "parents", "run_id", "source", "step", "tags", "thread_id",
})  # fmt: skip


class View:
    """The readable keys of one graph, and the shapes in which the SDK expects them."""

    def __init__(
        self, graph: Graph | None, *, operator: bool, outer: View | None = None, node: str = ""
    ) -> None:
        """`graph` is None for one that a node makes, of which nothing is known beforehand.

        A subgraph has the view of the graph around it as `outer`, and runs in that one's `node`.
        """
        self.operator = operator
        self._graph = graph
        self._plan = plan = graph.plan if graph else None
        self._nested = outer is not None
        self._inner: dict[str | None, View] = {}
        self.keys: frozenset[str] | None = None
        """The readable keys, or None if all are."""
        if outer and outer.keys is not None:
            # A subgraph's key is readable only if it flows into a readable key of its parent.
            is_node = plan and outer._plan and outer._plan.nodes[node].action.target is graph
            self.keys = outer.keys.intersection(plan.output.names if plan and is_node else ())
        elif plan and not operator:
            self.keys = _public_keys(plan)
        self.closed = self.keys is not None
        own = (graph.config or {}).get("metadata", {}) if graph and not operator else ()
        self._own_metadata = frozenset(own) - _LABELS

    def inside(self, namespace: Iterable[str]) -> View:
        view = self
        for part in namespace:
            if not part or part.isdigit():  # a number tells apart one node's calls of a graph
                continue
            known = view._graph.subgraphs if view._graph else {}
            node = part.partition(":")[0]
            name = node if node in known else None
            if name not in view._inner:
                inner = View(known.get(node), operator=self.operator, outer=view, node=node)
                view._inner[name] = inner
            view = view._inner[name]
        return view

    def values(self, values: Any) -> Any:
        if self.keys is None or values is None or self._is_one_public_value():
            return values
        found = update_in(values) or {}
        return {name: value for name, value in found.items() if name in self.keys}

    def output(self, values: Any, interrupts: Iterable[Interrupt] = ()) -> Any:
        """A `values` event, or what a run returns: the output schema's keys and no others."""
        shown = self.values(values)
        if self.closed and self._plan and isinstance(shown, dict) and not self._plan.state.wrap:
            shown = {name: shown[name] for name in self._plan.output.names if name in shown}
        if asked := self.interrupts(interrupts):
            return {**(shown if isinstance(shown, dict) else {}), "__interrupt__": asked}
        return shown

    def updates(self, updates: Mapping[str, Any]) -> Json:
        return {
            node: self.interrupts(update) if node == "__interrupt__" else self._by(node, update)
            for node, update in updates.items()
            if node != "__metadata__" or not self.closed
        }

    def interrupts(self, interrupts: Iterable[Any]) -> list[Json]:
        return [
            _interrupt(each if isinstance(each, dict) else _fields(each)) for each in interrupts
        ]

    def labels(self, metadata: Mapping[str, Any] | None) -> Json:
        """A model call's or a task's metadata, into which callers and configs copy freely."""
        return {k: v for k, v in (metadata or {}).items() if self.operator or k in _LABELS}

    def metadata(self, metadata: Mapping[str, Any] | None) -> Json | None:
        """A checkpoint's. The outer graph's holds the run's, which its client wrote."""
        if metadata is None:
            return None
        if self._nested:
            return self.labels(metadata)
        return {name: value for name, value in metadata.items() if name not in self._own_metadata}

    def error(self, error: object) -> str | None:
        if error is None:
            return None
        if self.operator:
            return error if isinstance(error, str) else repr(error)
        return "The task failed."

    def state(self, snapshot: StateSnapshot) -> Json:
        here = address(snapshot.config) if snapshot.created_at else None
        parent = address(snapshot.parent_config)
        return {
            "values": self.values(snapshot.values),
            "next": snapshot.next,
            "tasks": [self._task(task) for task in snapshot.tasks],
            "metadata": self.metadata(snapshot.metadata),
            "created_at": snapshot.created_at,
            "checkpoint": here,
            "parent_checkpoint": parent,
            "interrupts": self.interrupts(snapshot.interrupts),
            "checkpoint_id": here and here.get("checkpoint_id"),
            "parent_checkpoint_id": parent and parent.get("checkpoint_id"),
        }

    def task_event(self, task: Mapping[str, Any]) -> Json:
        """A task as the `tasks`, `checkpoints` and `debug` streams give it."""
        shown = {name: task[name] for name in ("id", "name", "triggers") if name in task}
        filters: dict[str, Any] = {
            # A `Send` can put anything under any name, so no key of an input is known to be public.
            "input": lambda given: {} if self.closed else given,
            "result": self._update,
            "error": self.error,
            "interrupts": self.interrupts,
            "metadata": self.labels,
            "state": _config,
        }
        return shown | {name: show(task[name]) for name, show in filters.items() if name in task}

    def checkpoint_event(self, checkpoint: Mapping[str, Any]) -> Json:
        return {
            "config": _config(checkpoint["config"]),
            "parent_config": _config(checkpoint["parent_config"]),
            "checkpoint": address(checkpoint["config"]),
            "parent_checkpoint": address(checkpoint["parent_config"]),
            "metadata": self.metadata(checkpoint["metadata"]),
            "values": self.values(checkpoint["values"]),
            "next": checkpoint["next"],
            "tasks": [self.task_event(task) for task in checkpoint["tasks"]],
        }

    def debug_event(self, event: Mapping[str, Any]) -> Json:
        show = self.checkpoint_event if event["type"] == "checkpoint" else self.task_event
        kept = {name: event[name] for name in ("type", "step", "timestamp")}
        return kept | {"payload": show(event["payload"])}

    def drawing(self, drawn: Any) -> Json:
        """Nodes and edges. A node's metadata is its author's note, not a client's."""
        whole: Json = drawn.to_json()
        if not self.closed:
            return whole
        nodes = [{k: v for k, v in node.items() if k != "metadata"} for node in whole["nodes"]]
        return {"nodes": nodes, "edges": whole["edges"]}

    def schemas(self, graph: Any) -> Json:
        if self._nested and self.closed:
            return dict.fromkeys(("input_schema", "output_schema", "state_schema"))
        given, output = graph.get_input_jsonschema(), graph.get_output_jsonschema()
        context = graph.get_context_jsonschema()
        if not self.operator:
            context = _without_defaults(context)
        return {
            "input_schema": given,
            "output_schema": output,
            "state_schema": self._state_schema(given, output),
            "context_schema": context,
            "config_schema": context,
        }

    def _state_schema(self, given: Json, output: Json) -> Json:
        merged: Json = {"title": "State", "type": "object"}
        for part in ("properties", "$defs"):
            # The input's schema is the whole state's unless it is explicit.
            public = self.keys is None or (self._plan and self._plan.spec.explicit_input)
            if found := (given.get(part, {}) if public else {}) | output.get(part, {}):
                merged[part] = found
        return merged

    def _is_one_public_value(self) -> bool:
        return bool(self.keys and self._plan and self._plan.state.wrap)

    def _by(self, name: str, update: Any) -> Any:
        """What a `@task` returns is no write to the state, whatever its keys are called."""
        node = name.removeprefix("__error_handler__")
        is_task = self._plan and not self._plan.state.wrap and node not in self._plan.nodes
        return None if self.closed and is_task else self._update(update)

    def _update(self, update: Any) -> Any:
        if self.closed and isinstance(update, list) and not self._is_one_public_value():
            return [self.values(each) for each in update]
        shown = self.values(update)
        return None if self.closed and shown == {} and update else shown

    def _task(self, task: PregelTask) -> Json:
        inner = task.state
        is_state = isinstance(inner, StateSnapshot)
        return {
            "id": task.id,
            "name": task.name,
            "path": task.path,
            "error": self.error(task.error),
            "interrupts": self.interrupts(task.interrupts),
            "checkpoint": None if is_state else address(inner),
            "state": self.inside([task.name]).state(inner) if is_state else None,  # type: ignore[arg-type]
            "result": self._update(task.result),
        }


def address(config: Any) -> Json | None:
    """Where a config points, without whatever else it holds."""
    if not isinstance(config, Mapping):
        return None
    configurable = config.get("configurable", {})
    return {name: configurable[name] for name in _ADDRESS if name in configurable}


def _config(config: Any) -> Json | None:
    return None if (found := address(config)) is None else {"configurable": found}


def _public_keys(plan: Plan) -> frozenset[str] | None:
    spec = plan.spec
    # An input schema that was left to default is the whole state, and says nothing about reading.
    keys = frozenset(plan.output.names).union(plan.input.names if spec.explicit_input else ())
    explicit = spec.explicit_input or spec.explicit_output
    return keys if explicit or not keys.issuperset(plan.state.readable) else None


def _without_defaults(schema: Any) -> Any:
    """A context's default is one of its values, and may be a key read from the environment."""
    if isinstance(schema, list):
        return [_without_defaults(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {name: _without_defaults(part) for name, part in schema.items() if name != "default"}


def _fields(interrupt: Interrupt) -> Json:
    return {name: getattr(interrupt, name) for name in ("id", "value", "response_schema")}


def _interrupt(fields: Json) -> Json:
    shown = {"id": fields["id"], "value": fields["value"]}
    if (schema := fields.get("response_schema")) is not None:
        is_json = isinstance(schema, dict)
        shown["response_schema"] = schema if is_json else TypeAdapter(schema).json_schema()
    return shown
