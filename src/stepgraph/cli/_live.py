"""Running a graph, and showing each step on standard error as it happens."""

import time
from collections.abc import Mapping
from typing import Any

import typer

from stepgraph._text import printable
from stepgraph.checks.graphs import is_compiled
from stepgraph.cli._values import brief, fields
from stepgraph.engine.driver import THREADS, Driver, asyncio_driver, complete
from stepgraph.engine.launch import execute, prepare
from stepgraph.engine.machine import Run
from stepgraph.engine.streams import Listener
from stepgraph.types import Interrupt


class Watcher(Listener):
    """Prints each event where it arises, so that nodes run just as `invoke` would run them."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(() if quiet else ("tasks", "custom"), subgraphs=True)
        self.live = False
        self.output: Any = None
        self.questions: tuple[Interrupt, ...] | None = None
        """The open questions if the run has paused. At a breakpoint there are none."""
        self._started: dict[str, float] = {}

    def run(self, graph: Any, input: Any, config: Mapping[str, Any], context: Any) -> None:
        def start(driver: Driver) -> Run:
            return prepare(graph, driver, config, context, listener=self)

        async def on_a_loop() -> Run:
            await execute(run := start(asyncio_driver()), input)
            return run

        if _is_async(graph, set()):
            import asyncio

            run = asyncio.run(on_a_loop())
        else:
            complete(execute(run := start(THREADS), input))
        self.output, self.questions = run.output, run.interrupts

    def put(self, ns: tuple[str, ...], mode: str, data: Any, interrupts: Any = ()) -> None:
        indent = "  " * len(ns)
        if mode == "tasks":
            self._show_task(indent, data)
        else:
            _say(f"{indent}  · {brief(data, len(indent) + 4)}", dim=True)

    def _show_task(self, indent: str, task: Mapping[str, Any]) -> None:
        name = printable(task["name"])
        if "result" not in task:
            self._started[task["id"]] = time.perf_counter()
            _say(f"{indent}▸ {name}", dim=True)
            return
        seconds = time.perf_counter() - self._started.pop(task["id"], time.perf_counter())
        took = f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
        mark, color = ("✓", "green")
        if task["error"] or task["interrupts"]:
            mark, color = ("?", "yellow") if task["interrupts"] else ("✗", "red")
        title = typer.style(f"{mark} {name}", fg=color, bold=True)
        lines = [f"{indent}{title}  {typer.style(took, dim=True)}"]
        for key, value in fields(task["result"]):
            lines.append(f"{indent}    {key}: {brief(value, len(indent) + len(key) + 6)}")
        _say("\n".join(lines))


def _say(text: str, dim: bool = False) -> None:
    typer.echo(typer.style(text, dim=True) if dim else text, err=True)


def _is_async(graph: Any, seen: set[int]) -> bool:
    """A sync graph stays off an event loop, whose threads could not use its clients."""
    seen.add(id(graph))
    nodes = [graph.plan.start, *graph.plan.nodes.values()]
    parts = [part for node in nodes for part in (node, node.handler, *node.routers) if part]
    targets = [part.action.target for part in parts]
    actions = [part.action for part in parts] + [t.action for t in targets if hasattr(t, "action")]
    tools = [tool for target in targets for tool in getattr(target, "tools_by_name", {}).values()]
    inner = [*graph.subgraphs.values(), *filter(is_compiled, targets)]
    return (
        any(getattr(action, "is_async", False) for action in actions)
        or any(getattr(tool, "coroutine", None) and not tool.func for tool in tools)
        or any(_is_async(sub, seen) for sub in inner if id(sub) not in seen)
    )
