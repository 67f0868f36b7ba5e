"""The engine's hooks: finding out, at least cost, who wants to watch a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import Context, ContextVar
from types import ModuleType
from typing import TYPE_CHECKING, Any

from stepgraph.bridge import privacy, switches
from stepgraph.bridge.ambient import CURRENT_CONFIG
from stepgraph.bridge.switches import SWITCHES
from stepgraph.engine.hooks import Hooks, Tracer

if TYPE_CHECKING:
    from stepgraph.bridge.watching import Watcher
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task


class Bridge(Hooks):
    def __init__(self) -> None:
        self.variable: ContextVar[Any] | None = None
        """Where langchain-core keeps the ambient config, once it has been imported."""
        self.has_run = False
        self.instrument: Callable[[Run], Watcher] | None = None
        """What watches every run of the process."""

    def connect(self, config_module: ModuleType) -> None:
        if self.has_run:
            # Runs that are under way have contexts that lack the variable, and that cannot be
            # reached. Nothing holds the variable yet, so it can be given a default instead.
            name = config_module.var_child_runnable_config.name
            vars(config_module)["var_child_runnable_config"] = ContextVar(
                name, default=CURRENT_CONFIG
            )
        self.variable = config_module.var_child_runnable_config

    def attach(self, run: Run) -> Tracer | None:
        if not self.has_run:
            self.has_run = True
            switches.read_environment()
        if variable := self.variable:
            run.variables.run(variable.set, CURRENT_CONFIG)
        called_back = run.config.get("callbacks")
        for switch in SWITCHES:
            if switch():
                called_back = True
        if called_back or self.instrument or (run.events and "messages" in run.events.modes):
            return self._watch(run, called_back)
        return None

    def _watch(self, run: Run, called_back: object) -> Tracer | None:
        from stepgraph.bridge.messages import MessageStream
        from stepgraph.bridge.watching import Watchers

        watchers = [self.instrument(run)] if self.instrument else []
        if called_back and (chains := _chains(run)):
            watchers.append(chains)
        if run.events and "messages" in run.events.modes:
            watchers.append(MessageStream(run))
        return Watchers(run, watchers) if watchers else None

    def enter(self, variables: Context) -> None:
        if variable := self.variable:
            variables.run(variable.set, CURRENT_CONFIG)

    def ambient_config(self) -> Mapping[str, Any] | None:
        config = self.variable.get() if self.variable else None
        return None if config is CURRENT_CONFIG else config

    def complete_config(self, task: Task, config: dict[str, Any]) -> None:
        privacy.keep_model_out(config)
        run, timed = task.run, task.refreshes or task.owner.refreshes
        if self.variable and (run.events or run.tracer or run.lender or timed):
            from stepgraph.bridge.taps import add_taps

            add_taps(task, config)

    given_metadata = staticmethod(privacy.given_metadata)

    def merge_callbacks(self, outer: Any, inner: Any) -> Any:
        """Each is a list of handlers, or a manager, which also knows the run that it is under."""
        if not hasattr(inner, "handlers"):
            if not hasattr(outer, "handlers"):
                return [*outer, *(handler for handler in inner if handler not in outer)]
            outer, inner = inner, outer
        merged = inner.copy()
        inheritable = getattr(outer, "inheritable_handlers", outer)
        for handler in getattr(outer, "handlers", outer):
            merged.add_handler(handler, inherit=handler in inheritable)
        return merged


BRIDGE = Bridge()


def _chains(run: Run) -> Watcher | None:
    try:
        from stepgraph.bridge.chains import Chains
    except ModuleNotFoundError:  # LangSmith can be installed without langchain-core
        if run.config.get("callbacks"):
            raise
        return None
    return Chains.of(run)
