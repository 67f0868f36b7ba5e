import json

import pytest
from typer.testing import CliRunner

from stepgraph.checkpoint.location import open_saver
from stepgraph.cli import build_app
from stepgraph.cli._changes import changes
from stepgraph.types import interrupt
from tests.support.command import stepgraph, write
from tests.support.shapes import build


def second(state):
    return {"count": 2, "notes": [interrupt("Go on?") if state["kind"] else "b"]}


@pytest.fixture
def threads(location):
    """Runs `stepgraph threads` on a database with a finished thread and one that is asking."""
    with open_saver(location) as saver:
        builder = build("a>b", a=lambda state: {"count": 1, "notes": ["a"]}, b=second)
        for name, kind in (("done", ""), ("open", "ask")):
            builder.compile(saver).invoke({"kind": kind}, {"configurable": {"thread_id": name}})

    def run(*arguments, status=0):
        result = CliRunner().invoke(build_app(), ["threads", *arguments, "--db", location])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


def test_list_show_and_diff(threads):
    listed = [(row["thread_id"], row["status"], row["next"]) for row in threads("list", "--json")]
    assert listed == [("open", "asking", ["b"]), ("done", "done", [])]
    assert "asking" in threads("list")
    assert "'Go on?'" in threads("show", "open")
    assert threads("show", "done", "--step", "1", "--json")["values"]["notes"] == ["a"]
    assert threads("diff", "done").splitlines() == [
        "From step 1 to step 2",
        "+ notes[1]: 'b'",
        "- count: 1",
        "+ count: 2",
    ]
    assert {"path": ["count"], "after": 2} in threads("diff", "done", "--from", "0", "--json")


def test_prune_keeps_the_head_and_its_question(threads):
    before = threads("show", "open", "--json")
    assert threads("prune", "--older-than", "1d") == "Dropped 0 steps.\n"
    assert threads("prune", "--keep-last", "1") == "Dropped 5 steps.\n"
    after = threads("show", "open", "--json")
    assert (after["values"], after["questions"]) == (before["values"], before["questions"])
    assert len(after["steps"]) == 1
    assert "pruned" in threads("diff", "done", "--from", "1", status=2)


def test_delete(threads):
    assert "did you mean 'open'" in threads("delete", "done", "opne", status=2)
    assert "Say which" in threads("delete", status=2)
    assert "not an age" in threads("delete", "--older-than", "30", status=2)
    assert len(threads("list", "--json")) == 2
    assert threads("delete", "--older-than", "0s") == "Deleted 1 thread.\n"
    assert threads("delete", "open") == "Deleted 1 thread.\n"
    assert threads("list", "--json") == []


def test_a_missing_database_is_not_created(tmp_path):
    done = stepgraph(tmp_path, "threads", "list", "--db", "none.db")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert done.stderr.startswith("error: ")


def test_encrypted_state_is_read_without_its_classes(tmp_path):
    source = """
    from dataclasses import dataclass
    @dataclass
    class Order:
        total: int
    graph = single(lambda state: {"text": Order(7)}).compile(allow="all")
    """
    write(tmp_path / "desk.py", source)
    key = {"LANGGRAPH_AES_KEY": "k" * 32}
    stepgraph(tmp_path, "run", "desk.py", "--db", "t.db", "--thread", "t", **key)
    (tmp_path / "desk.py").unlink()
    show = ("threads", "show", "t", "--db", "t.db", "--json")
    assert json.loads(stepgraph(tmp_path, *show, **key).stdout)["values"]["text"]["total"] == 7
    assert "encrypted" in stepgraph(tmp_path, *show).stderr


def test_changes_inside_lists():
    nan = float("nan")
    assert list(changes([1, nan, {"a": 1}], [nan, {"a": True}])) == [
        ((0,), {"before": 1}),
        ((1, "a"), {"before": 1, "after": True}),
    ]
