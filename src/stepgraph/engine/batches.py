"""Many calls of one graph, side by side."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from stepgraph.engine.crew import MOST_THREADS, Crew, Job
from stepgraph.engine.driver import Driver, within

if TYPE_CHECKING:
    from stepgraph.engine.graph import Graph


class _Item(Job):
    output: Any = None

    def __init__(self, input: Any, config: Any) -> None:
        self.input, self.config, self.variables = input, config, copy_context()
        self.error, self.finished = None, False


async def gather(
    graph: Graph,
    driver: Driver,
    invoke: Callable[[Any, Any], Awaitable[Any]],
    inputs: Sequence[Any],
    config: Any,
    return_exceptions: bool,
) -> list[Any]:
    each = [config] * len(inputs) if config is None or isinstance(config, Mapping) else config
    if len(each) != len(inputs):
        raise ValueError(f"config must be a list of the same length as inputs, {len(inputs)}.")
    items = list(map(_Item, inputs, each))

    async def work(item: _Item) -> None:
        try:
            item.output = await within(item.variables, invoke(item.input, item.config))
        except Exception as error:
            item.output, item.error = error, None if return_exceptions else error

    if items:
        limit = {**(graph.config or {}), **(each[0] or {})}.get("max_concurrency")
        await Crew(driver, items, work, limit or MOST_THREADS).run()
    for item in items:
        if item.error is not None:
            raise item.error
    return [item.output for item in items]
