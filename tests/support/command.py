"""Running the command line as a user does, in a process of its own."""

import os
import subprocess
import sys
import textwrap

PREAMBLE = """\
from typing import TypedDict
from stepgraph.graph import END, START, StateGraph
from stepgraph.types import Command, interrupt
class State(TypedDict, total=False):
    text: str
def single(node, name="work", **schemas):
    return StateGraph(State, **schemas).add_node(name, node).add_edge(START, name)
"""


def write(path, source, preamble=PREAMBLE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(preamble + textwrap.dedent(source), encoding="utf-8")
    return path


def stepgraph(folder, *arguments, stdin="", **variables):
    streams = {"input": stdin} if isinstance(stdin, str) else {"stdin": stdin}
    return subprocess.run(
        [sys.executable, "-m", "stepgraph", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PYTHONUTF8": "1", "COLUMNS": "120"} | variables,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=False,
        **streams,
    )
