"""The server beside `langgraph dev` and Aegra.

    python -m benchmarks.server [race] [streams] [memory] [--seconds 5] [--postgres]

race     The same graph file on each server, through a bare keep-alive HTTP client, since the SDK
         would spend more time on a request than the fastest server does. Every answer is checked.
streams  Opens 1,000 streams, each of a run of its own, holds them past a heartbeat, then ends them.
memory   The server's resident memory over 50,000 runs.

The peers are found where `benchmarks/install-server-peers` puts them. They store differently:
`langgraph dev` keeps runs in memory, Aegra in Postgres, and stepgraph syncs SQLite to disk.
"""

import argparse
import asyncio
import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

PEERS = Path(os.environ.get("STEPGRAPH_SERVER_PEERS", "/opt/stepgraph-server-peers"))
CLIENTS = 20

GRAPHS = """
import asyncio
from typing_extensions import TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict):
    n: int

def add(state):
    return {"n": state["n"] + 1}

released = asyncio.Event()

async def hold(state):
    if state["n"] < 0:
        released.set()
    await released.wait()
    return {"n": 1}

trivial = StateGraph(State).add_node(add).add_edge(START, "add").compile()
held = StateGraph(State).add_node(hold).add_edge(START, "hold").compile()
loop = StateGraph(State).add_node(add).add_edge(START, "add")
loop = loop.add_conditional_edges("add", lambda s: "add" if s["n"] < 20 else END).compile()
"""


class Server(NamedTuple):
    port: int
    pid: int


class Result(NamedTuple):
    server: str
    workload: str
    median: float
    """Seconds for one run, with one client."""
    rate: float
    """Runs a second, with 20 clients."""


class Connection:
    """Just enough HTTP/1.1."""

    @classmethod
    async def open(cls, port):
        self = cls()
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    def close(self):
        self._writer.close()

    async def post(self, path, value):
        return b"".join([chunk async for chunk in self.stream(path, value)])

    async def stream(self, path, value):
        body = json.dumps(value).encode()
        self._writer.write(
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n".encode()
            + body
        )
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        if not head.startswith(b"http/1.1 200"):
            raise RuntimeError(f"{path}: {head!r}")
        if length := head.partition(b"content-length:")[2].partition(b"\r\n")[0]:
            yield await self._reader.readexactly(int(length))
            return
        while size := int(await self._reader.readline(), 16):
            yield (await self._reader.readexactly(size + 2))[:-2]
        await self._reader.readline()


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


WORKLOADS = {"/runs/wait": trivial, "on a thread": on_a_thread, "20 steps, streamed": streamed}


async def drive(server, workload, clients, more):
    """The time of each run, with clients that go on while `more(runs so far)`."""
    times = []

    async def client():
        connection, thread = await Connection.open(server.port), str(uuid.uuid4())
        await connection.post("/threads", {"thread_id": thread})
        while more(len(times)):
            began = time.perf_counter()
            await workload(connection, thread)
            times.append(time.perf_counter() - began)
        connection.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return times


def timed(server, workload, clients, seconds):
    began = time.perf_counter()
    times = asyncio.run(
        drive(server, workload, clients, lambda _: time.perf_counter() < began + seconds)
    )
    return statistics.median(times), len(times) / (time.perf_counter() - began)


@contextmanager
def serving(command, **environment):
    """Runs `command`, with "{port}" filled in, in a folder that holds the graphs."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        graphs = {graph: f"./graphs.py:{graph}" for graph in ("trivial", "loop", "held")}
        (folder / "graphs.py").write_text(GRAPHS)
        for config in ("langgraph.json", "aegra.json"):
            (folder / config).write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [str(part).format(port=port) for part in command],
                cwd=folder,
                env=os.environ | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            _wait_until_it_answers(server := Server(port, process.pid), process, folder / "log")
            yield server
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _wait_until_it_answers(server, process, log):
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return asyncio.run(drive(server, trivial, 1, lambda runs: runs < 3))
        except (OSError, EOFError):
            time.sleep(0.2)
    raise RuntimeError(f"The server did not start:\n{log.read_text()[-3000:]}")


def stepgraph(*options):
    return serving([sys.executable, "-m", "stepgraph", "serve", "--port", "{port}", *options])


def langgraph_dev():
    command = [PEERS / "langgraph/bin/langgraph", "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", "{port}", "--n-jobs-per-worker", CLIENTS]
    command += ["--server-log-level", "ERROR"]
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    return serving(command, LANGSMITH_TRACING="false", **offline)


def aegra(url):
    command = [PEERS / "aegra/bin/uvicorn", "aegra_api.main:app", "--no-access-log"]
    command += ["--host", "127.0.0.1", "--port", "{port}"]
    return serving(command, DATABASE_URL=url, LOG_LEVEL="ERROR")


def race(seconds=5, *, postgres=False):
    """Yields each server's results. One server runs at a time."""
    with ExitStack() as stack:
        servers = {"stepgraph, SQLite": stepgraph}
        has_aegra = (PEERS / "aegra").exists()
        if postgres or has_aegra:
            from tests.support.postgres import PostgresServer

            database = stack.enter_context(PostgresServer())
            servers["stepgraph, Postgres"] = lambda: stepgraph("--db", database.create_database())
        if (PEERS / "langgraph").exists():
            servers["langgraph dev"] = langgraph_dev
        if has_aegra:
            servers["Aegra, Postgres"] = lambda: aegra(database.create_database())
        for name, start in servers.items():
            with start() as server:
                for label, workload in WORKLOADS.items():
                    median, _ = timed(server, workload, 1, seconds)
                    yield Result(name, label, median, timed(server, workload, CLIENTS, seconds)[1])


async def hold_streams(server, count=1000):
    """How many streams lived through a heartbeat and got their last event, and the MB in use."""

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
        held, connection = megabytes(server), await Connection.open(server.port)
        await connection.post("/runs/wait", {"assistant_id": "held", "input": {"n": -1}})
        connection.close()
        return sum(await listeners), held


def memory_over(server, runs=50_000, samples=5):
    """Yields (runs so far, MB). Half of the runs are stateless, and half on threads."""
    for sample in range(1, samples + 1):
        for workload in (trivial, on_a_thread):
            asyncio.run(drive(server, workload, CLIENTS, lambda done: done < runs / samples / 2))
        yield runs * sample // samples, megabytes(server)


def megabytes(server):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=["race", "streams", "memory"])
    parser.add_argument("--seconds", type=float, default=5, help="for each figure of the race")
    parser.add_argument("--postgres", action="store_true", help="even without Aegra to compare")
    args = parser.parse_args()
    if "race" in args.parts:
        if not PEERS.exists():
            print("No peers are installed. Run benchmarks/install-server-peers.")
        print(f"{'':44}{'median alone':>14}{f'{CLIENTS} clients':>16}")
        for server, workload, median, rate in race(args.seconds, postgres=args.postgres):
            print(f"{server:22}{workload:22}{median * 1e3:11.1f} ms{rate:9.0f} runs/s", flush=True)
    if "streams" in args.parts:
        import resource

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096) if most > 0 else 4096, most))
        with stepgraph() as server:
            whole, held = asyncio.run(hold_streams(server))
        print(f"{whole:,} of 1,000 open streams held and ended whole, in {held:.0f} MB")
    if "memory" in args.parts:
        with stepgraph() as server:
            for runs, used in memory_over(server):
                print(f"after {runs:6,} runs: {used:.1f} MB", flush=True)


if __name__ == "__main__":
    main()
