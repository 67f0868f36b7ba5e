"""Packages built on LangGraph run unchanged on the alias, with checks on."""

import pytest

from tests.compat.engines import HERE, assert_same, printed_on

# Lines that show that each program did what it set out to, and did not merely agree.
LANDMARKS = {
    "agui": ["TOOL_CALL_RESULT Sun in Oslo", "state: ['messages', 'verdict'] yes"],
    "deep_agents": ["{'/a.txt': 'three', '/b.txt': 'two'}"],
    "langchain_agents": ["tool weather: Sun in Rome", "[REDACTED_EMAIL]", "ai: From the spare"],
    "mcp_adapters": ["tool add: 5", "Too large, after 4 messages"],
    "supervisor": ["By how much?", "tool double: 8", "ai supervisor: Four people"],
    "swarm": ["active: shipping", "ai billing: It is 120"],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    programs = [HERE / "packages" / f"{name}.py" for name in LANDMARKS]
    return {engine: printed_on(engine, programs, folder) for engine in ("langgraph", "stepgraph")}


@pytest.mark.parametrize("name", LANDMARKS)
def test_both_engines_print_the_same(results, name):
    assert_same(results, name)
    for landmark in LANDMARKS[name]:
        assert landmark in results["stepgraph"][name]["printed"]
