"""Running tools in a graph, and the agent that is little more than that."""

try:
    import langchain_core  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Tools and agents need langchain-core: pip install 'stepgraph[agents]'"
    ) from error

from stepgraph.prebuilt.chat_agent_executor import create_react_agent
from stepgraph.prebuilt.tool_node import (
    InjectedState,
    InjectedStore,
    ToolCallRequest,
    ToolNode,
    ToolRuntime,
    tools_condition,
)

__all__ = [
    "InjectedState",
    "InjectedStore",
    "ToolCallRequest",
    "ToolNode",
    "ToolRuntime",
    "create_react_agent",
    "tools_condition",
]
