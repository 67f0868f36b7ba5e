"""Runs the examples of a Markdown page: `python -m tests.support.page FILE`.

The `python` blocks run in order, in one namespace. A `text` block right after one is what it must
print. A traceback's line numbers are the page's.
"""

import difflib
import io
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

FENCE = re.compile(r"^( *)(`{3,})(?P<language>\w*)[^\n]*\n(?P<body>.*?)^\1\2 *$", re.M | re.S)


class Example(NamedTuple):
    line: int
    code: str
    printed: str | None


def examples(page):
    blocks = list(FENCE.finditer(page))
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block["language"] == "python":
            adjacent = following and not page[block.end() : following.start()].strip()
            printed = _body(following) if adjacent and following["language"] == "text" else None
            yield Example(page.count("\n", 0, block.start("body")) + 1, _body(block), printed)


def run(path):
    found = list(examples(path.read_text(encoding="utf-8")))
    # A real file, because checks and drawings read the source of a node.
    script = Path(f"{path.name}.py").resolve()
    source = ""
    for example in found:
        source += "\n" * (example.line - 1 - source.count("\n")) + example.code
    script.write_text(source, encoding="utf-8")

    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(script)
    for line, code, printed in found:
        with redirect_stdout(io.StringIO()) as output:
            exec(compile("\n" * (line - 1) + code, script, "exec"), vars(module))
        if printed is not None and _lines(printed) != _lines(output.getvalue()):
            changes = difflib.ndiff(_lines(printed), _lines(output.getvalue()))
            sys.exit("\n".join([f"{path}:{line} shows (-) but prints (+):", *changes]))


def _body(block):
    return re.sub(rf"(?m)^{block[1]}", "", block["body"])


def _lines(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


if __name__ == "__main__":
    run(Path(sys.argv[1]))
