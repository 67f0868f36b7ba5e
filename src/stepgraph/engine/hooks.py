"""Where tracing plugs in. The engine knows nothing of langchain-core or OpenTelemetry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from contextvars import Context

    from stepgraph.engine.action import Action
    from stepgraph.engine.driver import Work
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task


class Tracer(Protocol):
    """Watches one run."""

    async def around_run(self, input: Any, work: Work[None]) -> None:
        """Await `work`, which is the whole run."""

    async def resumed(self) -> None:
        """The run has taken up a step that an earlier call left."""

    async def attempt(self, task: Task, action: Action) -> None:
        """Await `task.attempt(action)`."""


class Hooks:
    """The hooks of a process that traces nothing."""

    def attach(self, run: Run) -> Tracer | None:
        """Prepare for a run that is about to start."""
        return None

    def enter(self, variables: Context) -> None:
        """Prepare the context that tasks will run in."""

    def ambient_config(self) -> Mapping[str, Any] | None:
        """The config of the Runnable that the caller is inside of, if that is not a node."""
        return None

    def complete_config(self, task: Task, config: dict[str, Any]) -> None:
        """Add to the config that has been made for a task."""

    def given_metadata(self, config: Mapping[str, Any]) -> Mapping[str, Any]:
        """A config's metadata, less what was put there on the way and not by the caller."""
        return config["metadata"]  # type: ignore[no-any-return]

    def merge_callbacks(self, outer: Any, inner: Any) -> Any:
        return [*outer, *inner]


active = Hooks()
