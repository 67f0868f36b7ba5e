"""A store's items keep their values, dates, lifetimes and vectors."""

import sqlite3
import time
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace

import pytest

from stepgraph.compat.importing import Outcome, import_database

VECTORS = {"cats": [3.0, 0.0], "dogs": [2.0, 2.0], "fish": [0.0, 5.0]}


@contextmanager
def store_at(package, location, **options):
    kind = "postgres" if location.startswith("postgresql://") else "sqlite"
    cls = getattr(import_module(f"{package}.store.{kind}"), f"{kind.title()}Store")
    with cls.from_conn_string(location, **options) as store:
        store.setup()
        yield store


@pytest.fixture
def without_extensions(monkeypatch):
    """Not every Python can load SQLite extensions, and LangGraph needs one only to search."""

    class Connection(sqlite3.Connection):
        enable_load_extension = load_extension = lambda self, _: None

    def connect(*args, **options):
        return sqlite3.connect(*args, **options, factory=Connection)

    patched = SimpleNamespace(**vars(sqlite3) | {"connect": connect})
    monkeypatch.setattr("langgraph.store.sqlite.base.sqlite3", patched)


def described(items):
    return sorted((i.namespace, i.key, i.value, i.updated_at.replace(tzinfo=None)) for i in items)


@pytest.fixture(params=["same", "sqlite", "postgres"])
def target(request, location, tmp_path):
    if request.param == "postgres":
        server = request.getfixturevalue("postgres_server")
        yield (url := server.create_database())
        server.drop_database(url)
    else:
        yield location if request.param == "same" else str(tmp_path / "target.db")


@pytest.mark.usefixtures("without_extensions")
def test_items_are_found_by_filter_and_by_meaning_without_embedding_them_again(location, target):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [VECTORS[text] for text in texts]

    index = {"dims": 2, "embed": embed, "fields": ["text"], "text_fields": ["text"]}
    with store_at("langgraph", location, index=index) as theirs:
        for text in VECTORS:
            theirs.put(("pets", "é"), text, {"text": text, "more": {"legs": [4, None, 0.5]}})
        for n in range(205):
            theirs.put(("numbers",), f"{n}", {"n": n}, index=False)
        wanted = theirs.search((), limit=300)
    embedded.clear()
    assert import_database(location, target).items.outcomes == {Outcome.COPIED: 208}
    with store_at("stepgraph", target, index=index) as ours:
        assert described(ours.search((), limit=300)) == described(wanted)
        assert [item.key for item in ours.search(("numbers",), filter={"n": 7})] == ["7"]
        found = ours.search(("pets",), query="cats")
    assert [item.key for item in found] == list(VECTORS)
    assert [item.score for item in found] == pytest.approx([1, 0.5**0.5, 0], abs=1e-6)
    assert embedded == ["cats"]


def test_lifetimes_go_on(location, monkeypatch):
    with store_at("langgraph", location, ttl={}) as theirs:
        for key, minutes in {"gone": -1, "hour": 60, "read": 60, "ever": None}.items():
            theirs.put(("a",), key, {}, ttl=minutes)
    outcomes = import_database(location, location).items.outcomes
    assert outcomes == {Outcome.COPIED: 3, Outcome.EXPIRED: 1}

    def in_minutes(minutes):
        now = time.time_ns() + minutes * 60 * 10**9
        monkeypatch.setattr("stepgraph.store._core.time", SimpleNamespace(time_ns=lambda: now))

    with store_at("stepgraph", location) as ours:
        in_minutes(50)
        assert ours.get(("a",), "read", refresh_ttl=True)
        in_minutes(70)
        assert {item.key for item in ours.search(("a",))} == {"read", "ever"}


def test_a_rerun_follows_the_source_and_never_undoes_the_target(location):
    keys = ("same", "there", "here", "both", "deleted")
    with store_at("langgraph", location) as theirs:
        for key in keys:
            theirs.put(("a",), key, {"by": "first"})
        import_database(location, location)
        for key in ("there", "both"):
            theirs.put(("a",), key, {"by": "langgraph"})
    with store_at("stepgraph", location) as ours:
        for key in ("here", "both"):
            ours.put(("a",), key, {"by": "stepgraph"})
        ours.delete(("a",), "deleted")
        report = import_database(location, location)
        found = {item.key: item.value["by"] for item in ours.search(("a",))}
    assert found == {
        "same": "first",
        "there": "langgraph",
        "here": "stepgraph",
        "both": "stepgraph",
    }
    assert report.items.outcomes == {Outcome.UNCHANGED: 1, Outcome.COPIED: 1, Outcome.MOVED_ON: 2}
    assert list(report.items.not_carried) == ["a/both"]
