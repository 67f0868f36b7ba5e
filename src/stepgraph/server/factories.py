"""Functions that make a graph: once to learn its shape, and then for each attempt."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any

from stepgraph._importing import langgraph_aliased
from stepgraph.checks.graphs import is_compiled, is_graph
from stepgraph.loading import LoadError, describe_error
from stepgraph.server.calling import entered, managed
from stepgraph.store.memory import InMemoryStore

_ANNOTATIONS = {"config": "RunnableConfig", "runtime": "ServerRuntime"}


class GraphFactory:
    """Plain, async or a context manager. It may take a run's config and a `ServerRuntime`."""

    def __init__(self, function: Callable[..., Any], target: str) -> None:
        self._function = managed(function)
        self._target = target
        self._sources = _sources(function, target)
        self.stand_in_store: Any = InMemoryStore()
        """The sample is made before the database is open."""

    def sample(self, graph_id: str) -> Any:
        """The graph that it makes for no run, which gives the schemas and reads the threads."""

        async def make() -> Any:
            config = {"configurable": {"graph_id": graph_id}, "metadata": {}}
            async with AsyncExitStack() as stack:
                return await self.make(config, self._reading_runtime, stack)

        try:
            # The caller's thread may already run a loop.
            with langgraph_aliased(), ThreadPoolExecutor(1) as pool:
                return pool.submit(asyncio.run, make()).result()
        except LoadError:
            raise
        except Exception as error:
            raise LoadError(
                f"Calling {self._target} failed. At the start it is called with no settings and no "
                f"user, to learn the graph's schemas, so it needs defaults for them.\n"
                f"{describe_error(error)}"
            ) from error

    async def make(
        self, config: dict[str, Any], runtime: Callable[[], Any], stack: AsyncExitStack
    ) -> Any:
        """A compiled graph. What must be closed after it has run is left on `stack`."""
        arguments = {
            name: runtime() if source == "runtime" else config
            for name, source in self._sources.items()
        }
        made = await entered(self._function, arguments, stack)
        if not is_graph(made):
            raise LoadError(f"{self._target} returns a {type(made).__name__}, not a graph.")
        return made if is_compiled(made) else made.compile()

    def _reading_runtime(self) -> Any:
        from langgraph_sdk.runtime import _ReadRuntime

        return _ReadRuntime(access_context="assistants.read", store=self.stand_in_store)


def running_runtime(user: Any, store: Any, context: Any) -> Any:
    from langgraph_sdk.runtime import _ExecutionRuntime

    return _ExecutionRuntime(
        access_context="threads.create_run", user=user, store=store, context=context
    )


def _sources(function: Callable[..., Any], target: str) -> dict[str, str]:
    """What each parameter gets, by its name or its annotation. A lone one may have any name."""
    parameters, sources = inspect.signature(function).parameters, {}
    for name, parameter in parameters.items():
        annotated = [key for key, kind in _ANNOTATIONS.items() if kind in str(parameter.annotation)]
        is_rest = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if annotated or name in _ANNOTATIONS:
            sources[name] = annotated[0] if annotated else name
        elif parameter.default is parameter.empty and not is_rest:
            if len(parameters) > 1:
                raise LoadError(f"{target} takes '{name}'. A factory may take: config, runtime.")
            sources[name] = "config"
    return sources
