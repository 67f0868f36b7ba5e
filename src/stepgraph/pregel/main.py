"""A compiled graph: its settings, and what it can tell about itself."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from stepgraph.bridge.runnable import GraphRunnable
from stepgraph.checkpoint.base import BaseCheckpointSaver
from stepgraph.engine import configs
from stepgraph.engine.driver import asyncio_driver
from stepgraph.engine.policies import cache_namespace
from stepgraph.pregel.inspecting import Inspecting
from stepgraph.pregel.node import CompiledNode
from stepgraph.pregel.running import Config, Running
from stepgraph.typing import ContextT, InputT, OutputT, StateT

if TYPE_CHECKING:
    from stepgraph.engine.plan import Plan
    from stepgraph.engine.spec import GraphSpec
    from stepgraph.schema.keys import Key
    from stepgraph.schema.views import Keys


class Pregel(Running[StateT, ContextT, InputT, OutputT], Inspecting, GraphRunnable):  # type: ignore[misc]
    """What `StateGraph.compile` and `@entrypoint` return. It may be shared between threads."""

    def __init__(self, plan: Plan, **settings: Any) -> None:
        self.plan = plan
        self.builder: GraphSpec = plan.spec
        self._set(settings)

    def _set(self, settings: Mapping[str, Any]) -> None:
        vars(self).update(settings)
        if _is_langgraphs(self.store):
            raise TypeError(
                f"Invalid store provided: {type(self.store).__name__}. It is LangGraph's. Use the "
                "store of that name from stepgraph.store, and carry its items over with "
                "`stepgraph import SOURCE TARGET`."
            )
        saver = self.checkpointer
        if saver is None or isinstance(saver, bool | BaseCheckpointSaver):
            return
        hint = "Pass a saver such as InMemorySaver(), or True or False for a subgraph."
        if _is_langgraphs(saver):
            hint = (
                "It is LangGraph's. Use the saver of that name from stepgraph.checkpoint, and "
                "carry its threads over with `stepgraph import SOURCE TARGET`."
            )
        elif hasattr(saver, "__enter__") or hasattr(saver, "__aenter__"):
            hint = "If it came from from_conn_string, enter it first: `with ... as saver:`."
        raise TypeError(f"Invalid checkpointer provided: {type(saver).__name__}. {hint}")

    def copy(self, update: Mapping[str, Any] | None = None) -> Self:
        """The same graph with some settings, such as `checkpointer`, replaced."""
        other = copy.copy(self)
        other._set(update or {})
        return other

    def with_config(self, config: Config = None, **values: Any) -> Self:
        """The same graph with a config that every call starts from."""
        return self.copy({"config": configs.merge(self.config, config, values)})

    def get_name(self, suffix: str | None = None, *, name: str | None = None) -> str:
        return (name or self.name) + (suffix or "")

    @property
    def nodes(self) -> dict[str, CompiledNode]:
        nodes = self.plan.start, *self.plan.nodes.values()
        return {node.name: CompiledNode(self, node) for node in nodes}

    @property
    def context_schema(self) -> Any:
        return self.builder.context_schema

    @property
    def channels(self) -> dict[str, Key]:
        """Every key of the state, by name."""
        return self.plan.state.keys

    @property
    def output_channels(self) -> Keys:
        """The keys that a call returns."""
        return self.plan.output.keys

    @property
    def stream_channels(self) -> Keys:
        """The keys that the graph's owner sees."""
        return self.plan.state.shown

    def get_subgraphs(
        self, *, namespace: str | None = None, recurse: bool = False
    ) -> Iterator[tuple[str, Pregel[Any, Any, Any, Any]]]:
        """Each subgraph with its node's name, or with `recurse`, its path as "outer|inner"."""
        inner: Any
        for name, inner in self.subgraphs.items():
            nested = inner.get_subgraphs(recurse=True) if recurse else ()
            for path, graph in ((name, inner), *((f"{name}|{p}", g) for p, g in nested)):
                if namespace in (None, path):
                    yield path, graph

    async def aget_subgraphs(
        self, *, namespace: str | None = None, recurse: bool = False
    ) -> AsyncIterator[tuple[str, Pregel[Any, Any, Any, Any]]]:
        for found in self.get_subgraphs(namespace=namespace, recurse=recurse):
            yield found

    def get_graph(self, config: Config = None, *, xray: int | bool = False) -> Any:
        """The nodes and edges, ready to draw. `xray` opens subgraphs, all or to a depth."""
        from stepgraph.drawing import graph_of

        return graph_of(self, xray)

    async def aget_graph(self, config: Config = None, *, xray: int | bool = False) -> Any:
        return self.get_graph(xray=xray)

    def _repr_svg_(self) -> str:
        return self.get_graph().draw_svg()  # type: ignore[no-any-return]

    def check(self) -> Any:
        """All that can be found wrong with the graph without running a node."""
        from stepgraph.checks import check

        return check(self)

    def get_input_jsonschema(self, config: Config = None) -> dict[str, Any]:
        return _json_schema(self.builder.input_schema, self.get_name("Input"))

    def get_output_jsonschema(self, config: Config = None) -> dict[str, Any]:
        return _json_schema(self.builder.output_schema, self.get_name("Output"))

    def get_context_jsonschema(self) -> dict[str, Any] | None:
        schema = self.context_schema
        return None if schema is None else _json_schema(schema, self.get_name("Context"))

    def clear_cache(self, nodes: Sequence[str] | None = None) -> None:
        """Forget the cached results of these nodes, or of all."""
        if self.cache is None:
            raise ValueError("No cache is set for this graph. Compile it with cache=...")
        self.cache.clear([cache_namespace(self.plan.nodes[n]) for n in nodes or self.plan.nodes])

    async def aclear_cache(self, nodes: Sequence[str] | None = None) -> None:
        await asyncio_driver().blocking(self.clear_cache, nodes)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} with {len(self.plan.nodes)} nodes>"


def _json_schema(schema: Any, title: str) -> dict[str, Any]:
    from stepgraph.schema.json import json_schema

    return json_schema(schema, title)


def _is_langgraphs(value: object) -> bool:
    return any(cls.__module__.startswith("langgraph.") for cls in type(value).__mro__)
