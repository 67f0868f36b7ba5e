"""One node of a compiled graph, called by itself, as a unit test does."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from stepgraph._current import CURRENT_TASK
from stepgraph.engine import configs
from stepgraph.engine.driver import THREADS, Driver, asyncio_driver, complete, within
from stepgraph.engine.graph import Graph
from stepgraph.engine.machine import Run
from stepgraph.engine.task import Task
from stepgraph.pregel.running import Config, Running

if TYPE_CHECKING:
    from stepgraph.engine.plan import Node


@dataclass(frozen=True, repr=False)
class CompiledNode:
    _graph: Graph
    _node: Node

    @property
    def bound(self) -> Any:
        """What was passed to `add_node`."""
        return self._node.spec.runnable

    @property
    def metadata(self) -> Mapping[str, Any] | None:
        return self._node.spec.metadata

    def invoke(self, input: Any, config: Config = None, *, context: Any = None) -> Any:
        """What the node returns, unchecked. No policy or router runs, and nothing is stored."""
        return complete(self._call(THREADS, input, config, context))

    async def ainvoke(self, input: Any, config: Config = None, *, context: Any = None) -> Any:
        return await self._call(asyncio_driver(), input, config, context)

    async def _call(self, driver: Driver, input: Any, config: Config, context: Any) -> Any:
        graph = self._graph
        run = Run(graph, driver, configs.for_run(graph.config, config, None), store=graph.store)
        if context is not None and run.plan.context:
            context = run.plan.context.admit(context, inherited=False)
        if driver.is_async:
            run.loop = sys.modules["asyncio"].get_running_loop()
        run.context, run.values, run.tasks = context, {}, [Task(run, self._node)]
        return await within(run.variables.copy(), self._result(run.tasks[0], input))

    async def _result(self, task: Task, input: Any) -> Any:
        CURRENT_TASK.set(task)
        driver, inner = task.driver, self.bound
        if isinstance(inner, Running):  # as a node it would hand over writes, and return nothing
            return await inner.ainvoke(input) if driver.is_async else inner.invoke(input)
        result = self._node.action[driver](input)
        return await result if isawaitable(result) else result

    def __repr__(self) -> str:
        return f"<CompiledNode {self._node.name!r}>"
