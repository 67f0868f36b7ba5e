"""What to say about a name of LangGraph's that stepgraph lacks."""

from __future__ import annotations

from collections.abc import Iterable

from stepgraph.rules import did_you_mean

_LOW_LEVEL = "The low-level Pregel API is not supported: build the graph with StateGraph."
_RAW_CHECKPOINTS = (
    "stepgraph stores threads in its own format, in memory, SQLite or Postgres, so other savers "
    "and raw checkpoints are not supported. Read a thread with graph.get_state_history(config)."
)
_PRIVATE = "It is private to LangGraph."

# The longest prefix that fits a name gives the advice.
_ADVICE = {
    "cache.redis": "Use InMemoryCache or SqliteCache, or subclass BaseCache.",
    "checkpoint": _RAW_CHECKPOINTS,
    "graph.MessageGraph": "It is deprecated: use StateGraph(MessagesState).",
    "graph.message.MessageGraph": "It is deprecated: use StateGraph(MessagesState).",
    "errors.NodeInterrupt": "It is deprecated: call interrupt() from langgraph.types.",
    "managed.base": _LOW_LEVEL,
    "prebuilt.ValidationNode": "It is deprecated: ToolNode validates each call's arguments.",
    "prebuilt.tool_validator": "It is deprecated: ToolNode validates each call's arguments.",
    "pregel.NodeBuilder": _LOW_LEVEL,
    "pregel.main.NodeBuilder": _LOW_LEVEL,
    "stream": 'The version="v3" stream is not supported: use stream() or astream_events().',
}


def explain(name: str, neighbours: Iterable[str]) -> str:
    """Why `name`, a dotted path that starts with `langgraph`, cannot be had."""
    parts = name.split(".")[1:]
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    advice = next((_ADVICE[prefix] for prefix in prefixes if prefix in _ADVICE), "")
    if not advice and any(part.startswith("_") for part in parts):
        advice = _PRIVATE
    hint = did_you_mean(parts[-1], (near for near in neighbours if not near.startswith("_")))
    return f"stepgraph stands in for langgraph here, and has no '{name}'{hint}. {advice}".rstrip()
