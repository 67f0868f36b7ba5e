"""Requests made from the OpenAPI document, well formed and not, never meet a server error."""

import subprocess
import sys
from pathlib import Path

from tests.server.helpers import config, new_thread, sdk
from tests.support.server import ServerProcess


def test_schemathesis_finds_no_server_error(tmp_path, location):
    settings = config(limits={"after_seconds": 0})  # or a request could wait for years
    # These three cover each kind of schema, and none waits for a file that its input names.
    settings["graphs"] = {name: settings["graphs"][name] for name in ("orders", "desk", "front")}
    with ServerProcess(tmp_path, settings, location) as server, sdk(server) as client:
        thread = new_thread(client)
        run = client.runs.create(thread, "orders", input={"count": 1})["run_id"]
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"path.thread_id" = "{thread}"\n"path.run_id" = "{run}"\n'
        )
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
            *("--checks", "not_a_server_error", "--phases", "fuzzing", "--mode", "all"),
            *("--max-examples", "8", "--seed", "1", "--suppress-health-check", "all"),
            # The first never ends, and the second would take the thread from all that follow.
            *(
                "--exclude-name-regex",
                r"^(GET /threads/\{thread_id\}/stream|DELETE /threads/\{thread_id\})$",
            ),
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-6000:] + server.log[-3000:]
        assert "The request failed" not in server.log
