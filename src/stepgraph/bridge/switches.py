"""The ways to turn callbacks on without passing any: variables of the environment or the context.

Every call asks, and building a callback manager to find out would cost more than a small graph
does. So each switch is read directly, once the module that holds it has been imported. One that
is on only means that a manager is worth building.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

from stepgraph.bridge.imports import when_imported

SWITCHES: list[Callable[[], object]] = []


def install() -> None:
    when_imported("langsmith.run_helpers", _watch_langsmith)
    when_imported("langchain_core.tracers.context", _watch_context_managers)
    when_imported("langchain_core.globals", lambda module: SWITCHES.append(module.get_debug))


def read_environment() -> None:
    """A program that asks for tracing need not have imported what traces."""
    prefixes, names = ("LANGSMITH", "LANGCHAIN"), ("TRACING", "TRACING_V2")
    if any(os.environ.get(f"{prefix}_{name}") == "true" for prefix in prefixes for name in names):
        with suppress(ImportError):
            import langsmith.run_helpers  # noqa: F401


def _watch_langsmith(_: ModuleType) -> None:
    from langsmith._internal import _context as context
    from langsmith.utils import get_env_var

    enabled, parent = context._TRACING_ENABLED.get, context._PARENT_RUN_TREE_REF.get
    SWITCHES.append(
        lambda: (
            enabled()
            or parent()
            or context._GLOBAL_TRACING_ENABLED
            or (get_env_var("TRACING_V2") or get_env_var("TRACING")) == "true"
        )
    )


def _watch_context_managers(module: ModuleType) -> None:
    tracer, registered = module.tracing_v2_callback_var.get, module._configure_hooks

    def is_on() -> bool:
        for variable, _, _, in_environment in registered:
            if variable.get() is not None or (in_environment and os.environ.get(in_environment)):
                return True
        return tracer() is not None

    SWITCHES.append(is_on)
