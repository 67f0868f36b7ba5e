import json

import pytest

from tests.support.command import PREAMBLE, stepgraph, write

FAULTY = """
from typing import Literal
print("noise")
def work(state) -> Command[Literal["next"]]:
    return Command(goto="nxt", update={"txet": ""})
builder = single(work).add_node("next", print).add_edge("work", "next")
graph = builder.add_edge("next", "nowhere").compile()
"""


def test_check_reports_every_fault_though_the_graph_would_not_compile(tmp_path):
    write(tmp_path / "desk.py", FAULTY)
    shown = stepgraph(tmp_path, "check", "desk.py")
    assert shown.returncode == 1
    assert "desk.py:12: [unknown-key] Node 'work' writes 'txet'" in shown.stdout
    assert shown.stdout.endswith("4 faults in 1 graph.\n")
    listed = json.loads(
        stepgraph(tmp_path, "check", "desk.py", "--json", "--allow", "unknown-key").stdout
    )
    assert [(f["line"], f["rule"]) for f in listed] == [
        (12, "dead-end"),
        (13, "double-dispatch"),
        (14, "dead-end"),
    ]


def test_check_passes_right_graphs_and_refuses_a_missing_file(tmp_path):
    write(tmp_path / "desk.py", "one, two = single(print).compile(), single(print)")
    passed, missing = (stepgraph(tmp_path, "check", name) for name in ("desk.py", "none.py"))
    assert (passed.returncode, passed.stdout) == (0, "No faults in 2 graphs.\n")
    assert (missing.returncode, missing.stdout) == (2, "")
    assert missing.stderr.startswith("error: There is no file none.py")


@pytest.mark.parametrize(
    ("file", "mark"),
    [("g.svg", b"<svg"), ("g.png", b"PNG"), ("g.mmd", b"graph TD"), ("g.json", b'"edges"')],
)
def test_draw_takes_the_format_from_the_file_name(tmp_path, file, mark):
    write(tmp_path / "desk.py", "graph = single(print).compile()")
    assert stepgraph(tmp_path, "draw", "desk.py", "-o", file).returncode == 0
    assert mark in (tmp_path / file).read_bytes()


def test_draw_shows_a_faulty_graph(tmp_path):
    write(tmp_path / "desk.py", FAULTY)
    drawn = stepgraph(tmp_path, "draw", "desk.py")
    assert all(text in drawn.stdout for text in ("│ work  │", "│ ? │", "nowhere"))
    assert "noise" not in drawn.stdout


def test_a_file_that_imports_langgraph_through_a_sibling(tmp_path):
    theirs = PREAMBLE.replace("stepgraph", "langgraph")
    write(tmp_path / "parts.py", 'builder = single(lambda state: {"txet": ""})', theirs)
    write(tmp_path / "desk.py", "import parts\ngraph = parts.builder.compile()", "")
    assert "parts.py:8: [unknown-key]" in stepgraph(tmp_path, "check", "desk.py").stdout


@pytest.mark.parametrize("target", ["examples/larkspur/graph.py", "examples.larkspur.graph"])
def test_no_false_alarm_on_larkspur(target, pytestconfig):
    assert stepgraph(pytestconfig.rootpath, "check", target).stdout == "No faults in 1 graph.\n"
