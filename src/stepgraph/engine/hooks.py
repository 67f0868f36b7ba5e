"""Where tracing plugs in. The engine knows nothing of langchain-core or OpenTelemetry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from stepgraph.engine.driver import Work
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task


class Tracer(Protocol):
    """Watches one run. Each method must await its `work` once."""

    async def around_run(self, run: Run, input: Any, work: Work[None]) -> None: ...

    async def around_task(self, task: Task, work: Work[None]) -> None: ...


class Hooks:
    """The hooks of a process that traces nothing."""

    def ambient_config(self) -> Mapping[str, Any] | None:
        """The config of the Runnable that the caller is inside of, if that is not a node."""
        return None

    def merge_callbacks(self, outer: Any, inner: Any) -> Any:
        return [*outer, *inner]

    def attach(self, run: Run) -> Tracer | None:
        """Prepare for a run that is about to start."""
        return None


active = Hooks()
