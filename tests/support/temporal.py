"""Temporal's dev server on loopback. It keeps its workflows in memory, so a restart loses them."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from tests.support.postgres import NotInstalledError, _free_port
from tests.support.server import eventually


class TemporalServer:
    """Runs for the length of a `with` block."""

    def __init__(self, namespaces=()):
        installed = Path(os.environ.get("STEPGRAPH_TEMPORAL_CLI", "/opt/stepgraph-temporal"), "bin")
        self._program = shutil.which("temporal", path=f"{installed}:{os.environ['PATH']}")
        if self._program is None:
            raise NotInstalledError("Install the Temporal CLI, or run .ci/install-temporal.")
        self._namespaces = namespaces

    def __enter__(self):
        self._port = _free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def start(self):
        try:
            self._start()
        except RuntimeError as error:  # the dev server has been seen to panic as it starts
            print(error, file=sys.stderr)
            self._start()

    def _start(self):
        command = [self._program, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        command += ["--port", str(self._port), *(f"--namespace={n}" for n in self._namespaces)]
        with tempfile.TemporaryFile("w+") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
            deadline = time.monotonic() + 60
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    return asyncio.run(self._greet())
                except (RuntimeError, RPCError):
                    time.sleep(0.1)
            self.kill()
            log.seek(0)
            raise RuntimeError(f"Temporal did not start:\n{log.read(2000)}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def histories(self, task_queue, thread=None, namespace="default"):
        """The history of every workflow run on a task queue, or of one thread's."""
        query = f"WorkflowId = '{task_queue}/{thread}'" if thread else f"TaskQueue = '{task_queue}'"

        async def fetch():
            client = await Client.connect(self.address, namespace=namespace)
            listed = client.list_workflows(query)
            return [history async for history in listed.map_histories()]

        return asyncio.run(fetch())

    def ended_histories(self, *which, at_least=1):
        """The same, once so many are listed and all have completed."""

        def ended():
            found = self.histories(*which)
            last = {each.events[-1].WhichOneof("attributes") for each in found}
            done = last == {"workflow_execution_completed_event_attributes"}
            return done and len(found) >= at_least and found

        return eventually(ended)

    async def _greet(self):
        client = await Client.connect(self.address)
        await client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace="default")
        )
