"""Every public name, attribute and parameter that LangGraph has and stepgraph lacks."""

import inspect
import warnings
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import langgraph


def gaps():
    """As `module`, `module:Name`, `module:Name.attribute` or `module:Name.method(parameter)`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sorted({gap for name in _public_modules() for gap in _in_module(name)})


def _public_modules():
    for root in map(Path, langgraph.__path__):
        for path in root.rglob("*.py"):
            parts = [p for p in path.relative_to(root).with_suffix("").parts if p != "__init__"]
            if not any(part.startswith("_") for part in parts):
                yield ".".join(parts)


def _in_module(path):
    theirs = import_module(f"langgraph.{path}")
    try:
        ours = import_module(f"stepgraph.{path}")
    except ModuleNotFoundError:
        yield path
        return
    defined = [n for n, v in vars(theirs).items() if getattr(v, "__module__", 0) == theirs.__name__]
    for name in getattr(theirs, "__all__", defined):
        value = getattr(theirs, name)
        if name.startswith("_") or isinstance(value, TypeVar):
            continue
        if not hasattr(ours, name):
            yield f"{path}:{name}"
            continue
        yield from _in_call(f"{path}:{name}", value, getattr(ours, name))
        if inspect.isclass(value):
            yield from _in_class(f"{path}:{name}", value, getattr(ours, name))


def _in_class(label, theirs, ours):
    for name in dir(theirs):
        if name.startswith("_") or (name.isupper() and name != "PARENT"):
            continue
        if hasattr(ours, name):
            if inspect.isroutine(getattr(theirs, name)):
                yield from _in_call(f"{label}.{name}", getattr(theirs, name), getattr(ours, name))
        elif not _set_on_instances(ours, name):
            yield f"{label}.{name}"


def _set_on_instances(cls, name):
    return any(
        name in vars(base).get("__annotations__", ())
        or name in getattr(getattr(base.__init__, "__code__", None), "co_names", ())
        for base in cls.__mro__
    )


def _in_call(label, theirs, ours):
    try:
        wanted, taken = (inspect.signature(f).parameters for f in (theirs, ours))
    except (TypeError, ValueError):
        return
    places = [name for name, p in taken.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    kinds = {p.kind for p in taken.values()}
    for place, (name, p) in enumerate(wanted.items()):
        if name.startswith("_") or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD, p.POSITIONAL_ONLY):
            continue
        if p.kind is p.KEYWORD_ONLY:
            fits = name in taken or p.VAR_KEYWORD in kinds
        else:
            fits = places[place : place + 1] == [name] or p.VAR_POSITIONAL in kinds
        if not fits:
            yield f"{label}({name})"
