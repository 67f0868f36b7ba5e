"""Importing a user's file by its path, as its author would expect it to be imported."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+(\.+)[\w.]*\s+import\b", re.MULTILINE)


def import_file(path: Path) -> ModuleType:
    """Import `path` under its real name, so that it is the same module to all who import it."""
    path = path.resolve()
    root = _root_of(path)
    parts = path.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    search(root, first=True)
    search(path.parent)
    search(Path.cwd())
    if path.suffix == ".py" and "." not in path.stem and _leads_to(parts[0], root):
        return importlib.import_module(name)
    # The name belongs to another module, as `types` or a second `graph` would.
    alias = f"_stepgraph_{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"
    if alias not in sys.modules:
        spec = ModuleSpec(alias, None, is_package=True)
        spec.submodule_search_locations = [str(root)]
        sys.modules[alias] = importlib.util.module_from_spec(spec)
    if path.suffix == ".py" and "." not in path.stem:
        return importlib.import_module(f"{alias}.{name}")
    return _execute(".".join([alias, *parts[:-1], path.name.replace(".", "_")]), path)


def search(folder: Path, *, first: bool = False) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0 if first else len(sys.path), str(folder))


def _root_of(path: Path) -> Path:
    """The folder above the outermost package. A relative import shows one with no `__init__`."""
    levels = max(map(len, _RELATIVE_IMPORT.findall(path.read_bytes())), default=0)
    root = path.parent
    while root != root.parent and (levels > 0 or (root / "__init__.py").exists()):
        root, levels = root.parent, levels - 1
    return root


def _leads_to(name: str, root: Path) -> bool:
    """Whether importing `name` finds what lies in `root`."""
    if name in sys.stdlib_module_names:
        return False
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(name):
            places = spec.submodule_search_locations or [spec.origin or ""]
            return any(Path(place).resolve().parent == root for place in places)
    return False


def _execute(name: str, path: Path) -> ModuleType:
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


class _AliasOnDemand:
    """Installs the `langgraph` alias when the file, or anything it imports, first asks for it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "langgraph":
            return None
        sys.meta_path.remove(self)
        importlib.import_module("stepgraph.compat").install()
        return importlib.util.find_spec(name)


@contextmanager
def langgraph_aliased() -> Iterator[None]:
    finder = _AliasOnDemand()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        with suppress(ValueError):
            sys.meta_path.remove(finder)
