"""Programs in the styles that LangGraph teaches give the same results here, with checks on."""

import re

import pytest

from tests.compat.engines import ENVIRONMENT, HERE, PATTERNS, assert_same, printed_on
from tests.support.command import stepgraph

EXAMPLES = sorted(set(PATTERNS.glob("*.py")) - {PATTERNS / "scripted.py"})
PROGRAMS = sorted(HERE.glob("programs/*.py"))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for example in EXAMPLES:
        source = example.read_text().replace("from stepgraph", "from langgraph")
        (folder / example.name).write_text(source)
    switched_back = [folder / example.name for example in EXAMPLES]
    return {
        "langgraph": printed_on("langgraph", [*PROGRAMS, *switched_back], folder),
        "stepgraph": printed_on("stepgraph", [*PROGRAMS, *EXAMPLES], folder),
    }


@pytest.mark.parametrize("name", [program.stem for program in (*EXAMPLES, *PROGRAMS)])
def test_both_engines_print_the_same(results, name):
    assert_same(results, name)


def test_the_checker_raises_no_false_alarm(tmp_path):
    done = stepgraph(tmp_path, "check", *EXAMPLES, *PROGRAMS, **ENVIRONMENT)
    checked = re.fullmatch(r"No faults in (\d+) graphs.\n", done.stdout)
    assert checked, done.stdout + done.stderr
    assert int(checked[1]) >= len(EXAMPLES) + len(PROGRAMS)
