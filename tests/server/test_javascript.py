"""The JavaScript SDK."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.missing import missing

SDK = Path(os.environ.get("STEPGRAPH_JS_SDK", "/opt/stepgraph-js-sdk"))


def test_the_javascript_sdk(secured):
    if not shutil.which("node") or not (SDK / "node_modules").is_dir():
        missing("Install Node.js and the JavaScript SDK: run .ci/install-js-sdk.")
    script = Path(__file__).with_name("sdk_client.mjs")
    done = subprocess.run(
        ["node", script, SDK, secured.url], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
