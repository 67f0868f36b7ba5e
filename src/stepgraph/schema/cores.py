"""Reading and rewriting Pydantic's core schemas, so that no validator is fed its own output."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from pydantic_core import core_schema

Definitions = Mapping[str, Any]

_EXPECT_RAW = ("function-before", "function-wrap", "function-plain", "json")
_ITEMS = {"list": "items_schema", "dict": "values_schema"}

KEPT_ITEMS: ContextVar[Mapping[str, Counter[int]]] = ContextVar("kept_items")
"""By field, the ids of the items that it held before the write that is being validated."""


def definitions_of(core: Any) -> Definitions:
    return {schema["ref"]: schema for schema in core.get("definitions", ())}


def field_schemas(core: Any) -> dict[str, Any]:
    """The schema of each field of a model."""
    definitions = definitions_of(core)
    while core["type"] != "model-fields":
        is_ref = core["type"] == "definition-ref"
        core = definitions[core["schema_ref"]] if is_ref else core["schema"]
    return {name: field["schema"] for name, field in core["fields"].items()}


def calls_validators(schema: Any, definitions: Definitions) -> bool:
    """Whether validating its own result would run a validator again."""
    seen: set[str] = set()

    def search(part: Any) -> bool:
        if type(part) is not dict:
            return type(part) in (list, tuple) and any(map(search, part))
        kind = part.get("type")
        if kind == "definition-ref" and part["schema_ref"] not in seen:
            seen.add(part["schema_ref"])
            return search(definitions[part["schema_ref"]])
        if kind in (*_EXPECT_RAW, "function-after"):
            return True
        inner = (value for key, value in part.items() if key not in ("default", "serialization"))
        return kind != "model" and any(map(search, inner))  # an instance is taken as it is

    return search(schema)


def for_parsed_values(schema: Any) -> Any:
    """A core schema without the validators that expect raw input."""
    if type(schema) is not dict:
        return list(map(for_parsed_values, schema)) if type(schema) is list else schema
    if schema.get("type") in _EXPECT_RAW:
        inner = for_parsed_values(schema.get("schema") or {"type": "any"})
        return inner | {"ref": schema["ref"]} if "ref" in schema else inner
    return {key: for_parsed_values(value) for key, value in schema.items()}


def sparing_kept_items(name: str, schema: Any, definitions: Definitions) -> Any:
    """A field's schema in which the validators of a container's items see only new items.

    `None` if it has no such validators.
    """
    if (part := _ITEMS.get(schema["type"])) is None:
        inner = "schema" in schema and schema["type"] not in ("model", "dataclass", "json")
        spared = sparing_kept_items(name, schema["schema"], definitions) if inner else None
        return spared and schema | {"schema": spared}
    if not calls_validators(schema.get(part), definitions):
        return None

    def unless_kept(item: Any, validate: Callable[[Any], Any]) -> Any:
        kept = KEPT_ITEMS.get({}).get(name)
        if not kept or kept[id(item)] <= 0:
            return validate(item)
        kept[id(item)] -= 1
        return item

    return schema | {part: core_schema.no_info_wrap_validator_function(unless_kept, schema[part])}
