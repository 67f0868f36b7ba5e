"""The modules that answer to `langgraph.*`, and the finder that makes them.

Each is a window on the stepgraph module of the same path, so a class is one object under both
names. `compat.private` adds what other packages take from LangGraph's internals.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from stepgraph.compat.private import ADDITIONS
from stepgraph.compat.unsupported import explain

# Other distributions put their stores here. They need only `BaseStore`, which is the same.
_OPEN_NAMESPACE = "langgraph.store"


class Alias(ModuleType):
    __home__: ModuleType | None = None

    def __getattr__(self, name: str) -> Any:
        added = ADDITIONS.get(self.__name__, {})
        if name in added:
            return resolve_name(added[name])
        if name == "__all__":
            return getattr(self.__home__, name, [n for n in dir(self.__home__) if n[0] != "_"])
        if name.startswith("__") or not hasattr(self.__home__, name):
            raise AttributeError(explain(f"{self.__name__}.{name}", dir(self)))
        found = getattr(self.__home__, name)
        if isinstance(found, ModuleType) and found.__name__ == _home(f"{self.__name__}.{name}"):
            return import_module(f"{self.__name__}.{name}")
        return found

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *dir(self.__home__), *ADDITIONS.get(self.__name__, ())})


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != "langgraph":
            return None
        parent = name.rpartition(".")[0]
        if parent and not isinstance(sys.modules.get(parent), Alias):
            return None
        if _has_home(name) or any(f"{known}.".startswith(f"{name}.") for known in ADDITIONS):
            # As a package, a module sends `from it import absent` here, to be explained.
            return ModuleSpec(name, self, origin=_home(name), is_package=True)  # type: ignore[arg-type]
        if parent == _OPEN_NAMESPACE and (spec := _on_disk(name, parent)):
            return spec
        # Under its own name, the import system would swap this error for a vaguer one.
        raise ModuleNotFoundError(explain(name, dir(sys.modules[parent])), name=_home(name))

    def create_module(self, spec: ModuleSpec) -> Alias:
        return Alias(spec.name)

    def exec_module(self, module: Alias) -> None:
        if _has_home(module.__name__):
            module.__home__ = import_module(_home(module.__name__))


FINDER = _Finder()


def _home(name: str) -> str:
    return "stepgraph" + name.removeprefix("langgraph")


def _has_home(name: str) -> bool:
    try:
        return find_spec(_home(name)) is not None
    except ModuleNotFoundError:  # nor has its parent
        return False


def _on_disk(name: str, parent: str) -> ModuleSpec | None:
    return PathFinder.find_spec(name, [str(Path(root, *parent.split("."))) for root in sys.path])
