"""Names outside LangGraph's public API that programs and packages import all the same.

They exist only under the `langgraph` alias, and each is loaded when it is first asked for.
"""

AGENT_FACTORY = "langchain.agents.factory"


def _from(module: str, *names: str) -> dict[str, str]:
    return {name: f"stepgraph.{module}:{name}" for name in names}


def _own(module: str, *names: str) -> dict[str, str]:
    return _from(f"compat.private.{module}", *names)


_RUNNABLES = _own("runnables", "RunnableCallable", "RunnableLike")
_CONFIGS = _own("configs", "ensure_config", "patch_configurable")

ADDITIONS: dict[str, dict[str, str]] = {
    "langgraph._internal._config": _CONFIGS,
    "langgraph._internal._constants": {
        **_from("constants", "CONF", "INTERRUPT"),
        **_own("state_access", "CONFIG_KEY_READ", "CONFIG_KEY_SEND"),
    },
    "langgraph._internal._runnable": _RUNNABLES,
    "langgraph._internal._typing": {
        **_from("channels.base", "MISSING"),
        **_own("placeholders", "DeprecatedKwargs"),
    },
    "langgraph.checkpoint.serde.base": {
        "SerializerProtocol": "stepgraph.checkpoint.serde.base:Serializer"
    },
    "langgraph.constants": _from("types", "Interrupt", "Send"),
    "langgraph.graph.message": _own("messages", "_messages_delta_reducer"),
    "langgraph.prebuilt": _own("placeholders", "ToolCallTransformer"),
    "langgraph.prebuilt.chat_agent_executor": {
        "_should_bind_tools": "stepgraph.prebuilt._models:needs_tools_bound"
    },
    "langgraph.runtime": {"BaseUser": "langgraph_sdk.auth.types:BaseUser"},
    "langgraph.store.base": {"Embeddings": "langchain_core.embeddings:Embeddings"},
    "langgraph.stream": _own("placeholders", "StreamTransformer"),
    "langgraph.stream.run_stream": _own(
        "placeholders", "AsyncSubgraphRunStream", "SubgraphRunStream"
    ),
    "langgraph.stream.stream_channel": _own("placeholders", "StreamChannel"),
    "langgraph.stream.transformers": _own("placeholders", "SubgraphStatus", "_TasksLifecycleBase"),
    "langgraph.utils.config": {**_CONFIGS, **_from("config", "get_config", "get_store")},
    "langgraph.utils.runnable": _RUNNABLES,
    "langgraph.version": _own("placeholders", "__version__"),
    "langgraph.warnings": _own(
        "placeholders",
        "LangGraphDeprecatedSinceV05",
        "LangGraphDeprecatedSinceV10",
        "LangGraphDeprecatedSinceV11",
        "LangGraphDeprecatedSinceV13",
        "LangGraphDeprecationWarning",
    ),
}
"""For each module of LangGraph's, the names that it gains and where each is defined."""
