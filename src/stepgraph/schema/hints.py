"""Reading type annotations."""

from __future__ import annotations

import builtins
import dataclasses
import sys
import typing
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

from typing_extensions import ReadOnly, is_typeddict

from stepgraph.types import Command

_QUALIFIERS = (Required, NotRequired, ReadOnly)


def unwrap(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """The bare type, and the `Annotated` metadata that was around it."""
    metadata: tuple[Any, ...] = ()
    while True:
        origin = get_origin(annotation)
        if origin is Annotated:
            annotation, *inner = get_args(annotation)
            metadata = (*inner, *metadata)
        elif origin in _QUALIFIERS:
            annotation = get_args(annotation)[0]
        elif type(annotation).__name__ == "TypeAliasType":
            annotation = annotation.__value__
        elif type(origin).__name__ == "TypeAliasType":
            annotation = bind(origin.__value__, origin.__type_params__, get_args(annotation))
        elif isinstance(annotation, typing.NewType):
            annotation = annotation.__supertype__
        else:
            return annotation, metadata


def bind(annotation: Any, variables: Sequence[Any], arguments: Sequence[Any]) -> Any:
    """`annotation` with arguments in the place of type variables."""
    bound = dict(zip(variables, arguments, strict=False))
    if isinstance(annotation, TypeVar):
        return bound.get(annotation, annotation)
    free = getattr(annotation, "__parameters__", ()) if get_origin(annotation) else ()
    if free and all(isinstance(variable, TypeVar) for variable in (*free, *variables)):
        return annotation[tuple(bound.get(variable, variable) for variable in free)]
    return annotation


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, bare. Any other type is its own only member."""
    bare, _ = unwrap(annotation)
    if get_origin(bare) in (Union, UnionType):
        return tuple(member for arg in get_args(bare) for member in alternatives(arg))
    return (NoneType if bare is None else bare,)


def outer_types(annotation: Any) -> tuple[type, ...]:
    """The classes that a value may be an instance of, without looking inside it."""
    found: list[type] = []
    for member in alternatives(annotation):
        origin = get_origin(member) or member
        if origin is Literal:
            found += map(type, get_args(member))
        elif is_typeddict(origin):
            found.append(dict)
        elif origin is Any or not isinstance(origin, type) or _only_describes(origin):
            found.append(object)
        elif is_model(origin):
            found.append(
                getattr(origin, "__pydantic_generic_metadata__", {}).get("origin") or origin
            )
        else:
            found += _PROMOTIONS.get(origin, (origin,))
    return tuple(found)


_PROMOTIONS: dict[type, tuple[type, ...]] = {float: (float, int), complex: (complex, float, int)}


def fits(value: Any, types: tuple[type, ...]) -> bool:
    """A NumPy scalar, such as a score or an index, is as good as the number that it holds."""
    if isinstance(value, types):
        return True
    numpy = sys.modules.get("numpy")
    return bool(numpy and isinstance(value, numpy.generic) and isinstance(value.item(), types))


def _only_describes(cls: type) -> bool:
    """Whether the values that it stands for are not its instances, as with `EmailStr`."""
    is_marker = cls.__module__.startswith("pydantic.") and cls.__bases__ == (object,)
    is_file = cls in (typing.IO, typing.TextIO, typing.BinaryIO)
    return is_file or bool(vars(cls).get("_is_protocol")) or (is_marker and not is_model(cls))


def is_model(cls: Any) -> bool:
    """Whether `cls` is a Pydantic model, without importing Pydantic to find out."""
    pydantic = sys.modules.get("pydantic.main")
    return pydantic is not None and isinstance(cls, type) and issubclass(cls, pydantic.BaseModel)


def has_fields(annotation: Any) -> bool:
    """Whether `annotation` is a TypedDict, a dataclass or a Pydantic model."""
    cls = get_origin(annotation) or annotation
    return isinstance(cls, type) and (
        is_typeddict(cls) or dataclasses.is_dataclass(cls) or is_model(cls)
    )


def describe(annotation: Any, within: tuple[Any, ...] = ()) -> str:
    """An annotation as its author would write it. An alias may occur `within` itself."""
    if any(annotation == outer for outer in within):
        return getattr(annotation, "__name__", "...")
    names = []
    for member in alternatives(annotation):
        origin, args = get_origin(member), get_args(member)
        if origin is Literal:
            names.append(f"Literal[{', '.join(map(repr, args))}]")
        elif origin and args:
            inner = ("..." if arg is ... else describe(arg, (*within, annotation)) for arg in args)
            names.append(f"{describe(origin)}[{', '.join(inner)}]")
        else:
            names.append("None" if member is NoneType else getattr(member, "__name__", str(member)))
    return " | ".join(names)


def resolve(annotation: Any, function: Any, known: Mapping[str, Any]) -> Any:
    """A function's annotation as an object, or `Any` if it names what cannot be found.

    A postponed annotation may name a class that was local to an enclosing function, which
    only the graph's `known` schemas can still supply.
    """
    if not isinstance(annotation, str):
        return annotation
    names = _Names(known, getattr(function, "__globals__", {}))
    try:
        return resolve(eval(annotation, {}, names), function, known)
    except Exception:
        return Any


class _Names(dict[str, Any]):
    def __init__(self, known: Mapping[str, Any], module: Mapping[str, Any]) -> None:
        self.scopes = (known, module, vars(builtins), vars(typing), {"Command": Command})

    def __missing__(self, name: str) -> Any:
        return next((scope[name] for scope in self.scopes if name in scope), Any)


def literal_names(annotation: Any) -> tuple[Any, ...] | None:
    """The values of a `Literal` or a union of them, or `None` for any other annotation."""
    members = alternatives(annotation)
    if any(get_origin(member) is not Literal for member in members):
        return None
    return tuple(value for member in members for value in get_args(member))


def declared_gotos(annotation: Any) -> tuple[str, ...] | None:
    """The targets that `Command[Literal[...]]` declares in a return annotation, if it does."""
    found: list[str] = []
    for member in alternatives(annotation):
        if member is Command:
            return None
        if get_origin(member) is Command:
            names = literal_names(get_args(member)[0])
            if names is None:
                return None
            found += names
    return tuple(dict.fromkeys(found)) or None
