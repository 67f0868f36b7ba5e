"""The modules that answer to `langgraph.*`, and the finder that makes them.

Each is a window on the stepgraph module of the same path, so a class is one object under both
names. A module of `compat.private` adds what other packages take from LangGraph's internals.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from stepgraph.compat.private import ADDITIONS
from stepgraph.compat.unsupported import explain

# Other distributions put stores and caches here. They need only the base classes, which we share.
_OPEN_NAMESPACES = ("langgraph.store", "langgraph.cache")


class Alias(ModuleType):
    __sources__: Sequence[ModuleType] = ()

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [public for source in self.__sources__ for public in _exported(source)]
        for source in self.__sources__ if not _is_dunder(name) else ():
            if hasattr(source, name):
                found = getattr(source, name)
                is_child = getattr(found, "__name__", None) == f"{_home(self.__name__)}.{name}"
                return import_module(f"{self.__name__}.{name}") if is_child else found
        raise AttributeError(explain(f"{self.__name__}.{name}", dir(self)))

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(name for s in self.__sources__ for name in dir(s))})


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "langgraph":
            return None
        parent = name.rpartition(".")[0]
        if parent and not isinstance(sys.modules.get(parent), Alias):
            return None
        if _sources(name) or any(known.startswith(f"{name}.") for known in ADDITIONS):
            # As a package, a module sends `from it import absent` here, to be explained.
            return ModuleSpec(name, self, origin=_home(name), is_package=True)  # type: ignore[arg-type]
        if parent in _OPEN_NAMESPACES and (spec := _on_disk(name, parent)):
            return spec
        # Under its own name, the import system would swap this error for a vaguer one.
        raise ModuleNotFoundError(explain(name, dir(sys.modules[parent])), name=_home(name))

    def create_module(self, spec: ModuleSpec) -> Alias:
        return Alias(spec.name)

    def exec_module(self, module: Alias) -> None:
        module.__sources__ = [import_module(source) for source in _sources(module.__name__)]


FINDER = _Finder()


def _home(name: str) -> str:
    return "stepgraph" + name.removeprefix("langgraph")


def _sources(name: str) -> list[str]:
    try:
        sources = [_home(name)] if find_spec(_home(name)) else []
    except ModuleNotFoundError:
        sources = []
    if name in ADDITIONS:
        sources.append(f"stepgraph.compat.private.{ADDITIONS[name]}")
    return sources


def _on_disk(name: str, parent: str) -> ModuleSpec | None:
    return PathFinder.find_spec(name, [str(Path(root, *parent.split("."))) for root in sys.path])


def _exported(module: ModuleType) -> Sequence[str]:
    return getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")])


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name != "__version__"
