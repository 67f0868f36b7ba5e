"""What the SQLite and Postgres stores add: files that last, upkeep, and other people's tables."""

import inspect
import time
from contextlib import closing
from importlib import import_module

import pytest

from stepgraph._db import connect
from stepgraph.checkpoint.location import open_saver
from stepgraph.errors import CorruptDataError, StorageError
from stepgraph.store.base import BaseStore
from stepgraph.store.postgres import PostgresStore

NS = ("users", "u1")
BLINK = 1e-9


def store_class(location, package="stepgraph", prefix=""):
    kind = "postgres" if "://" in location else "sqlite"
    return getattr(import_module(f"{package}.store.{kind}"), f"{prefix}{kind.title()}Store")


def opened(location, package="stepgraph"):
    return store_class(location, package).from_conn_string(location)


def run_sql(location, sql, **params):
    with closing(connect(location)) as db:
        return db.query(sql, **params)


def test_items_last_and_share_a_database_with_threads(location):
    with open_saver(location), opened(location) as store:
        store.put(NS, "k", {"n": 1})
    with opened(location) as store:
        assert store.get(NS, "k").value == {"n": 1}


def test_results_have_langgraphs_shape(location):
    with opened(location) as ours, opened(location, "langgraph") as theirs:
        shapes = []
        for store in (ours, theirs):
            store.setup()
            store.put(NS, "k", {"n": 1})
            items = store.get(NS, "k"), *store.search(NS)
            shapes.append([item.dict() | {"created_at": 0, "updated_at": 0} for item in items])
    assert shapes[0] == shapes[1]


def test_methods_take_langgraphs_arguments():
    def arguments(method):
        return [(p.name, p.kind) for p in inspect.signature(method).parameters.values()]

    theirs = import_module("langgraph.store.base").BaseStore
    for name, method in inspect.getmembers(theirs, inspect.isfunction):
        assert arguments(getattr(BaseStore, name)) == arguments(method), name


def test_langgraphs_items_call_for_an_import(location):
    with opened(location, "langgraph") as theirs:
        theirs.setup()
    with opened(location) as store, pytest.raises(StorageError, match="stepgraph import"):
        store.get(NS, "k")


@pytest.mark.parametrize("data", [b"\x81\xa1n", b"\x01", b""])
def test_a_damaged_item_is_named_and_can_be_replaced(location, data):
    with opened(location) as store:
        store.put(NS, "k", {"n": 1})
        run_sql(location, "UPDATE stepgraph_items SET data = :data", data=data)
        with pytest.raises(CorruptDataError):
            store.get(NS, "k")
        store.put(NS, "k", {"n": 2})
        assert store.get(NS, "k").value == {"n": 2}


def test_the_sweeper_deletes_what_expired(location):
    with opened(location) as store:
        store.put(NS, "kept", {})
        store.put(NS, "brief", {}, ttl=BLINK)
        done = store.start_ttl_sweeper(0.0001)
        deadline = time.monotonic() + 30
        while run_sql(location, "SELECT key FROM stepgraph_items") != [("kept",)]:
            assert time.monotonic() < deadline
        assert store.stop_ttl_sweeper(30)
        assert done.done()


async def test_async_upkeep(location):
    async with store_class(location, prefix="Async").from_conn_string(location) as store:
        await store.setup()
        await store.aput(NS, "brief", {}, ttl=BLINK)
        assert await store.sweep_ttl() == 1
        done = await store.start_ttl_sweeper()
        assert await store.stop_ttl_sweeper()
        await done


def test_a_store_works_behind_a_transaction_pooler(pgvector_url, pgbouncer_url):
    index = {"dims": 2, "embed": lambda texts: [[1, len(text)] for text in texts]}
    with PostgresStore.from_conn_string(pgbouncer_url, index=index) as store:
        for n in range(8):
            store.put(NS, str(n), {"n": n}, ttl=5)
            assert len(store.search(NS, query="q", filter={"n": {"$gte": 0}})) == n + 1
