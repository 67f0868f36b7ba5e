"""Everything works whichever of stepgraph and langchain-core is imported first."""

import os

import pytest

from tests.bridge.helpers import run_alone

OURS = "from stepgraph import Command, START, StateGraph"
THEIRS = (
    "from langchain_core.messages.tool import ToolOutputMixin; "
    "from langchain_core.runnables import Runnable"
)


@pytest.mark.parametrize(("first", "second"), [(OURS, THEIRS), (THEIRS, OURS)])
def test_base_classes_are_real(first, second):
    assert run_alone(f"""
        {first}; {second}
        graph = StateGraph(dict).add_node("a", dict).add_edge(START, "a").compile()
        print(isinstance(Command(), ToolOutputMixin), Runnable in type(graph).__mro__)
    """) == "True True"  # fmt: skip


def test_a_runnable_method_imports_langchain():
    assert run_alone(f"""
        import sys; {OURS}
        graph = StateGraph(dict).add_node("a", dict).add_edge(START, "a").compile()
        assert "langchain_core" not in sys.modules
        print((graph | len).invoke({{"x": 1}}))
    """) == "1"  # fmt: skip


def test_without_langchain_the_error_says_what_to_install():
    assert "stepgraph[agents]" in run_alone(f"""
        import sys; sys.modules["langchain_core"] = None; {OURS}
        graph = StateGraph(dict).add_node("a", dict).add_edge(START, "a").compile()
        assert list(graph.stream({{}}, stream_mode=["messages", "tools"])) == []
        try:
            graph.with_retry()
        except ImportError as error:
            print(error)
    """)


def test_tokens_stream_when_parallel_nodes_are_the_first_to_import():
    assert run_alone("""
        import sys
        from typing import TypedDict
        from stepgraph import START, StateGraph

        def talk(state, config):
            from langchain_core.language_models import GenericFakeChatModel
            GenericFakeChatModel(messages=iter(["hi"])).invoke("?", config)

        builder = StateGraph(TypedDict("State", {"x": int}))
        for name in "ab":
            builder.add_node(name, talk).add_edge(START, name)
        parts = builder.compile().stream({"x": 1}, stream_mode="messages")
        assert "langchain_core" not in sys.modules
        print(sorted((about["langgraph_node"], chunk.content) for chunk, about in parts))

        from langchain_core.runnables import ensure_config
        assert ensure_config()["metadata"] == {}
    """) == "[('a', 'hi'), ('b', 'hi')]"  # fmt: skip


def test_the_environment_turns_tracing_on_for_a_program_without_langchain():
    environment = os.environ | {"LANGSMITH_TRACING": "true"}
    source = f"""
        from unittest.mock import MagicMock
        {OURS}
        from stepgraph.bridge.imports import when_imported
        client = MagicMock()
        when_imported(
            "langchain_core.tracers.langchain",
            lambda module: setattr(module, "get_client", lambda: client),
        )
        StateGraph(dict).add_node("a", dict).add_edge(START, "a").compile().invoke({{}})
        print([call.kwargs["name"] for call in client.create_run.call_args_list])
    """
    assert run_alone(source, env=environment) == "['LangGraph', 'a']"
