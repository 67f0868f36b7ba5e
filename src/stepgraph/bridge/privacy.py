"""Keeping `configurable` values out of metadata, which is traced and stored.

langchain-core copies them there in two ways: "model" into the metadata of every config that
lacks it, and each plain value into what it sends to LangSmith.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from stepgraph._current import CURRENT_TASK
from stepgraph.constants import CONF
from stepgraph.engine.configs import LABELS, TASK, metadata_of

_ALWAYS_FILLED_IN = frozenset({"tags", "metadata", CONF})
"""The keys that tell of a config that it may have been through langchain-core."""


def keep_model_out(config: dict[str, Any]) -> None:
    if "model" in config[CONF]:
        config["metadata"].setdefault("model", None)


def given_metadata(config: Mapping[str, Any]) -> Mapping[str, Any]:
    metadata: Mapping[str, Any] = config["metadata"]
    if "model" in metadata and config.keys() >= _ALWAYS_FILLED_IN:
        model = metadata["model"]
        if model is None or model is (config[CONF] or {}).get("model"):
            return {name: value for name, value in metadata.items() if name != "model"}
    return metadata


def keep_settings_from_langsmith(config_module: ModuleType) -> None:
    """langchain-core has no setting for this. Configs that are not a graph's are left alone.

    A chain around a graph starts before the graph has any say, so its config is known only by the
    thread that it names.
    """
    name = "_get_langsmith_inheritable_metadata_from_config"
    copy_settings = getattr(config_module, name)

    def labels(config: dict[str, Any]) -> Any:
        configurable = config.get(CONF) or {}
        if TASK in configurable:
            return None
        if "thread_id" not in configurable:
            return copy_settings(config)
        if "model" in configurable and "metadata" in config:
            config["metadata"]["model"] = given_metadata(config).get("model")
        address = {n: value for n, value in configurable.items() if n in LABELS}
        return copy_settings({**config, CONF: address})

    setattr(config_module, name, labels)


def keep_model_from_callbacks(manager_module: ModuleType) -> None:
    """A call in a node that brings metadata of its own has lost what `keep_model_out` put there."""
    configure = manager_module._configure

    def without_model(*args: Any, **kwargs: Any) -> Any:
        manager = configure(*args, **kwargs)
        if (model := manager.metadata.get("model")) and (task := CURRENT_TASK.get()):
            labelled = metadata_of(task).get("model")
            if model is task.run.configurable.get("model") and model != labelled:
                manager.remove_metadata(["model"])
        return manager

    vars(manager_module)["_configure"] = without_model
