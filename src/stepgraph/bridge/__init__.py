"""Where graphs meet langchain-core: the Runnable interface, callbacks and token streams.

Importing this package imports none of langchain-core. Each part is connected when the module that
it needs is imported, by whoever does so.
"""

from __future__ import annotations

from stepgraph.bridge.imports import rebase, when_imported
from stepgraph.types.commands import Command, ToolOutput


def install() -> None:
    when_imported(
        "langchain_core.messages.tool",
        lambda module: rebase(Command, ToolOutput, module.ToolOutputMixin),
    )
