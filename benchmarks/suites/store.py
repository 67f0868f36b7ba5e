"""Long-term memory, as `benchmarks.store` times it."""

from functools import partial

from benchmarks import store
from benchmarks.harness import Custom, Result


def workloads(quick):
    return [
        Custom(f"store-{kind}-{items}{suffix}", partial(_race, kind, items, suffix))
        for kind in store.KINDS
        for items in ([1000] if quick else [1000, 10_000])
        for suffix in ("", "-async")
    ]


def _race(kind, items, suffix, bench):
    postgres = bench.postgres if kind == "postgres" else None
    for job, ours, theirs in store.race(kind, items, postgres=postgres, asynchronous=bool(suffix)):
        yield Result(f"{kind}-{items}{suffix}: {job}", ours, theirs, target=2)
