"""Helpers for configs."""

from collections.abc import Mapping
from typing import Any

from stepgraph._current import CURRENT_TASK
from stepgraph.constants import CONF
from stepgraph.engine import configs


def patch_configurable(config: Mapping[str, Any] | None, patch: Mapping[str, Any]) -> Any:
    config = config or {}
    return {**config, CONF: {**config.get(CONF, {}), **patch}}


def ensure_config(*given: Mapping[str, Any] | None) -> Any:
    """The config that surrounds the caller, with these over it."""
    task = CURRENT_TASK.get()
    around = task.innermost_config() if task else configs.ambient()
    return {"tags": [], "metadata": {}, "callbacks": None, **configs.merge(around, *given)}
