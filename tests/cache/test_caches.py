import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal

import pytest

from stepgraph.cache.memory import InMemoryCache
from stepgraph.cache.sqlite import SqliteCache
from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer
from stepgraph.errors import UnstorableError

A, B, C = (("a", "b"), "k"), (("a,b",), "k"), (("a",), "k")


@dataclass
class Point:
    x: int


@pytest.fixture(params=["memory", "sqlite"])
def cache(request, tmp_path):
    if request.param == "memory":
        yield InMemoryCache()
    else:
        with closing(SqliteCache(path=tmp_path / "cache.db")) as opened:
            yield opened


def test_hits_are_exact_and_independent(cache):
    value = [(1, Decimal("2.50")), Point(3)]
    cache.set({A: (value, None), B: (None, 60)})
    value.clear()
    cache.get([A])[A].clear()
    assert cache.get([A, B, C]) == {A: [(1, Decimal("2.50")), Point(3)], B: None}


def test_a_value_that_cannot_be_stored_stores_nothing(cache):
    with pytest.raises(UnstorableError):
        cache.set({A: (1, None), B: (object(), None)})
    assert cache.get([A, B]) == {}


async def test_clearing_takes_whole_namespaces(cache):
    await cache.aset({A: (1, None), B: (2, None), C: (3, None)})
    await cache.aclear([])
    await cache.aclear([("a",), ("a,b",)])
    assert await cache.aget([A, B, C]) == {A: 1}
    await cache.aclear()
    assert await cache.aget([A]) == {}


def test_expired_entries_miss_and_do_not_pile_up(cache, monkeypatch):
    for second in range(200):
        monkeypatch.setattr(time, "time", lambda now=second: now)
        cache.set({(("n",), str(second)): (second, 2)})
    keys = [(("n",), str(second)) for second in range(200)]
    assert list(cache.get(keys).values()) == [198, 199]
    monkeypatch.setattr(time, "time", lambda: 0)  # Revives whatever is still held.
    assert len(cache.get(keys)) <= 5


def test_a_file_outlives_its_cache_and_can_be_encrypted(tmp_path):
    path, serde = tmp_path / "cache.db", EncryptedSerializer(b"k" * 16)
    with closing(SqliteCache(path=path, serde=serde)) as cache:
        cache.set({A: ("confidential", None)})
    with closing(sqlite3.connect(path)) as conn:
        assert b"confidential" not in conn.execute("SELECT data FROM stepgraph_cache").fetchone()[0]
    with closing(SqliteCache(path=path, serde=serde)) as cache:
        assert cache.get([A]) == {A: "confidential"}
