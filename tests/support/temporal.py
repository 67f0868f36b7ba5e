"""Temporal's dev server on loopback. It keeps its workflows in memory, so a restart loses them."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from tests.support.postgres import NotInstalledError, _free_port


class TemporalServer:
    """Runs for the length of a `with` block."""

    def __init__(self, namespaces=()):
        installed = Path(os.environ.get("STEPGRAPH_TEMPORAL_CLI", "/opt/stepgraph-temporal"), "bin")
        self._program = shutil.which("temporal", path=f"{installed}:{os.environ['PATH']}")
        if self._program is None:
            raise NotInstalledError("Install the Temporal CLI, or run .ci/install-temporal.")
        self._namespaces = namespaces
        self._port = _free_port()
        self.address = f"127.0.0.1:{self._port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def start(self):
        command = [self._program, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        command += ["--port", str(self._port), *(f"--namespace={n}" for n in self._namespaces)]
        with tempfile.TemporaryFile("w+") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
            deadline = time.monotonic() + 60
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    return asyncio.run(self._greet())
                except RuntimeError:
                    time.sleep(0.1)
            self.kill()
            log.seek(0)
            raise RuntimeError(f"Temporal did not start:\n{log.read()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def histories(self, task_queue, namespace="default"):
        """The history of every workflow run on a task queue."""

        async def fetch():
            client = await Client.connect(self.address, namespace=namespace)
            listed = client.list_workflows(f"TaskQueue = '{task_queue}'")
            return [history async for history in listed.map_histories()]

        return asyncio.run(fetch())

    async def _greet(self):
        client = await Client.connect(self.address)
        await client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace="default")
        )
