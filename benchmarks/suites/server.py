"""The server beside `langgraph dev` and Aegra, where those are installed.

The client is bare HTTP with keep-alive, since the SDK would spend more time on a request than the
fastest server does. Every answer is checked. The servers store differently: `langgraph dev` keeps
runs in memory, Aegra in Postgres, and stepgraph syncs SQLite or Postgres to disk.
"""

import asyncio
import json
import resource
import statistics
import time
import uuid

from benchmarks import servers
from benchmarks.harness import Custom, Result
from benchmarks.servers import CLIENTS, PEERS, Connection
from benchmarks.suites.scaling import FLAT


def workloads(quick):
    return [
        Custom("server", race),
        Custom("server-streams", open_streams),
        Custom("server-memory", memory),
    ]


async def trivial(connection, thread):
    body = await connection.post("/runs/wait", {"assistant_id": "trivial", "input": {"n": 0}})
    assert json.loads(body) == {"n": 1}, body


async def on_a_thread(connection, thread):
    run = {"assistant_id": "trivial", "input": {"n": 0}}
    body = await connection.post(f"/threads/{thread}/runs/wait", run)
    assert json.loads(body) == {"n": 1}, body


async def streamed(connection, thread):
    run = {"assistant_id": "loop", "input": {"n": 0}, "stream_mode": "values"}
    body = await connection.post(f"/threads/{thread}/runs/stream", run)
    assert body.count(b"event: values") == 21, body


JOBS = {"/runs/wait": trivial, "on a thread": on_a_thread, "20 steps, streamed": streamed}


async def drive(server, job, clients, more):
    """The time of each run, with clients that go on while `more(runs so far)`."""
    times = []

    async def client():
        connection, thread = await Connection.open(server.port), str(uuid.uuid4())
        await connection.post("/threads", {"thread_id": thread})
        while more(len(times)):
            began = time.perf_counter()
            await job(connection, thread)
            times.append(time.perf_counter() - began)
        connection.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return times


def timed(server, job, clients, seconds):
    began = time.perf_counter()
    times = asyncio.run(
        drive(server, job, clients, lambda _: time.perf_counter() < began + seconds)
    )
    return statistics.median(times), len(times) / (time.perf_counter() - began)


def measure(starting, seconds):
    """For each job, the median time with one client and the rate with many."""
    with starting as server:
        return {
            name: (timed(server, job, 1, seconds)[0], timed(server, job, CLIENTS, seconds)[1])
            for name, job in JOBS.items()
        }


def race(bench):
    """One server runs at a time."""
    seconds, peers = 1 if bench.quick else 5, {}
    if (PEERS / "langgraph").exists():
        peers["langgraph dev"] = measure(servers.langgraph_dev(), seconds)
    if (PEERS / "aegra").exists():
        peers["Aegra"] = measure(servers.aegra(bench.postgres.create_database()), seconds)
    for kind in ("SQLite", "Postgres"):
        options = ("--db", bench.postgres.create_database()) if kind == "Postgres" else ()
        for name, (median, rate) in measure(servers.stepgraph(*options), seconds).items():
            alone = Result(f"{kind}, {name}, alone", median)
            busy = Result(f"{kind}, {name}, {CLIENTS} clients", rate, unit="runs/s")
            if not peers:
                yield from (alone, busy)
            for peer, figures in peers.items():
                yield alone._replace(theirs=figures[name][0], rival=peer, target=2)
                yield busy._replace(theirs=figures[name][1], rival=peer, target=3)


def open_streams(bench, count=1000):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096) if most > 0 else 4096, most))
    with servers.stepgraph() as server:
        whole, held = asyncio.run(hold_streams(server, count))
    assert whole == count, f"only {whole} streams ended whole"
    yield Result(f"memory with {count:,} open streams", held, unit="B")


async def hold_streams(server, count):
    """How many streams lived through a heartbeat and got their last event, and the bytes in use."""

    async def listen(opened):
        connection, body = await Connection.open(server.port), b""
        run = {"assistant_id": "held", "input": {"n": 0}}
        async for chunk in connection.stream("/runs/stream", run):
            body += chunk
            if b"heartbeat" in body:
                opened.set()
        connection.close()
        return b'{"n":1}' in body

    flags = [asyncio.Event() for _ in range(count)]
    listeners = asyncio.gather(*map(listen, flags))
    async with asyncio.timeout(120):
        await asyncio.gather(*(flag.wait() for flag in flags))
        held, connection = server.memory, await Connection.open(server.port)
        await connection.post("/runs/wait", {"assistant_id": "held", "input": {"n": -1}})
        connection.close()
        return sum(await listeners), held


def memory(bench):
    """Half of the runs are stateless, and half on threads."""
    runs, used = 2000 if bench.quick else 10_000, []
    with servers.stepgraph() as server:
        for _ in range(5):
            for job in (trivial, on_a_thread):
                asyncio.run(drive(server, job, CLIENTS, lambda done: done < runs / 2))
            used.append(server.memory)
    name, rival = f"memory after {runs * 5:,} runs", f"ours, {runs:,} runs"
    yield Result(name, used[-1], used[0], rival, FLAT, "B")
