"""A conversation, spelled as a channel."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from stepgraph.channels.binop import BinaryOperatorAggregate


class TranscriptChannel(BinaryOperatorAggregate[list[Any]]):
    """The same as `Annotated[typ, add_messages]`, which already stores each message once.

    Threads are not searched by their text, so `search_text` has no effect.
    """

    def __init__(self, typ: Any, *, search_text: Callable[[Any], str | None] | None = None) -> None:
        # Imported by name, since messages are above channels, and need langchain-core.
        super().__init__(typ, import_module("stepgraph.graph.message").add_messages)
