"""Where graphs meet langchain-core: the Runnable interface, callbacks and token streams.

Importing this package imports none of langchain-core. Each part is connected when the module that
it needs is imported, by whoever does so.
"""

from __future__ import annotations

from stepgraph.bridge import privacy, switches
from stepgraph.bridge.attaching import BRIDGE
from stepgraph.bridge.imports import rebase, when_imported
from stepgraph.bridge.runnable import AwaitingRunnable, LateRunnable
from stepgraph.engine import hooks
from stepgraph.types.commands import Command, ToolOutput


def install() -> None:
    hooks.active = BRIDGE
    when_imported(
        "langchain_core.messages.tool",
        lambda module: rebase(Command, ToolOutput, module.ToolOutputMixin),
    )
    when_imported(
        "langchain_core.runnables.base",
        lambda module: rebase(LateRunnable, AwaitingRunnable, module.Runnable),
    )
    when_imported("langchain_core.runnables.config", BRIDGE.connect)
    when_imported("langchain_core.runnables.config", privacy.keep_settings_from_langsmith)
    when_imported("langchain_core.callbacks.manager", privacy.keep_model_from_callbacks)
    switches.install()
