"""The config that a Runnable finds when it is called in a node and given none."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping
from typing import Any

from stepgraph._current import CURRENT_TASK
from stepgraph.engine import hooks


class CurrentConfig(Mapping[str, Any]):
    """The config of whichever task reads it, and empty outside one.

    It is put in langchain-core's context variable once a run, so a step does nothing for it.
    """

    def copy(self) -> dict[str, Any]:
        return _config().copy()

    def items(self) -> ItemsView[str, Any]:
        return _config().items()

    def __bool__(self) -> bool:
        return CURRENT_TASK.get() is not None

    def __getitem__(self, name: str) -> Any:
        return _config()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_config())

    def __len__(self) -> int:
        return len(_config())


CURRENT_CONFIG = CurrentConfig()


def _config() -> dict[str, Any]:
    task = CURRENT_TASK.get()
    if task is None:
        return {}
    config = task.config
    if config.get("callbacks") is None:  # it may have been made before langchain-core was imported
        hooks.active.complete_config(task, config)
    return config
