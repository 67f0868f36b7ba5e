"""Looking into the user's live objects without running their code."""

from __future__ import annotations

import builtins
import functools
import inspect
import os
import sysconfig
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType
from typing import Any, NamedTuple

from stepgraph.channels.base import MISSING

_OUR_FOLDER = f"{Path(__file__).parents[2]}{os.sep}"
_MOST_WRAPPERS = 32


class Callee(NamedTuple):
    """A Python function, with the arguments that a method or a partial has bound."""

    function: Any
    args: tuple[Any, ...]
    keywords: Mapping[str, Any]


def attribute(owner: Any, name: str) -> Any:
    """`owner.name`, or `MISSING` where it is absent or would have to be computed."""
    is_class = issubclass(type(owner), type)
    if issubclass(type(owner), Enum) and name in ("name", "value"):
        return getattr(owner, name)
    if is_class and issubclass(owner, Enum):
        return owner.__members__.get(name, MISSING)
    found = inspect.getattr_static(owner, name, MISSING)
    cls = owner if is_class else type(owner)
    if found is not inspect.getattr_static(cls, name, None) or not hasattr(type(found), "__get__"):
        return found
    if isinstance(found, FunctionType | staticmethod | classmethod):
        return found.__get__(None if is_class else owner, cls)
    is_stored = isinstance(found, MemberDescriptorType) or type(found).__name__ == "_tuplegetter"
    return getattr(owner, name, MISSING) if is_stored else MISSING


def callee_of(target: Any) -> Callee | None:
    """What calling `target` runs. A library's decorator is taken to pass the result through."""
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}
    for _ in range(_MOST_WRAPPERS):
        if type(target) is functools.partial:
            target, args, keywords = target.func, (*target.args, *args), target.keywords | keywords
        elif type(target) is MethodType:
            target, args = target.__func__, (target.__self__, *args)
        elif type(target) is FunctionType:
            if not (is_library(target) and hasattr(target, "__wrapped__")):
                return None if is_ours(target) else Callee(target, args, keywords)
            target = target.__wrapped__
        elif target is MISSING or issubclass(type(target), type | BuiltinFunctionType):
            return None
        else:
            target = attribute(target, "__call__")
    return None


def is_ours(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith(_OUR_FOLDER)


def is_library(function: FunctionType) -> bool:
    return function.__code__.co_filename.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return (_OUR_FOLDER, "<frozen", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def outer_names(function: FunctionType, name: str) -> Any:
    """What `name` means in the closure, globals or builtins of `function`, or `MISSING`."""
    free = function.__code__.co_freevars
    if name in free and function.__closure__:
        try:
            return function.__closure__[free.index(name)].cell_contents
        except ValueError:
            return MISSING
    return function.__globals__.get(name, vars(builtins).get(name, MISSING))
