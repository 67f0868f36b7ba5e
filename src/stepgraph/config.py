"""What a node can ask for without taking it as a parameter."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from stepgraph._current import current_task

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from stepgraph.store.base import BaseStore
    from stepgraph.types import StreamWriter


def get_config() -> RunnableConfig:
    """The config of the running node."""
    return cast("RunnableConfig", current_task("get_config").innermost_config())


def get_store() -> BaseStore:
    """The store that the running graph was compiled with."""
    return cast("BaseStore", current_task("get_store").run.store)


def get_stream_writer() -> StreamWriter:
    """A function that sends its argument to the `custom` stream."""
    return current_task("get_stream_writer").write
