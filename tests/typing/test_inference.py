"""mypy infers a user's input, output and context types, and rejects wrong ones."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def not_yet(file, reason):
    return pytest.param(file, marks=pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(scope="module")
def complaints():
    # As for an installed package, faults inside stepgraph are not the user's to see.
    options = ["--strict", "--follow-imports=silent", "--cache-dir=.mypy_cache/user"]
    modules = [f"--module=tests.typing.{name}" for name in ("program", "batches", "nodes")]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, *modules],
        cwd=HERE.parent.parent,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert "3 source files" in done.stdout, done.stdout + done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    "file",
    [
        "program.py",
        not_yet("batches.py", "batch() takes any context, and returns list[Any]"),
        not_yet("nodes.py", "add_node() takes any callable"),
    ],
)
def test_mypy_agrees_with(file, complaints):
    assert [line for line in complaints if f"{file}:" in line and ": error:" in line] == []
