"""A run's context, built on the server for each attempt."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

from stepgraph.loading import LoadError
from stepgraph.server.auth import User
from stepgraph.server.calling import entered, managed
from stepgraph.server.records import Run

_OF_RUN = ("graph_id", "assistant_id", "thread_id", "run_id", "attempt")
_LEADING = ("user", "context")


class ContextFunction:
    """The function that the config's "context" names: plain, async, or a context manager."""

    def __init__(self, function: Callable[..., Any], target: str) -> None:
        if not callable(function):
            raise LoadError(f"{target} is a {type(function).__name__}, not a function.")
        self._sources = _sources(function, target)
        self.takes_offer = "context" in self._sources.values()
        self._function = managed(function)

    async def build(self, run: Run, user: User | None, offered: Any, stack: AsyncExitStack) -> Any:
        """The context. What must be closed after the attempt is left on `stack`."""
        known = {"user": user, "context": offered or {}} | {n: getattr(run, n) for n in _OF_RUN}
        return await entered(self._function, {n: known[s] for n, s in self._sources.items()}, stack)


def _sources(function: Callable[..., Any], target: str) -> dict[str, str]:
    """What each parameter gets. The first two may have any name."""
    sources = {}
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if name in (*_LEADING, *_OF_RUN):
            sources[name] = name
        elif position < len(_LEADING) and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            sources[name] = _LEADING[position]
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD:
            raise LoadError(
                f"{target} takes '{name}'. A context function may take: "
                f"{', '.join((*_LEADING, *_OF_RUN))}."
            )
    return sources
