"""Building a graph."""

from typing import TYPE_CHECKING, Any

from stepgraph.constants import END, START
from stepgraph.graph.state import StateGraph

if TYPE_CHECKING:
    from stepgraph.graph.message import MessagesState, add_messages

__all__ = ["END", "START", "MessagesState", "StateGraph", "add_messages"]


def __getattr__(name: str) -> Any:
    # Messages load langchain-core, which a graph without them should not pay for.
    if name in ("MessagesState", "add_messages"):
        from stepgraph.graph import message

        return getattr(message, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
