"""`stepgraph import` as it is typed, and the errors that lead to it."""

import sqlite3
import sys
from contextlib import closing
from importlib import import_module

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from stepgraph.checkpoint.location import open_saver
from stepgraph.compat.importing import import_database
from stepgraph.errors import StorageError
from tests.compat.importing.programs import PROGRAMS
from tests.compat.importing.support import Engine, langgraph_saver, on
from tests.compat.importing.test_items import store_at
from tests.support.command import stepgraph, write

APP = """
from typing import Annotated, TypedDict
from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph

def extend(held, batches):
    return [*held, *(item.upper() for batch in batches for item in batch)]

class State(TypedDict):
    log: Annotated[list, DeltaChannel(extend)]

graph = StateGraph(State).add_node("a", lambda state: None).add_edge(START, "a").compile()
"""


def fill(location, **threads):
    with langgraph_saver(location) as saver:
        for thread, name in threads.items():
            graph = PROGRAMS[name](Engine("langgraph")).graph.compile(checkpointer=saver)
            graph.invoke({}, on(thread, token="sk-secret"))


def builder():
    return PROGRAMS["one_question"](Engine("stepgraph")).graph


def test_it_names_what_it_left_and_takes_it_with_the_graph(tmp_path):
    fill(str(tmp_path / "old.db"), plain="one_question", delta="delta_key")
    write(tmp_path / "app.py", APP, preamble="")
    first = stepgraph(tmp_path, "import", "old.db", "new.db")
    assert first.returncode == 1
    assert "Key 'log' is a DeltaChannel" in first.stdout
    assert (
        "    thread delta\n2 threads: 1 copied with 3 checkpoints; 1 not carried." in first.stdout
    )
    assert "threads: 2 of 2" in first.stderr
    assert "token. Keep one with --keep-label" in first.stderr
    assert "sk-secret" not in first.stdout + first.stderr
    second = stepgraph(tmp_path, "import", "old.db", "new.db", "--graph", "app.py:graph")
    assert second.returncode == 0, second.stderr
    with open_saver(tmp_path / "new.db") as saver:
        assert builder().compile(checkpointer=saver).get_state(on("delta")).values == {"log": ["A"]}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.db", "missing.db is not a file"),
        ("notes.txt", "not a database"),
        ("other.db", "holds no LangGraph threads"),
        ("mysql://user:hunter2@host/db", "postgresql:// URL"),
        ("postgresql://user:hunter2@[/db", "not a valid Postgres URL"),
    ],
)
def test_a_wrong_source_is_explained_and_nothing_is_made(source, message, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    with closing(sqlite3.connect(tmp_path / "other.db")) as conn:
        conn.execute("CREATE TABLE checkpoints (mile)")
    done = stepgraph(tmp_path, "import", source, "new.db")
    assert done.returncode == 2
    assert message in done.stderr
    assert "hunter2" not in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "other.db"}


def test_opening_langgraphs_database_says_to_import(location):
    fill(location, thread="one_question")
    with store_at("langgraph", location):
        pass
    kind = "postgres" if location.startswith("postgresql://") else "sqlite"
    module = import_module(f"stepgraph.checkpoint.{kind}")
    with getattr(module, f"{kind.title()}Saver").from_conn_string(location) as saver:  # noqa: SIM117
        with pytest.raises(StorageError, match="stepgraph import SOURCE TARGET"):
            builder().compile(checkpointer=saver).get_state(on("thread"))
    with pytest.raises(StorageError, match="stepgraph import SOURCE TARGET"):  # noqa: SIM117
        with store_at("stepgraph", location):
            pass


@pytest.mark.parametrize("given", [{"checkpointer": InMemorySaver()}, {"store": InMemoryStore()}])
def test_passing_langgraphs_saver_or_store_says_to_import(given):
    with pytest.raises(TypeError, match="stepgraph import SOURCE TARGET"):
        builder().compile(**given)
    with pytest.raises(TypeError, match="stepgraph import SOURCE TARGET"):
        Engine("stepgraph").entrypoint(**given)(lambda input: input)


def test_a_missing_package_does_not_leave_the_database_looking_imported(tmp_path, monkeypatch):
    fill(location := str(tmp_path / "app.db"), thread="one_question")
    monkeypatch.setitem(sys.modules, "xxhash", None)
    with pytest.raises(ImportError, match=r"stepgraph\[import\]"):
        import_database(location, location)
    with pytest.raises(StorageError, match="stepgraph import"), open_saver(location) as saver:
        saver.head("thread")
