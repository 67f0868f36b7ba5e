"""Servers and workers, each in a process of its own, on loopback."""

import itertools
import json
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.support.server import ServerProcess, eventually


class WorkerProcess:
    def __init__(self, folder, config, arguments):
        self.folder = Path(folder)
        self.folder.mkdir()
        (self.folder / "langgraph.json").write_text(json.dumps(config))
        self._log = self.folder / "worker.log"
        command = [sys.executable, "-m", "stepgraph", "worker", *arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def ready(self):
        self.task_queue = eventually(self._announced)[1]
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def _announced(self):
        assert self.process.poll() is None, self.log
        return re.search(r"Working on .* task queue (\S+)\n", self.log)


class Cluster(ExitStack):
    """Starts processes on request, and kills them all at the end of a `with` block."""

    def __init__(self, folder, config, db, temporal):
        super().__init__()
        self.folder = Path(folder)
        self.config = config
        self.db = db
        self._temporal = ["--temporal", temporal]
        self._numbers = itertools.count(1)

    def server(self, *arguments):
        folder = self.folder / f"server-{next(self._numbers)}"
        server = ServerProcess(folder, self.config, self.db, [*self._temporal, *arguments])
        return self.enter_context(server)

    def worker(self, *arguments):
        return self.starting_worker(*arguments).ready()

    def starting_worker(self, *arguments):
        folder = self.folder / f"worker-{next(self._numbers)}"
        worker = WorkerProcess(folder, self.config, ["--db", self.db, *self._temporal, *arguments])
        self.callback(worker.kill)
        return worker

    def logs(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("*/*.log")))

    def query(self, sql, *params):
        with psycopg.connect(self.db, autocommit=True) as conn:
            cursor = conn.execute(sql, params or None)
            return cursor.fetchall() if cursor.rownumber is not None else []
