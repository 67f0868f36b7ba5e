"""`stepgraph serve` in a process of its own, on a free port of loopback."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path


def eventually(condition, seconds=60):
    """The first truthy result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class ServerProcess:
    """Serves `config` from `folder` for the length of a `with` block."""

    def __init__(self, folder, config, db=None, arguments=()):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        if config is not None:
            (self.folder / "langgraph.json").write_text(json.dumps(config))
        self._arguments = [*(["--db", db] if db else []), *arguments]
        self._log = self.folder / "server.log"
        self.port = 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        """After the first time, on the same port."""
        command = [sys.executable, "-m", "stepgraph", "serve", "--port", str(self.port)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *self._arguments], cwd=self.folder, stdout=log, stderr=log
            )
        try:
            self.port = int(eventually(self._announced)[1])
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)

    def _announced(self):
        assert self.process.poll() is None, self.log
        return re.search(r"Serving .* at http://\S+:(\d+)\n", self.log)
