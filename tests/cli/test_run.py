import json
import os
import shlex

import pytest

from tests.support.command import stepgraph, write

DESK = """
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass
@dataclass
class Context:
    name: str
    db: object = None
@contextmanager
def connected():
    with closing(sqlite3.connect(":memory:")) as db:
        yield Context("live", db)
def work(state, config, runtime):
    print("noise")
    runtime.context.db and runtime.context.db.execute("select 1")
    mark = config["configurable"].get("mark", "")
    return {"text": f"{state['text']} {runtime.context.name}{mark}"}
graph = single(work, context_schema=Context).compile()
"""
ASKING = """
def work(state):
    return {"text": f"{interrupt('Who?')} {interrupt('How many?', response_schema=int) + 1}"}
graph = single(work).compile()
"""
STORED = ("run", "desk.py", "--db", "threads.db", "--thread", "t")


def test_steps_go_to_stderr_and_the_output_to_stdout(tmp_path):
    write(tmp_path / "desk.py", DESK)
    (tmp_path / "context.json").write_text('{"name": "Zoë"}', encoding="utf-8-sig")
    options = [
        "--input",
        "-",
        "--context",
        "@context.json",
        "--config",
        '{"configurable": {"mark": "!"}}',
    ]
    done = stepgraph(tmp_path, "run", "desk.py", *options, stdin='{"text": "hello\\u001b"}')
    assert json.loads(done.stdout) == {"text": "hello\x1b Zoë!"}
    assert "✓ work" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_a_context_made_by_code_holds_a_client(tmp_path):
    write(tmp_path / "desk.py", DESK)
    options = ["--input", '{"text": "a"}', "--context", "desk.py:connected", "-q"]
    assert json.loads(stepgraph(tmp_path, "run", "desk.py", *options).stdout) == {"text": "a live"}


def test_an_async_subgraph(tmp_path):
    source = """
    async def work(state): return {"text": "async"}
    graph = single(single(work).compile(), "outer").compile()
    """
    write(tmp_path / "desk.py", source)
    done = stepgraph(tmp_path, "run", "desk.py")
    assert json.loads(done.stdout) == {"text": "async"}
    assert "\n  ✓ work" in done.stderr


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--input", "{'text': 1}"], 2, "--input is not JSON"),
        (["--input", '{"a": 1, "a": 2}'], 2, "gives 'a' twice"),
        (["--input", "@none.json"], 2, "cannot be read"),
        (["--config", "[]"], 2, "must be an object"),
        (["--thread", "t"], 2, "Add --db"),
        (["--db", "threads.db", "--resume", "1"], 2, "Add --thread"),
        ([], 1, "[absent-context]"),
        (["--context", '{"name": ""}'], 1, "KeyError: 'text'"),
    ],
)
def test_errors_are_messages_without_our_frames(tmp_path, options, status, said):
    write(tmp_path / "desk.py", DESK)
    done = stepgraph(tmp_path, "run", "desk.py", *options)
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr
    assert f"stepgraph{os.sep}" not in done.stderr.replace(str(tmp_path), "")


def test_with_no_terminal_a_pause_says_how_to_answer(tmp_path):
    write(tmp_path / "desk.py", ASKING)
    paused = stepgraph(tmp_path, *STORED)
    assert (paused.returncode, paused.stdout) == (3, "")
    assert "Who?" in paused.stderr
    command = shlex.split(paused.stderr.rpartition("Continue it with: stepgraph")[2])
    assert "How many?" in stepgraph(tmp_path, *command).stderr
    assert json.loads(stepgraph(tmp_path, *STORED, "--resume", "2").stdout) == {"text": "ANSWER 3"}


def test_open_questions_are_asked_at_a_terminal(tmp_path):
    pty = pytest.importorskip("pty")
    write(tmp_path / "desk.py", ASKING)
    stepgraph(tmp_path, *STORED)
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"Tea\nmany\n4\n")
        done = stepgraph(tmp_path, *STORED, stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert json.loads(done.stdout) == {"text": "Tea 5"}
    assert "That answer does not fit" in done.stderr
