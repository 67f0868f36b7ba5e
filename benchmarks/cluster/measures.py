"""How a healthy cluster scales, and what a run costs it."""

import asyncio
import re
import time
import uuid
from collections import Counter

import httpx
from langgraph_sdk import get_client
from temporalio.api.enums.v1 import EventType

from benchmarks.cluster.stage import staged
from tests.support.postgres import _free_port
from tests.support.server import eventually

_WANTED_GAIN = 2.5
_SLOTS = 8
_WAIT = 0.5
_ROWS = (
    "SELECT relname, n_tup_ins, n_tup_upd, n_tup_del FROM pg_stat_user_tables"
    " WHERE n_tup_ins + n_tup_upd + n_tup_del > 0 ORDER BY relname"
)
_WRITTEN = "SELECT txid_current(), pg_current_wal_lsn() - '0/0'"
_OTHERS = "SELECT FROM pg_stat_activity WHERE datname = current_database() OFFSET 1"


def scaling():
    """Whether three workers gave enough more than one, under the same load."""
    with staged() as stage:
        server, rates = stage.cluster.server(), []
        for added in (1, 2):
            for _ in range(added):
                stage.cluster.worker("--concurrency", str(_SLOTS))
            runs = _SLOTS * 24
            rates.append(runs / asyncio.run(_drive(server.url, _SLOTS * 6, runs, _WAIT)))
    one, three = rates
    print(f"Runs of three nodes that each wait {_WAIT} s, {_SLOTS} at a time on each worker.")
    print(f"1 worker {one:.1f} runs/s, 3 workers {three:.1f} runs/s: {three / one:.2f}x")
    return three / one >= _WANTED_GAIN


def costs(runs=300):
    with staged() as stage:
        cluster, port = stage.cluster, _free_port()
        server, worker = cluster.server(), cluster.worker("--metrics-port", str(port))
        urls = {"server": server.url, "worker": f"http://127.0.0.1:{port}"}
        cpu = {name: _cpu_seconds(url) for name, url in urls.items()}
        [(first_id, first_wal)] = cluster.query(_WRITTEN)
        seconds = asyncio.run(_drive(server.url, 10, runs, 0))
        [(last_id, last_wal)] = cluster.query(_WRITTEN)
        print(
            f"{runs} runs of three nodes, each on a new thread, at {runs / seconds:.0f} a second."
        )
        print("For each run:")
        for name, url in urls.items():
            print(f"  {name} CPU: {(_cpu_seconds(url) - cpu[name]) / runs * 1000:.1f} ms")
        print(f"  transactions that write or notify: {(last_id - first_id - 1) / runs:.1f}")
        print(f"  WAL: {(last_wal - first_wal) / runs / 1000:.1f} kB")
        _print_actions(stage.temporal, worker.task_queue, runs)
        server.kill()
        worker.kill()
        eventually(lambda: not cluster.query(_OTHERS))  # a session reports its counts as it ends
        for table, *counts in cluster.query(_ROWS):
            if sum(counts) >= runs / 10:
                inserted, updated, deleted = (f"{count / runs:.1f}" for count in counts)
                print(f"  {table}: {inserted} inserted, {updated} updated, {deleted} deleted")
    return True


def _print_actions(temporal, task_queue, runs):
    histories = temporal.ended_histories(task_queue, at_least=runs)
    events = Counter(event.event_type for history in histories for event in history.events)
    for name in (
        "WORKFLOW_EXECUTION_STARTED",
        "WORKFLOW_EXECUTION_SIGNALED",
        "ACTIVITY_TASK_SCHEDULED",
        "TIMER_STARTED",
        "WORKFLOW_TASK_COMPLETED",
    ):
        count = events[EventType.Value(f"EVENT_TYPE_{name}")]
        print(f"  Temporal, {name.lower().replace('_', ' ')}: {count / runs:.2f}")
    print(f"  Temporal, history events: {events.total() / runs:.1f}")


def _cpu_seconds(url):
    text = httpx.get(f"{url}/metrics", trust_env=False).text
    return float(re.search(r"(?m)^process_cpu_seconds_total (\S+)", text)[1])


async def _drive(url, clients, runs, wait):
    """The seconds that it takes to stream `runs` runs, each on a new thread."""
    left = iter(range(runs))

    async def ask(client):
        async with client:
            for job in left:
                given, thread = {"job": job, "wait": wait, "log": []}, str(uuid.uuid4())
                stream = client.runs.stream(thread, "job", input=given, if_not_exists="create")
                parts = [part async for part in stream]
                assert parts[-1].data["log"][-1] == f"{job} reply", parts

    made = [get_client(url=url, api_key=None, timeout=120) for _ in range(clients)]
    began = time.monotonic()
    await asyncio.gather(*map(ask, made))
    return time.monotonic() - began
