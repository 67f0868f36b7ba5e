import json
import os
import shutil
from pathlib import Path

import pytest

from tests.server.inspector.helpers import LARKSPUR, Inspected
from tests.support.missing import missing

GRAPHS = ("chat", "agent", "counter", "markup", "nested", "shop", "faulty", "function", "long")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The graphs of graphs.py, with no sign-in."""
    file = Path(__file__).with_name("graphs.py")
    config = {"graphs": {name: f"{file}:{name}" for name in GRAPHS}}
    with Inspected(tmp_path_factory.mktemp("inspected"), config) as started:
        yield started


@pytest.fixture
def desk(tmp_path):
    """Larkspur, with no invoice refunded yet."""
    arguments = ["--config", str(LARKSPUR / "langgraph.json")]
    with Inspected(tmp_path, None, ".larkspur/served/threads.db", arguments) as started:
        started.keys = json.loads((tmp_path / ".larkspur/served/keys.json").read_text())
        yield started


# Playwright's sync API holds this thread's event loop, so it must end before any async test.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which(os.environ.get("STEPGRAPH_BROWSER", "chromium"))):
        missing("Install Chromium (.ci/install-browser), or name it in STEPGRAPH_BROWSER.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails its test on a script's error, a breach of the policy, or a request to elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(error.stack))
        opened.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        opened.on("request", lambda to: "//127.0.0.1:" in to.url or faults.append(to.url))
        yield opened
    assert faults == []
