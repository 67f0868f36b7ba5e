"""Acting when a module is imported, whether that has happened already or never will."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

Reaction = Callable[[ModuleType], None]


class _Finder:
    """Lets the other finders find a module, and gives it a loader that reacts."""

    def __init__(self) -> None:
        self.reactions: dict[str, list[Reaction]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.reactions:
            return None
        # Not `importlib.util.find_spec`: it waits for the parent package, under the import lock.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        others = [finder.find_spec for finder in later if hasattr(finder, "find_spec")]
        spec = next(filter(None, (find(name, path, target) for find in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self.reactions[name])  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, reactions: list[Reaction]) -> None:
        self._loader, self._reactions = loader, reactions

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for react in self._reactions:
            react(module)


_FINDER = _Finder()


def when_imported(name: str, react: Reaction) -> None:
    """Call `react` with the module as soon as it has run, before its importer can use it."""
    if name in sys.modules:
        __import__(name)  # waits, if another thread is still running it
        react(sys.modules[name])
        return
    _FINDER.reactions.setdefault(name, []).append(react)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def rebase(cls: type, stand_in: type, base: type) -> None:
    """Put `base` where `cls` had `stand_in`. langchain-core tests for real base classes."""
    cls.__bases__ = tuple(base if old is stand_in else old for old in cls.__bases__)
