"""The inspector on a long thread, in headless Chromium. It has no local peer."""

import os
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Custom, Result, UnavailableError

STEPS = 10_000


def workloads(quick):
    return [Custom("inspector", long_thread)]


def long_thread(bench):
    from playwright.sync_api import sync_playwright

    from tests.server.inspector import graphs
    from tests.server.inspector.helpers import Inspected

    if not (program := shutil.which(os.environ.get("STEPGRAPH_BROWSER", "chromium"))):
        raise UnavailableError("Install Chromium, or name it in STEPGRAPH_BROWSER.")
    config = {"graphs": {"counter": f"{graphs.__file__}:counter"}}
    with (
        tempfile.TemporaryDirectory() as folder,
        Inspected(Path(folder), config) as server,
        sync_playwright() as playwright,
    ):
        unlimited = {"recursion_limit": 2 * STEPS}
        thread = server.thread_after("counter", {"until": STEPS}, config=unlimited)
        page = playwright.chromium.launch(executable_path=program).new_page()

        def until_shown(step, action, *arguments):
            began = time.perf_counter()
            action(*arguments)
            page.locator(".step").get_by_text(f"n{step - 1}", exact=True).wait_for()
            return time.perf_counter() - began

        link = f"{server.link}&graph=counter&thread={thread}"
        yield Result(f"open a thread of {STEPS:,} steps", until_shown(STEPS, page.goto, link))
        page.get_by_label("Go to step").fill(str(STEPS // 2))
        yield Result("go to its middle", until_shown(STEPS // 2, page.keyboard.press, "Enter"))
