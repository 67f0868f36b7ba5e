"""Running a graph, and showing each step on standard error as it happens."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import typer

from stepgraph._text import printable
from stepgraph.cli._values import brief, fields
from stepgraph.constants import INTERRUPT


@dataclass
class Watcher:
    quiet: bool
    output: Any = None
    questions: dict[str, Any] = field(default_factory=dict)
    paused: bool = False
    _started: dict[str, float] = field(default_factory=dict)

    def run(self, graph: Any, input: Any, config: Mapping[str, Any], context: Any) -> None:
        modes = ["values", "updates"] + ([] if self.quiet else ["tasks", "custom"])
        options = {"context": context, "stream_mode": modes, "subgraphs": True}
        self.questions, self.paused = {}, False
        if not _is_async(graph, set()):
            for event in graph.stream(input, config, **options):
                self._take(*event)
            return
        import asyncio

        async def follow() -> None:
            async for event in graph.astream(input, config, **options):
                self._take(*event)

        asyncio.run(follow())

    def _take(self, ns: tuple[str, ...], mode: str, data: Any) -> None:
        indent = "  " * len(ns)
        if mode == "tasks":
            self._show_task(indent, data)
        elif mode == "custom":
            _say(f"{indent}  · {brief(data, len(indent) + 4)}", dim=True)
        elif ns:
            return
        elif mode == "updates" and isinstance(data, dict) and INTERRUPT in data:
            self.paused = True
            self.questions |= {question.id: question for question in data[INTERRUPT]}
        elif mode == "values":
            self.output = data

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
        _say(f"{indent}{title}  {typer.style(took, dim=True)}")
        for key, value in fields(task["result"]):
            _say(f"{indent}    {key}: {brief(value, len(indent) + len(key) + 6)}")


def _say(text: str, dim: bool = False) -> None:
    typer.echo(typer.style(text, dim=True) if dim else text, err=True)


def _is_async(graph: Any, seen: set[int]) -> bool:
    """Sync graphs stay off an event loop, so that a node runs on the thread that made its client."""
    seen.add(id(graph))
    nodes = [graph.plan.start, *graph.plan.nodes.values()]
    parts = [part for node in nodes for part in (node, node.handler, *node.routers) if part]
    tools = [t for n in nodes for t in getattr(n.action.target, "tools_by_name", {}).values()]
    inner = [
        *graph.subgraphs.values(),
        *(n.action.target for n in nodes if hasattr(n.action.target, "plan")),
    ]
    return (
        any(
            part.action.is_async or getattr(part.action.target, "is_async", False) for part in parts
        )
        or any(getattr(tool, "coroutine", None) and not tool.func for tool in tools)
        or any(_is_async(sub, seen) for sub in inner if id(sub) not in seen)
    )
