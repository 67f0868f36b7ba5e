"""Long-term memory: each store beside LangGraph's matching one.

    python -m benchmarks.store [memory] [sqlite] [postgres] [--items 1000 10000] [--async]

Both sides hold the same items and take turns, and a figure is the median time of one call.

Two jobs differ. LangGraph's memory store shares values with its callers, where ours copies them.
Its Postgres store may search an approximate index and return fewer items, where ours is exact.

`race` returns the figures, for a runner that prints them its own way.
"""

import argparse
import asyncio
import importlib
import inspect
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack
from functools import cache
from typing import NamedTuple

KINDS = ("memory", "sqlite", "postgres")
PACKAGES = ("stepgraph", "langgraph")
USERS = 10
DIMS = 384
ROUNDS = 5
ROUND_SECONDS = 0.02


class Result(NamedTuple):
    workload: str
    ours: float
    """Seconds for one call."""
    theirs: float | None
    """None where LangGraph's store cannot run the workload on this Python."""


def race(kind, items, *, postgres=None, asynchronous=False):
    """Time every workload on stores of one kind. Postgres needs a running `PostgresServer`."""
    return [
        result
        for indexed in (False, True)
        for result in asyncio.run(_race(kind, items, postgres, asynchronous, indexed))
    ]


def item(number):
    namespace = ("memories", f"user{number % USERS}")
    value = {
        "text": f"Note {number}: prefers an aisle seat, and is allergic to shellfish.",
        "topic": f"topic{number // USERS % 20}",
        "rank": number,
        "source": {"thread": f"t{number // 7}", "tags": ["travel", "food"]},
    }
    return namespace, f"key{number}", value


def workloads(items, indexed):
    """Each workload's method, and its arguments for the nth call."""

    def some(n):
        return item(n * 7919 % items)

    def search(**options):
        return "search", lambda n: ((some(n)[0],), options)

    put = "put", lambda n: (some(n), {})
    if indexed:
        return {
            "put, embedded": put,
            "search by meaning": search(query="seats"),
            "search by meaning, filtered": search(query="seats", filter={"topic": "topic3"}),
        }
    return {
        "put": put,
        "get": ("get", lambda n: (some(n)[:2], {})),
        "search": search(),
        "search, all users": ("search", lambda n: ((("memories",),), {})),
        "search, equal to": search(filter={"topic": "topic3"}),
        "search, greater than": search(filter={"rank": {"$gt": items * 9 // 10}}),
        "search, no match": search(filter={"topic": "none"}),
        "list namespaces": ("list_namespaces", lambda n: ((), {})),
    }


@cache
def _vector(text):
    rng = random.Random(text)
    return [rng.random() - 0.5 for _ in range(DIMS)]


def embed(texts):
    """Remembers its answers, so that only the store is timed."""
    return [_vector(text) for text in texts]


async def _race(kind, items, postgres, asynchronous, indexed):
    options = {"index": {"dims": DIMS, "embed": embed, "fields": ["text"]}} if indexed else {}
    peer_runs = kind != "sqlite" or not indexed or hasattr(sqlite3.Connection, "load_extension")
    prefix = "a" if asynchronous else ""
    async with AsyncExitStack() as stack:
        stores = []
        for package in PACKAGES if peer_runs else PACKAGES[:1]:
            store = await _open(stack, package, kind, postgres, asynchronous, options)
            put_op = importlib.import_module(f"{package}.store.base").PutOp
            for start in range(0, items, 100):
                ops = [put_op(*item(n)) for n in range(start, min(start + 100, items))]
                await _finish(getattr(store, prefix + "batch")(ops))
            stores.append(store)
        results = []
        for name, (method, arguments) in workloads(items, indexed).items():
            calls = [getattr(store, prefix + method) for store in stores]
            ours, *theirs = await _take_turns(calls, arguments)
            results.append(Result(name, ours, theirs[0] if theirs else None))
        return results


async def _open(stack, package, kind, postgres, asynchronous, options):
    module = importlib.import_module(f"{package}.store.{kind}")
    if kind == "memory":
        return module.InMemoryStore(**options)
    if kind == "sqlite":
        location = stack.enter_context(tempfile.TemporaryDirectory()) + "/store.db"
        # LangGraph's store leaves the journal mode alone, so give both sides the faster one.
        sqlite3.connect(location).execute("PRAGMA journal_mode = WAL").connection.close()
    else:
        location = postgres.create_database()
        stack.callback(postgres.drop_database, location)
    cls = getattr(module, f"{'Async' if asynchronous else ''}{kind.title()}Store")
    opening = cls.from_conn_string(location, **options)
    enter = stack.enter_async_context if asynchronous else stack.enter_context
    store = await _finish(enter(opening))
    await _finish(store.setup())
    return store


async def _finish(result):
    return await result if inspect.isawaitable(result) else result


async def _take_turns(calls, arguments):
    times = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            awaited = inspect.iscoroutinefunction(call)
            deadline = time.perf_counter() + ROUND_SECONDS
            while time.perf_counter() < deadline:
                args, kwargs = arguments(len(taken))
                start = time.perf_counter()
                await call(*args, **kwargs) if awaited else call(*args, **kwargs)
                taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kinds", nargs="*", default=KINDS, help=" or ".join(KINDS))
    parser.add_argument("--items", nargs="+", type=int, default=[1000, 10_000])
    parser.add_argument("--async", dest="asynchronous", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        server = None
        if "postgres" in args.kinds:
            from tests.support.postgres import PostgresServer

            server = stack.enter_context(PostgresServer())
        for kind in args.kinds:
            for items in args.items:
                print(f"{f'{kind}, {items:,} items':30}{'stepgraph':>13}{'LangGraph':>13}")
                results = race(kind, items, postgres=server, asynchronous=args.asynchronous)
                for name, ours, theirs in results:
                    peer = f"{theirs * 1e6:10.1f} µs {theirs / ours:7.1f}x" if theirs else ""
                    print(f"  {name:28}{ours * 1e6:10.1f} µs{peer}")


if __name__ == "__main__":
    main()
