"""Running the same programs on LangGraph and on the alias, each in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PATTERNS = HERE.parent.parent / "examples" / "patterns"
ENVIRONMENT = {"PYTHONPATH": str(PATTERNS), "LANGSMITH_TRACING": "false"}


def printed_on(engine, programs, folder):
    """For each program's name, a dict of what it `printed` and of its `failure`."""
    report = folder / f"{engine}.json"
    through = ["-m", "stepgraph", "exec"] if engine == "stepgraph" else []
    command = [sys.executable, *through, HERE / "run_all.py", report, *programs]
    subprocess.run(command, cwd=folder, env=os.environ | ENVIRONMENT, check=True, timeout=600)
    written = json.loads(report.read_text())
    assert written["engine"] == engine
    return written["results"]


def assert_same(results, name):
    theirs, ours = (results[engine][name] for engine in ("langgraph", "stepgraph"))
    assert theirs["failure"] is None, theirs["failure"]
    assert ours["failure"] is None, ours["failure"]
    assert ours["printed"] == theirs["printed"] != ""
