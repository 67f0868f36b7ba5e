"""Keeping `configurable` values out of metadata, which is traced and stored.

langchain-core copies them there in two ways: "model" into the metadata of every config that
lacks it, and each plain value into what it sends to LangSmith.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from stepgraph.constants import CONF
from stepgraph.engine.configs import TASK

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
    """langchain-core has no setting for this. Configs that come from no node are left alone."""
    name = "_get_langsmith_inheritable_metadata_from_config"
    copy_settings = getattr(config_module, name)

    def unless_in_a_node(config: Mapping[str, Any]) -> Any:
        return None if TASK in (config.get(CONF) or ()) else copy_settings(config)

    setattr(config_module, name, unless_in_a_node)
