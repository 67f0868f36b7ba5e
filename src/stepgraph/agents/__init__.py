"""Agents: a model and its tools in a loop, with middleware around each step."""

import stepgraph.prebuilt  # noqa: F401  (first, to say what to install if anything is missing)
from stepgraph.agents.factory import create_agent
from stepgraph.agents.middleware.types import AgentState

__all__ = ["AgentState", "create_agent"]
