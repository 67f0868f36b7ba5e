"""Typed, durable graphs for agents. The everyday names are here; each has its home elsewhere."""

from typing import TYPE_CHECKING, Any

from stepgraph import bridge
from stepgraph.config import get_config, get_store, get_stream_writer
from stepgraph.constants import END, START
from stepgraph.graph import StateGraph
from stepgraph.runtime import Runtime, get_runtime
from stepgraph.types import CachePolicy, Command, Overwrite, RetryPolicy, Send, interrupt

if TYPE_CHECKING:
    from stepgraph.checkpoint.memory import InMemorySaver
    from stepgraph.func import entrypoint, task
    from stepgraph.graph.message import MessagesState, add_messages

__all__ = [
    "END", "START", "CachePolicy", "Command", "InMemorySaver", "MessagesState", "Overwrite",
    "RetryPolicy", "Runtime", "Send", "StateGraph", "add_messages", "entrypoint", "get_config",
    "get_runtime", "get_store", "get_stream_writer", "interrupt", "task",
]  # fmt: skip

_ON_FIRST_USE = {
    "InMemorySaver": "checkpoint.memory",
    "MessagesState": "graph.message",
    "add_messages": "graph.message",
    "entrypoint": "func",
    "task": "func",
}

bridge.install()


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
