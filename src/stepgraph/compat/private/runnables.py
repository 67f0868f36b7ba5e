"""A node given as a pair of functions, one sync and one async."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, TypeAlias

from langchain_core.runnables import Runnable, RunnableConfig

from stepgraph._current import CURRENT_TASK
from stepgraph.compat.private import AGENT_FACTORY
from stepgraph.compat.private.configs import ensure_config
from stepgraph.engine.action import Action, NativeNode
from stepgraph.engine.driver import THREADS, Driver, asyncio_driver, complete
from stepgraph.runtime import Runtime

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

RunnableLike: TypeAlias = Runnable[Any, Any] | Callable[..., Any]


class RunnableCallable(NativeNode, Runnable[Any, Any]):
    """Runs `afunc` under asyncio if there is one, or else `func`. It has no span of its own."""

    def __init__(
        self,
        func: Callable[..., Any] | None,
        afunc: Callable[..., Any] | None = None,
        *,
        name: str | None = None,
        tags: Sequence[str] | None = None,
        trace: bool = True,
        recurse: bool = True,
        **kwargs: Any,
    ) -> None:
        forms = [Action(partial(f, **kwargs) if kwargs else f) for f in (func, afunc) if f]
        if not forms:
            raise ValueError("At least one of func or afunc must be provided.")
        if afunc is None and getattr(func, "__module__", None) == AGENT_FACTORY:
            vars(forms[0])["instant"] = True  # its routers only read state, and need no thread
        self.func, self.afunc, self.tags = func, afunc, tags
        self.name = name or forms[0].name
        self.blocks = afunc is None
        self.function = forms[0].function
        """Where the graphs that it calls are looked for."""
        self._forms = forms

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return complete(self._invoke(THREADS, input, config, kwargs))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._invoke(asyncio_driver(), input, config, kwargs)

    async def run_as_node(self, task: Task, input: Any) -> Any:
        result = self._form(task.driver)[task.driver](input)
        return await result if isawaitable(result) else result

    async def _invoke(self, driver: Driver, input: Any, config: Any, given: dict[str, Any]) -> Any:
        """As a step of a chain, where the config is the caller's and there may be no task."""
        action = self._form(driver)
        found = action.injections() if CURRENT_TASK.get() else {"runtime": Runtime()}
        found["config"] = ensure_config(config)
        wanted = (p.name for p in action.injected if p.name in found or p.default is p.empty)
        call = partial(action.target, **{name: found.get(name) for name in wanted} | given)
        if driver.is_async:
            return await (call(input) if action.is_async else driver.blocking(call, input))
        return driver.adapt(action, call)(input)

    def _form(self, driver: Driver) -> Action:
        return self._forms[-1 if driver.is_async else 0]
