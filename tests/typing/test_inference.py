"""mypy infers a user's input, output and context types, and rejects wrong ones."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def complaints():
    # As for an installed package, faults inside stepgraph are not the user's to see.
    options = ["--strict", "--follow-imports=silent", "--cache-dir=.mypy_cache/user"]
    modules = [f"--module=tests.typing.{name}" for name in ("program", "batches")]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, *modules],
        cwd=HERE.parent.parent,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert "2 source files" in done.stdout, done.stdout + done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("file", ["program.py", "batches.py"])
def test_mypy_agrees_with(file, complaints):
    assert [line for line in complaints if f"{file}:" in line and ": error:" in line] == []
