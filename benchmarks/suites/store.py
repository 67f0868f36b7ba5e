"""Long-term memory: each store beside LangGraph's matching one.

Both sides hold the same items and take turns, and a figure is the median time of one call.

Two jobs differ. LangGraph's memory store shares values with its callers, where ours copies them.
Its Postgres store may search an approximate index and return fewer items, where ours is exact.
"""

import asyncio
import importlib
import inspect
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import AsyncExitStack
from functools import cache, partial

from benchmarks.harness import Custom, Result

KINDS = ("memory", "sqlite", "postgres")
PACKAGES = ("stepgraph", "langgraph")
USERS = 10
DIMS = 384
ROUNDS = 5
ROUND_SECONDS = 0.02


def workloads(quick):
    return [
        Custom(f"store-{kind}-{items}{suffix}", partial(race, kind, items, suffix))
        for kind in KINDS
        for items in ([1000] if quick else [1000, 10_000])
        for suffix in ("", "-async")
    ]


def race(kind, items, suffix, bench):
    postgres = bench.postgres if kind == "postgres" else None
    for indexed in (False, True):
        for job, ours, theirs in asyncio.run(_race(kind, items, postgres, bool(suffix), indexed)):
            yield Result(f"{kind}-{items}{suffix}: {job}", ours, theirs, target=theirs and 2)


def item(number):
    namespace = ("memories", f"user{number % USERS}")
    value = {
        "text": f"Note {number}: prefers an aisle seat, and is allergic to shellfish.",
        "topic": f"topic{number // USERS % 20}",
        "rank": number,
        "source": {"thread": f"t{number // 7}", "tags": ["travel", "food"]},
    }
    return namespace, f"key{number}", value


def jobs(items, indexed):
    """Each job's method, and its arguments for the nth call."""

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
        for name, (method, arguments) in jobs(items, indexed).items():
            calls = [getattr(store, prefix + method) for store in stores]
            ours, *theirs = await _take_turns(calls, arguments)
            results.append((name, ours, theirs[0] if theirs else None))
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
