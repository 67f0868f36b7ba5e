"""The graphs that a server holds."""

from __future__ import annotations

import uuid
from base64 import b64decode, b64encode
from contextlib import AsyncExitStack
from typing import Any

import msgspec

from stepgraph.checkpoint.codec import seal, unseal
from stepgraph.checkpoint.location import serde_for
from stepgraph.checks.graphs import is_graph
from stepgraph.loading import LoadError, load_graph, load_object
from stepgraph.rules import did_you_mean
from stepgraph.server.auth import Caller, User
from stepgraph.server.boundary import Boundary
from stepgraph.server.config import GraphEntry, Project
from stepgraph.server.factories import GraphFactory, running_runtime
from stepgraph.server.failures import CannotRun
from stepgraph.server.records import Assistant
from stepgraph.server.refusals import logger
from stepgraph.server.wire import encode, now
from stepgraph.store.base import BaseStore

# With LangGraph's namespace, a default assistant has the id that clients already know it by.
_ASSISTANTS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")
_SEALED = "__sealed__"


class Served:
    """A graph, its default assistant, and its boundary for each audience."""

    def __init__(
        self, name: str, graph: Any, entry: GraphEntry, factory: GraphFactory | None = None
    ) -> None:
        self.name = name
        self.graph = graph
        self._entry = entry
        self.factory = factory
        self._store: BaseStore | None = None
        self.client = Boundary(graph, entry.stream_nodes, operator=False)
        self.operator = Boundary(graph, None, operator=True)
        self.serde = serde_for(graph)
        """Its own saver gives way to the server's, but its encryption must not."""
        self.assistant = Assistant(
            assistant_id=str(uuid.uuid5(_ASSISTANTS, name)),
            graph_id=name,
            name=name,
            description=entry.description,
            metadata={"created_by": "system"},
            built_in=1,
            created_at=now(),
            updated_at=now(),
        )

    def boundary(self, caller: Caller) -> Boundary:
        return self.operator if caller.operator else self.client

    def on(self, saver: Any) -> Any:
        """The graph, keeping its threads in `saver`."""
        return self.graph.copy({"checkpointer": saver})

    async def for_attempt(
        self, config: dict[str, Any], user: User | None, context: Any, stack: AsyncExitStack
    ) -> Served:
        """Itself, or what its factory makes for this attempt."""
        if self.factory is None:
            return self

        def runtime() -> Any:
            schema = self.graph.plan.context
            return running_runtime(user, self._store, schema.admit(context) if schema else context)

        graph = await self.factory.make(config, runtime, stack)
        graph = graph.copy({"store": self._store}) if graph.store is None else graph
        made = Served(self.name, graph, self._entry)
        # Its threads will be read and written through this graph's boundary.
        if _public_keys(made) != _public_keys(self):
            raise CannotRun("The factory made a graph with other public keys than at the start.")
        return made

    def sealed(self, value: Any, run_id: str) -> Any:
        """A run's input or result, for its record: encrypted if the graph's threads are."""
        if value is None or (cipher := getattr(self.serde, "cipher", None)) is None:
            return value
        return {_SEALED: b64encode(seal(encode(value), cipher, run_id.encode())).decode()}

    def unsealed(self, value: Any, run_id: str) -> Any:
        cipher = getattr(self.serde, "cipher", None)
        if cipher is None or not isinstance(value, dict) or _SEALED not in value:
            return value
        return msgspec.json.decode(unseal(b64decode(value[_SEALED]), cipher, run_id.encode()))

    def use_store(self, store: BaseStore) -> None:
        self._store, stand_in = store, self.factory and self.factory.stand_in_store
        if self.graph.store is None or self.graph.store is stand_in:
            self.graph = self.graph.copy({"store": store})
        else:
            logger.warning("Graph '%s' keeps its own store, which /store does not show.", self.name)


def load_graphs(project: Project) -> dict[str, Served]:
    served = {}
    for name, given in project.config.graphs.items():
        entry = GraphEntry(given) if isinstance(given, str) else given
        target = project.locate(entry.path)
        factory = _factory_at(target) if ":" in entry.path.rpartition(".py")[2] else None
        graph = factory.sample(name) if factory else load_graph(target)
        if entry.stream_nodes:
            _check_nodes(name, graph, entry.stream_nodes)
        try:
            served[name] = Served(name, graph, entry, factory)
        except ValueError as error:  # such as a key of the wrong length
            raise LoadError(f"Graph '{name}' cannot be served: {error}") from None
    return served


def _factory_at(target: str) -> GraphFactory | None:
    found = load_object(target)
    return GraphFactory(found, target) if callable(found) and not is_graph(found) else None


def _public_keys(served: Served) -> list[Any]:
    plan = served.graph.plan
    return [set(plan.input.names), set(plan.output.names), served.client.view.keys]


def _check_nodes(name: str, graph: Any, named: list[str]) -> None:
    graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
    nodes = {node for each in graphs for node in each.plan.nodes}
    for node in named:
        if node not in nodes:
            raise LoadError(
                f"'graphs.{name}.stream_nodes' names no node '{node}'{did_you_mean(node, nodes)}."
            )
