"""Starting stepgraph's server and its peers on one graph file, and a bare client for them.

The peers are found where `benchmarks/install-server-peers` puts them.
"""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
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

    @property
    def memory(self):
        """Resident bytes."""
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) * 1024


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
            return asyncio.run(_first_run(server))
        except (OSError, EOFError):
            time.sleep(0.2)
    raise RuntimeError(f"The server did not start:\n{log.read_text()[-3000:]}")


async def _first_run(server):
    connection = await Connection.open(server.port)
    await connection.post("/runs/wait", {"assistant_id": "trivial", "input": {"n": 0}})
    connection.close()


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
