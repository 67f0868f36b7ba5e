"""The reducer that deepagents gives its `DeltaChannel` of messages."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from stepgraph.graph.message import add_messages


def _messages_delta_reducer(state: Any, writes: Sequence[Any]) -> Any:
    return reduce(add_messages, writes, state or [])


# As `add_messages` itself, it gives messages their ids before they are streamed or stored.
vars(_messages_delta_reducer)["for_one_write"] = add_messages
