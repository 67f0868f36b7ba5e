"""The manual is true: its examples run and print what it shows, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.page import FENCE, examples

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


def text(page):
    return page.read_text(encoding="utf-8")


def name(page):
    return page.relative_to(ROOT).as_posix()


def run(page, folder):
    return subprocess.run(
        [sys.executable, "-m", "tests.support.page", page],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=180,
    )


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(text(page)))], ids=name)
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    done = run(page, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    def exists(file, anchor):
        target = page.parent / file if file else page
        if not (anchor and target.is_file() and target.suffix == ".md"):
            return target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", text(target)).lower())
        return anchor in {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings}

    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", text(page)))
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)
    assert [link for link in links if not exists(*link)] == []


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```python\nx = 1\n```\n\n```python\nprint(x)\n```\n\n```text\n1\n```\n", None),
        ("```py\nnot python\n```\n```python\nprint(1)\n```\nAside.\n```text\n2\n```\n", None),
        ("```python\nprint(1)\n```\n\n```text\n2\n```\n", "page.md:2 shows"),
        ("- A list.\n\n  ```python\n  print(1)\n  ```\n  ```text\n  2\n  ```\n", "page.md:4 shows"),
        ("# Title\n\n```python\n1 / 0\n```\n", "line 4"),
    ],
)
def test_a_wrong_page_is_caught(markdown, complaint, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(markdown)
    done = run(page, tmp_path)
    assert (done.returncode != 0) == bool(complaint), done.stderr
    assert (complaint or "") in done.stderr
