"""Search by meaning, with letter counts standing in for a model."""

import os

import pytest
from langgraph.store.base import get_text_at_path as oracle_text_at_path
from langgraph.store.memory import InMemoryStore as OracleStore
from langgraph.store.postgres import PostgresStore as OraclePostgresStore

from stepgraph.store.base import get_text_at_path, tokenize_path
from stepgraph.store.postgres import PostgresStore
from stepgraph.store.sqlite import SqliteStore

NS = ("docs",)


def embed(texts):
    return [[float(text.count(letter)) for letter in "abc"] for text in texts]


async def aembed(texts):
    return embed(texts)


INDEX = {"dims": 3, "embed": embed, "fields": ["text", "parts[*]"]}


def fill(store):
    for n, text in enumerate(["a", "ab", "abbb", "bc", "aaabc"]):
        store.put(NS, text, {"text": text, "n": n})
    store.put(NS, "parts", {"parts": ["c", "aaaaab"], "n": 9})
    store.put(("other",), "a", {"text": "a"})
    return store


def scores(store, query="aab", **options):
    found = store.search(NS, query=query, **options)
    return [(i.key, pytest.approx(i.score, abs=1e-5)) for i in found if i.score is not None]


def test_ranking_matches_langgraph(open_store):
    store, oracle = fill(open_store(index=INDEX)), fill(OracleStore(index=INDEX))
    for options in ({}, {"limit": 2, "offset": 1}, {"filter": {"n": {"$gte": 2}}}):
        expected = [(i.key, i.score) for i in oracle.search(NS, query="aab", **options)]
        assert scores(store, **options) == expected


@pytest.mark.parametrize("distance", ["l2", "inner_product"])
def test_other_distances_match_langgraph(pgvector_url, distance):
    index = INDEX | {"distance_type": distance}
    with PostgresStore.from_conn_string(pgvector_url, index=index) as store:
        ours = dict(scores(fill(store)))
    with OraclePostgresStore.from_conn_string(pgvector_url, index=index) as oracle:
        oracle.setup()
        assert ours == {i.key: i.score for i in fill(oracle).search(NS, query="aab")}


def test_old_vectors_go_with_their_value(open_store):
    store = open_store(index=INDEX)
    for key in ("replaced", "unindexed", "deleted"):
        store.put(NS, key, {"text": "a"})
    store.put(NS, "replaced", {"text": "a", "title": "b"}, index=["title"])
    store.put(NS, "unindexed", {"text": "a"}, index=False)
    store.delete(NS, "deleted")
    store.put(NS, "zero", {"text": "z"})
    assert dict(scores(store, "a")) == {"replaced": 0, "zero": 0}


def test_a_writer_without_an_index_leaves_no_stale_vector(tmp_path):
    path = tmp_path / "s.db"
    with SqliteStore.from_conn_string(path, index=INDEX) as store:
        store.put(NS, "k", {"text": "a"})
        with SqliteStore.from_conn_string(path) as plain:
            plain.put(NS, "k", {"text": "b"})
        assert store.search(NS, query="a") == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_search_goes_on_after_a_fork(tmp_path):
    with SqliteStore.from_conn_string(tmp_path / "s.db", index=INDEX) as store:
        before = [item.key for item in fill(store).search(NS, query="a")]
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
        assert [item.key for item in store.search(NS, query="a")] == before != []


@pytest.mark.parametrize("function", [embed, aembed])
async def test_either_kind_of_function_serves_either_kind_of_call(open_store, function):
    store = open_store(index=INDEX | {"embed": function})
    store.put(NS, "a", {"text": "a"})
    await store.aput(NS, "b", {"text": "b"})
    assert [item.key for item in await store.asearch(NS, query="b")] == ["b", "a"]
    assert [item.key for item in store.search(NS, query="a")] == ["a", "b"]


@pytest.mark.parametrize("vectors", [[], [[1.0]], [[1.0, 2.0, float("nan")]]])
def test_a_bad_embedding_stores_nothing(open_store, vectors):
    store = open_store(index=INDEX | {"embed": lambda texts: vectors})
    with pytest.raises(ValueError, match="`embed` returned"):
        store.put(NS, "k", {"text": "a"})
    assert store.get(NS, "k") is None


def test_paths_match_langgraph():
    value = {"s": "x", "l": [{"t": "p"}, {"t": 2, "z": [1, "é"]}], "d": {"y": True, "n": None}}
    paths = "$ s l l[*].t l[-1].t l[5] d d.* {s,d.y} l[*].{t,z} * d.n l.t l[1].z[*] no.such"
    for path in paths.split():
        assert get_text_at_path(value, path) == oracle_text_at_path(value, path), path
        assert get_text_at_path(value, tokenize_path(path)) == get_text_at_path(value, path)
