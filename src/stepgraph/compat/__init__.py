"""Running code that was written for LangGraph, and carrying its stored threads over."""

from __future__ import annotations

import sys

from stepgraph import rules
from stepgraph.compat.alias import FINDER, Alias
from stepgraph.compat.children import call_in_children
from stepgraph.compat.private import AGENT_FACTORY
from stepgraph.engine.boundary import DERIVING_MODULES

__all__ = ["install"]


def install(allow: rules.Allow = ()) -> None:
    """Make `import langgraph...` give stepgraph in this process, even if LangGraph is installed.

    Call it before anything imports LangGraph. `allow` waives rules for every graph compiled from
    now on, which reaches the graphs that other packages compile. A second call can waive more.
    """
    loaded = sys.modules.get("langgraph")
    if loaded is not None and not isinstance(loaded, Alias):
        raise RuntimeError(
            "LangGraph is already imported, and a process cannot mix its classes with "
            "stepgraph's. Call stepgraph.compat.install() before the imports that load it, or "
            "start the program with `stepgraph exec`."
        )
    rules.waive_everywhere(allow)
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
        call_in_children(install)
        DERIVING_MODULES.add(AGENT_FACTORY)
