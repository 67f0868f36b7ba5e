"""Middleware: code that runs before, after or around an agent's model and tools."""

from typing import TYPE_CHECKING

from stepgraph.agents.middleware.human_in_the_loop import (
    HumanInTheLoopMiddleware,
    InterruptOnConfig,
)
from stepgraph.agents.middleware.model_call_limit import ModelCallLimitMiddleware
from stepgraph.agents.middleware.model_fallback import ModelFallbackMiddleware
from stepgraph.agents.middleware.model_retry import ModelRetryMiddleware
from stepgraph.agents.middleware.summarization import SummarizationMiddleware, TriggerClause
from stepgraph.agents.middleware.tool_call_limit import ToolCallLimitMiddleware
from stepgraph.agents.middleware.tool_retry import ToolRetryMiddleware
from stepgraph.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    InputAgentState,
    ModelCallResult,
    ModelRequest,
    ModelResponse,
    OutputAgentState,
    ToolCallRequest,
    after_agent,
    after_model,
    before_agent,
    before_model,
    dynamic_prompt,
    hook_config,
    wrap_model_call,
    wrap_tool_call,
)
from stepgraph.runtime import Runtime
from stepgraph.types import TracePolicy, omit_payload

__all__ = [
    "AgentMiddleware", "AgentState", "ExtendedModelResponse", "HumanInTheLoopMiddleware",
    "InputAgentState", "InterruptOnConfig", "ModelCallLimitMiddleware", "ModelCallResult",
    "ModelFallbackMiddleware", "ModelRequest", "ModelResponse", "ModelRetryMiddleware",
    "OutputAgentState", "Runtime", "SummarizationMiddleware", "ToolCallLimitMiddleware",
    "ToolCallRequest", "ToolRetryMiddleware", "TracePolicy", "TriggerClause", "after_agent",
    "after_model", "before_agent", "before_model", "dynamic_prompt", "hook_config", "omit_payload",
    "wrap_model_call", "wrap_tool_call",
]  # fmt: skip

_ONLY_IN_LANGCHAIN = {
    "AutoModeMiddleware", "BM25ToolRetriever", "ClearToolUsesEdit", "CodexSandboxExecutionPolicy",
    "ContextEditingMiddleware", "DockerExecutionPolicy", "EmbeddingToolRetriever",
    "FilesystemFileSearchMiddleware", "HostExecutionPolicy", "LLMToolEmulator",
    "LLMToolSelectorMiddleware", "ModelChoice", "ModelRefusalMiddleware", "ModelRouterMiddleware",
    "PIIDetectionError", "PIIMatch", "PIIMiddleware", "ProviderToolSearchMiddleware",
    "RedactionRule", "ShellToolMiddleware", "TodoListMiddleware", "ToolErrorMiddleware",
    "ToolSearchMiddleware", "configure_trace_policy",
}  # fmt: skip

if not TYPE_CHECKING:  # to a type checker, it would make every name look importable

    def __getattr__(name):
        if name in _ONLY_IN_LANGCHAIN:
            raise ImportError(
                f"stepgraph has no {name} of its own, but runs langchain's. Keep importing it, "
                "the other middleware and create_agent from langchain.agents, and start the "
                "program with `stepgraph exec app.py`, or call stepgraph.compat.install() first."
            )
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
