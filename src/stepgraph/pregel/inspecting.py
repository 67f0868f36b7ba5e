"""Reading and editing a graph's threads."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from stepgraph._current import CURRENT_TASK
from stepgraph.checkpoint.log.ids import position_of
from stepgraph.constants import CONF
from stepgraph.engine import configs
from stepgraph.engine.driver import THREADS, Driver, asyncio_driver, complete
from stepgraph.engine.graph import Graph
from stepgraph.engine.machine import Run
from stepgraph.types import StateSnapshot, StateUpdate

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.engine.threads import Address

Config = Mapping[str, Any]
T = TypeVar("T")

_SNAPSHOTS_A_HOP = 16


@cache
def _snapshots() -> Any:
    """Loaded with the first thread, since it brings in the codec."""
    return import_module("stepgraph.engine.snapshots")


class Inspecting(Graph):
    def get_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        """The thread's latest snapshot, or the one that the config's `checkpoint_id` names."""
        graph, saver, address = self._locate(config)
        snapshot: StateSnapshot = _snapshots().snapshot_at(
            graph or self, saver, address, subgraphs=subgraphs
        )
        return snapshot

    async def aget_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        return await self._off_loop(lambda: self.get_state(config, subgraphs=subgraphs))

    def get_state_history(
        self,
        config: Config,
        *,
        filter: Mapping[str, Any] | None = None,
        before: Config | None = None,
        limit: int | None = None,
    ) -> Iterator[StateSnapshot]:
        """The thread's snapshots, newest first, each read when it is wanted.

        `filter` is matched against their metadata, and `before` is the config of a snapshot.
        """
        graph, saver, address = self._locate(config)
        checkpoint = before and before.get(CONF, before).get("checkpoint_id")
        end = position_of(checkpoint) if checkpoint else None
        history: Iterator[StateSnapshot] = _snapshots().history_at(
            graph or self, saver, address, filter, end, limit
        )
        return history

    async def aget_state_history(
        self,
        config: Config,
        *,
        filter: Mapping[str, Any] | None = None,
        before: Config | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[StateSnapshot]:
        history = self.get_state_history(config, filter=filter, before=before, limit=limit)
        while page := await self._off_loop(lambda: [*islice(history, _SNAPSHOTS_A_HOP)]):
            for snapshot in page:
                yield snapshot

    def update_state(
        self, config: Config, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        """Add a checkpoint, as if `as_node` (by default the last to run) had returned `values`."""
        return self.bulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    async def aupdate_state(
        self, config: Config, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        return await self.abulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    def bulk_update_state(
        self, config: Config, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        """Add a checkpoint for each list of updates. All of them are stored, or none."""
        return complete(self._edit(THREADS, config, supersteps))

    async def abulk_update_state(
        self, config: Config, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        return await self._edit(asyncio_driver(), config, supersteps)

    async def _edit(self, driver: Driver, config: Config, steps: Any) -> RunnableConfig:
        from stepgraph.engine.edits import edit_thread

        graph, saver, address = self._locate(config)
        if graph is None:
            names = "|".join(part.partition(":")[0] for part in address.ns.split("|"))
            raise ValueError(f"Subgraph {names} not found")
        run = Run(graph, driver, configs.merge(self.config, config))
        run.store = self.store
        return await edit_thread(run, saver, address, steps)  # type: ignore[no-any-return]

    def _locate(self, config: Config) -> tuple[Graph | None, BaseCheckpointSaver, Address]:
        """The graph that writes where `config` points, if it is known, and that place."""
        saver = self._saver()
        address = _snapshots().Address.of(configs.merge(self.config, config)[CONF])
        if not address.ns:
            return self, saver, address
        graph = self.subgraph_at(address.ns) if saver is self.checkpointer else self
        return graph, saver, address._replace(ns=_snapshots().own_ns(graph or self, address.ns))

    def _saver(self) -> BaseCheckpointSaver:
        """The graph's own, or inside a node, the one that it would inherit."""
        saver = self.checkpointer
        if saver in (None, True) and (task := CURRENT_TASK.get()):
            saver = task.run.saver
        if saver is None or isinstance(saver, bool):
            raise ValueError("No checkpointer set. Compile the graph with checkpointer=...")
        return saver

    async def _off_loop(self, read: Callable[[], T]) -> T:
        return await asyncio_driver().blocking(read) if self._saver().blocks else read()
