"""Each example trips its own check, with the message that docs/checks.md shows."""

import runpy
from functools import partialmethod
from pathlib import Path

import pytest

from stepgraph import StateGraph
from stepgraph.rules import RULES

ROOT = Path(__file__).parents[2]
EXAMPLES = {file.stem.replace("_", "-"): file for file in ROOT.glob("examples/mistakes/*.py")}
ONLY_FOUND_BY_READING = {"uneven-branches", "unreachable-node"}

IF_WAIVED = {
    "bad-output": "None",
    "dead-end": "None",
    "double-dispatch": "{'done': ['paid', 'rejected']}",
    "nothing-to-resume": "{'approved': True}",
    "private-stream": "'answer': 'Please pay in advance.', 'credit_risk': 'high'",
    "router-write": "{'amount': 35}",
    "secret-in-state": "{'api_key': SecretStr('**********')}",
    "swallowed-interrupt": "{'approved': False}",
    "undeclared-goto": "'answer': 'Refunded.'",
    "unknown-key": "{'question': 'Is my invoice paid?'}",
    "wrong-type": "'amount': '240'",
}


@pytest.fixture
def printed_by(capsys, monkeypatch):
    def run(rule, *, waived=False):
        if waived:
            waiving = partialmethod(StateGraph.compile, allow={rule})
            monkeypatch.setattr(StateGraph, "compile", waiving)
        runpy.run_path(str(EXAMPLES[rule]), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_every_check_has_an_example():
    assert set(EXAMPLES) == RULES - ONLY_FOUND_BY_READING


@pytest.mark.parametrize("rule", sorted(EXAMPLES))
def test_the_reference_shows_what_the_example_prints(rule, printed_by):
    section = (ROOT / "docs/checks.md").read_text("utf-8").partition(f"\n## {rule}\n")[2]
    shown = section.partition("```text\n")[2].partition("```")[0]
    printed = printed_by(rule)
    assert printed.startswith(f"[{rule}] ") == (rule != "private-stream")
    assert printed.split() == shown.split()


@pytest.mark.parametrize(("rule", "result"), IF_WAIVED.items())
def test_a_waived_check_lets_the_mistake_through(rule, result, printed_by):
    assert result in printed_by(rule, waived=True)


def test_without_its_check_an_absent_context_fails_in_the_node(printed_by):
    with pytest.raises(AttributeError, match="customer_id"):
        printed_by("absent-context", waived=True)
