"""Carrying the alias into the processes that `multiprocessing` spawns, such as uvicorn's workers.

Such a child imports the main module afresh, and would get the real LangGraph. But first it
unpickles what its parent prepared, so one more entry there installs the alias in time.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from stepgraph import rules
from stepgraph.bridge.imports import when_imported


def call_in_children(install: Callable[[rules.Allow], None]) -> None:
    class Call:
        def __reduce__(self) -> tuple[Any, ...]:
            return install, (rules.RULES - rules.enforced(()),)

    def extend(spawn: ModuleType) -> None:
        prepare = spawn.get_preparation_data
        vars(spawn)["get_preparation_data"] = lambda name: {**prepare(name), "stepgraph": Call()}

    when_imported("multiprocessing.spawn", extend)
