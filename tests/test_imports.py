"""A program pays only for the libraries that it uses."""

import subprocess
import sys

import pytest

HEAVY = {"asyncio", "langchain_core", "langgraph", "msgspec", "pydantic", "pydantic_core"}

SMALL_PROGRAM = """
from typing import TypedDict
from stepgraph.graph import START, StateGraph

class State(TypedDict):
    count: int

builder = StateGraph(State).add_node("add", lambda state: {"count": state["count"] + 1})
graph = builder.add_edge(START, "add").compile()
assert graph.invoke({"count": 1}) == {"count": 2}
assert list(graph.stream({"count": 1})) == [{"add": {"count": 2}}]
"""


def heavy_imports(source):
    command = [sys.executable, "-c", f"{source}\nimport sys; print(*sys.modules)"]
    return HEAVY & set(subprocess.check_output(command, text=True, timeout=120).split())


@pytest.mark.parametrize(
    "source",
    ["import stepgraph", "import stepgraph.graph", SMALL_PROGRAM],
    ids=["the package", "the builder", "a run"],
)
def test_nothing_heavy_is_loaded(source):
    assert heavy_imports(source) == set()


def test_threads_and_the_functional_api_need_no_langchain():
    loaded = heavy_imports("import stepgraph.checkpoint.sqlite, stepgraph.func")
    assert not loaded & {"langchain_core", "langgraph"}


def test_a_heavy_import_would_be_seen():
    assert heavy_imports("import msgspec") == {"msgspec"}
