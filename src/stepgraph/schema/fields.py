"""The fields of a TypedDict, a dataclass or a Pydantic model, in one form."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from inspect import get_annotations
from typing import Annotated, Any, NamedTuple, NotRequired, Required, get_args, get_origin

from typing_extensions import ReadOnly, get_type_hints, is_typeddict

from stepgraph.schema.hints import bind, is_model


class Field(NamedTuple):
    annotation: Any
    required: bool
    default: Callable[[], Any] | None = None
    """Makes the declared default."""
    varies: bool = False
    """Whether the default may differ each time, as an id or a timestamp does."""
    defaults_to_none: bool = False


def fields_of(schema: Any, *, resolved: bool = True) -> Mapping[str, Field]:
    """The fields of `schema`. A type such as `list[str]` has none.

    Unless `resolved`, postponed annotations are left as strings, which any value matches.
    """
    return _fields_of(schema, resolved)


@lru_cache(maxsize=512)
def _fields_of(schema: Any, resolved: bool) -> Mapping[str, Field]:
    cls = get_origin(schema) or schema
    if cls is Annotated or not isinstance(cls, type):
        return {}
    if is_model(cls):
        return _model_fields(cls)
    hints = _resolved_hints(cls) if resolved else _raw_hints(cls)
    if arguments := get_args(schema):
        variables = getattr(cls, "__parameters__", ())
        hints = {name: bind(hint, variables, arguments) for name, hint in hints.items()}
    if is_typeddict(cls):
        return {name: Field(hint, _is_required(cls, name, hint)) for name, hint in hints.items()}
    if dataclasses.is_dataclass(cls):
        return {f.name: _dataclass_field(f, hints[f.name]) for f in dataclasses.fields(cls)}
    return {name: Field(hint, not hasattr(cls, name)) for name, hint in hints.items()}


def _resolved_hints(cls: type) -> dict[str, Any]:
    try:
        return get_type_hints(cls, include_extras=True)
    except NameError as error:
        error.add_note(
            f"The annotations of {cls.__name__} are postponed, so what they name must be "
            "defined at the top level of its module."
        )
        raise


def _raw_hints(cls: type) -> dict[str, Any]:
    return {n: hint for base in cls.__mro__[::-1] for n, hint in get_annotations(base).items()}


def _is_required(cls: Any, name: str, hint: Any) -> bool:
    # `__required_keys__` cannot see a qualifier inside a postponed annotation.
    while (origin := get_origin(hint)) in (Annotated, ReadOnly):
        hint = get_args(hint)[0]
    return origin is Required or (origin is not NotRequired and name in cls.__required_keys__)


def _optional(annotation: Any, default: Any, factory: Callable[[], Any] | None) -> Field:
    if factory:
        return Field(annotation, False, factory, varies=factory not in (list, dict, set, tuple))
    if default is None:
        return Field(annotation, False, defaults_to_none=True)
    return Field(annotation, False, partial(copy.deepcopy, default))


def _dataclass_field(field: dataclasses.Field[Any], annotation: Any) -> Field:
    if field.default_factory is not dataclasses.MISSING:
        return _optional(annotation, None, field.default_factory)
    if field.default is not dataclasses.MISSING:
        return _optional(annotation, field.default, None)
    return Field(annotation, field.init)


def _model_fields(model: Any) -> dict[str, Field]:
    if model.__module__ == "pydantic.main" and model.__name__ == "BaseModel":
        return {}
    model.model_rebuild()
    fields = {}
    for name, info in model.model_fields.items():
        annotation = info.rebuild_annotation()
        if info.is_required() or info.default_factory_takes_validated_data:
            fields[name] = Field(annotation, info.is_required())
        else:
            fields[name] = _optional(annotation, info.default, info.default_factory)
    return fields


def attributes(instance: Any) -> dict[str, Any]:
    """The field values of a dataclass or a model."""
    names = fields_of(type(instance))
    return {name: getattr(instance, name) for name in names if hasattr(instance, name)}
