"""A schema as Pydantic sees it, for JSON Schema and for tools."""

from __future__ import annotations

import dataclasses
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, RootModel, create_model
from pydantic.json_schema import GenerateJsonSchema

from stepgraph.managed.is_last_step import Managed
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import is_model, unwrap

_ANY_CLASS = ConfigDict(arbitrary_types_allowed=True)


def model_of(schema: Any, title: str, *, as_input: bool = False) -> type[BaseModel]:
    """A model for any schema. `title` names one that has no name of its own.

    With `as_input`, what an instance dumps is an input: keys by name, and no absent ones.
    """
    if is_model(schema):
        return schema  # type: ignore[no-any-return]
    fields = fields_of(schema)
    if not fields:
        return create_model(title, __base__=RootModel, root=(_portable(schema), ...))
    defaults = dataclasses.is_dataclass(schema)
    declared: dict[str, Any] = {}
    for position, (name, field) in enumerate(fields.items()):
        bare, metadata = unwrap(field.annotation)
        if not any(isinstance(item, Managed) for item in metadata):
            default: dict[str, Any] = (
                {} if field.required else {"default_factory": field.default or _none}
            )
            if defaults and not (field.required or field.varies):
                default = {"default": field.default and field.default()}
            described = _annotated(_portable(bare), metadata)
            # By alias, since a key may start with an underscore or be named like a method.
            known_as = name if as_input and not name.startswith("_") else f"field_{position}"
            if as_input and not field.required:
                default["exclude_if"] = lambda value: value is None
            declared[known_as] = described, Field(alias=name, **default)
    name = getattr(schema, "__name__", title)
    return create_model(name, __config__=_ANY_CLASS, __doc__=_docstring(schema), **declared)


def json_schema(schema: Any, title: str) -> dict[str, Any]:
    return model_of(schema, title).model_json_schema(schema_generator=_Lenient)


class _Lenient(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        """A client in a context has no JSON form, which is no reason to describe nothing."""
        return {}


def _portable(annotation: Any) -> Any:
    """On Python 3.11, Pydantic refuses `typing.TypedDict`, so it is given an equal one."""
    import typing

    import typing_extensions

    def convert(hint: Any, enclosing: tuple[Any, ...]) -> Any:
        if typing.is_typeddict(hint):
            if hint in enclosing:
                return dict[str, Any]
            hints = {}
            for name, field in fields_of(hint).items():
                inner = convert(unwrap(field.annotation)[0], (*enclosing, hint))
                hints[name] = inner if field.required else typing.NotRequired[inner]
            return typing_extensions.TypedDict(hint.__name__, hints)  # type: ignore[operator]
        origin, args = typing.get_origin(hint), typing.get_args(hint)
        if origin in (None, typing.Literal, typing.Annotated):
            return hint
        converted = tuple(convert(arg, enclosing) for arg in args)
        if converted == args:
            return hint
        return (typing.Union if origin is type(int | str) else origin)[converted]

    return convert(annotation, ())


def _annotated(annotation: Any, metadata: tuple[Any, ...]) -> Any:
    from typing import Annotated

    return Annotated[annotation, *metadata] if metadata else annotation


def _docstring(schema: Any) -> str | None:
    text = vars(schema).get("__doc__") if isinstance(schema, type) else None
    return None if not text or text.startswith(f"{schema.__name__}(") else text


def _none() -> None:
    return None
