"""How a dict of state values is shown to a node, and how its return value is read back."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_origin

from stepgraph.constants import ROOT
from stepgraph.schema.fields import attributes, fields_of
from stepgraph.schema.hints import is_model

if TYPE_CHECKING:
    from stepgraph.schema.models import Model

Values = dict[str, Any]
View = Callable[[Values], Any]
Keys = str | Sequence[str]
"""Some keys, to be shown as a dict, or one key, to be shown as its value."""


def project(values: Values, keys: Keys) -> Any:
    if isinstance(keys, str):
        return values.get(keys)
    shown = {}
    for name in keys:
        if name in values:
            shown[name] = values[name]
    return shown


def as_model(schema: Any) -> Model | None:
    if not is_model(schema):
        return None
    from stepgraph.schema.models import model_for

    return model_for(schema)


def is_dict_shaped(schema: Any) -> bool:
    cls = get_origin(schema) or schema
    return bool(fields_of(schema)) and not (is_model(cls) or dataclasses.is_dataclass(cls))


def dict_view(names: Collection[str]) -> View:
    ordered = tuple(names)
    return lambda values: {name: values[name] for name in ordered if name in values}


def view_of(schema: Any, *, validated: bool) -> View:
    """Makes an instance of `schema`. `validated` says that Pydantic has seen the values."""
    if model := as_model(schema):
        return model.view if validated else model.parse
    cls: type = get_origin(schema) or schema
    if dataclasses.is_dataclass(cls):
        arguments = dict_view([field.name for field in dataclasses.fields(cls) if field.init])
        if later := [field.name for field in dataclasses.fields(cls) if not field.init]:
            return lambda values: _assigned(cls(**arguments(values)), project(values, later))
        return lambda values: cls(**arguments(values))
    names = fields_of(schema)
    return dict_view(names) if names and ROOT not in names else lambda values: values.get(ROOT)


def _assigned(instance: Any, values: Values) -> Any:
    for name, value in values.items():
        object.__setattr__(instance, name, value)  # it may be frozen
    return instance


def update_in(result: Any) -> Mapping[str, Any] | None:
    """The keys and values that `result` asks to write, or `None` if it is not an update."""
    if isinstance(result, Mapping):
        return result
    if is_model(type(result)):
        # A `None` that was never set is a field left out, not a value.
        fields, given = fields_of(type(result)), result.model_fields_set
        return {
            name: value
            for name, value in attributes(result).items()
            if value is not None or name in given or fields[name].default
        }
    if dataclasses.is_dataclass(type(result)):
        return attributes(result)
    if isinstance(result, list | tuple) and all(_is_pair(item) for item in result):
        return dict(result)
    return None


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)
