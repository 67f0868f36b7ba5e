"""Pydantic state: each field is validated when it is written, and only then.

Validating a whole model on every write would feed a validator its own earlier output. So the
model's core schema is rebuilt, once for each set of written fields, with the others let through
as they are. Validators of the model as a whole still see all of it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, ValidationError
from pydantic_core import PydanticUndefined, SchemaValidator, core_schema

from stepgraph.schema import cores
from stepgraph.schema.conformance import Mismatch, Test, deep_test
from stepgraph.schema.fields import fields_of

_NOTHING: frozenset[str] = frozenset()
_CONTAINERS = frozenset((list, dict, set))


class Model:
    """A Pydantic model over a dict of values that are keyed by field name."""

    def __init__(self, cls: type[BaseModel]) -> None:
        self.cls = cls
        self.names = frozenset(fields_of(cls))
        self.required = frozenset(name for name, f in fields_of(cls).items() if f.required)
        self._aliases = [
            (name, path)
            for name, info in cls.model_fields.items()
            for path in _paths(info.validation_alias)
        ]
        infos, always = cls.model_fields.items(), cls.model_config.get("validate_default")
        self._raw_defaults = frozenset(n for n, info in infos if info.validate_default or always)
        self._derived = [n for n, info in infos if info.default_factory_takes_validated_data]
        """Fields whose default is made from the others. It is made once, and then kept."""
        self._validator = lru_cache(maxsize=256)(self._build_validator)

    def by_name(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """`given`, with what it holds under an alias also under the field's name."""
        if not self._aliases:
            return given
        named = dict(given)
        for name, path in reversed(self._aliases):
            if (value := path.search_dict_for_path(dict(given))) is not PydanticUndefined:
                named[name] = value
        return named

    def parse(self, values: Mapping[str, Any]) -> BaseModel:
        """An instance made from values that nothing has validated."""
        return self._instance(self._own(values), self.names, _NOTHING)

    def view(self, values: Mapping[str, Any]) -> BaseModel:
        """An instance made from validated values, with containers of its own as `parse` gives."""
        own = self._own(values)
        for name, value in own.items():
            if type(value) in _CONTAINERS:
                own[name] = value.copy()
        return self._instance(own, _NOTHING, _NOTHING)

    def validate(self, values: dict[str, Any], written: Iterable[str], *, complete: bool) -> None:
        """Validate the `written` fields and the whole, and update `values` to the result.

        Unless `complete`, a required field may still be absent.
        """
        absent = _NOTHING if complete else self.required.difference(values)
        instance = self._instance(self._own(values), self.names.intersection(written), absent)
        held = instance.__dict__
        for name in instance.__pydantic_fields_set__:
            values[name] = held[name]
        for name in self._derived:
            values[name] = held[name]

    def validate_change(
        self, before: Mapping[str, Any], after: dict[str, Any], written: Iterable[str]
    ) -> None:
        """`validate`, but not again for the items that a container already held."""
        if not self._spared:
            return self.validate(after, written, complete=False)
        kept = {n: _item_ids(before.get(n)) for n in self._spared.keys() & written}
        token = cores.KEPT_ITEMS.set(kept)
        try:
            self.validate(after, written, complete=False)
        finally:
            cores.KEPT_ITEMS.reset(token)

    def convert(self, values: dict[str, Any]) -> None:
        """Give stored values their fields' types, which may have changed since they were stored."""
        for name, converter in self._converters.items():
            if name in values:
                with suppress(ValidationError):  # it stays, for an update to mend
                    values[name] = converter.validate_python(values[name])

    @property
    def _core(self) -> Any:
        return self.cls.__pydantic_core_schema__

    @cached_property
    def _spared(self) -> dict[str, Any]:
        """The schemas of the fields whose items have validators."""
        definitions = cores.definitions_of(self._core)
        return {
            name: spared
            for name, schema in cores.field_schemas(self._core).items()
            if (spared := cores.sparing_kept_items(name, schema, definitions))
        }

    @cached_property
    def _converters(self) -> dict[str, SchemaValidator]:
        """For the fields that validating again cannot change."""
        definitions = cores.definitions_of(self._core)
        return {
            name: SchemaValidator(core_schema.definitions_schema(schema, [*definitions.values()]))
            for name, schema in cores.field_schemas(self._core).items()
            if not cores.calls_validators(schema, definitions)
        }

    def adopt(self, values: dict[str, Any]) -> None:
        """Validate values that nothing has. One that is refused stays, for an update to mend."""
        try:
            self.validate(values, self.names, complete=False)
        except ValidationError as error:
            refused = {name for found in error.errors() for name in found["loc"][:1]}
            with suppress(ValidationError):
                self.validate(values, self.names - refused, complete=False)

    def confirm(self, values: Mapping[str, Any], names: Iterable[str]) -> frozenset[str]:
        """Check fields that were read from an instance, and give those that can stay as they are.

        Its validators must not take effect twice, but `model_copy` and assignment get past them.
        """
        typed = frozenset(
            n for n in self.names.intersection(names) if not self._tests[n](values[n])
        )
        if typed:
            absent = self.required.difference(values)
            self._validator(typed, absent, again=True).validate_python(self._own(values))
        return typed

    @cached_property
    def _tests(self) -> dict[str, Test]:
        return {name: deep_test(field.annotation) for name, field in fields_of(self.cls).items()}

    def _own(self, values: Mapping[str, Any]) -> dict[str, Any]:
        if self.names.issuperset(values):
            return {**values}
        return {name: values[name] for name in self.names if name in values}

    def _instance(
        self, own: dict[str, Any], checked: frozenset[str], absent: frozenset[str]
    ) -> BaseModel:
        if self._raw_defaults:
            checked |= self._raw_defaults.difference(own)
        return self._validator(checked, absent).validate_python(own)  # type: ignore[no-any-return]

    def _build_validator(
        self, checked: frozenset[str], absent: frozenset[str], *, again: bool = False
    ) -> SchemaValidator:
        core = cores.for_parsed_values(self._core) if again else self._core
        definitions, spared = cores.definitions_of(core), {} if again else self._spared

        def rebuild(schema: Any) -> Any:
            kind = schema["type"]
            if kind == "definition-ref":
                return rebuild(definitions[schema["schema_ref"]])
            if absent and kind.startswith("function-"):
                return rebuild(schema["schema"])  # it would be shown half a model
            rebuilt = {key: value for key, value in schema.items() if key != "ref"}
            if kind != "model-fields":
                return rebuilt | {"schema": rebuild(schema["schema"])}
            fields = {name: field["schema"] for name, field in schema["fields"].items()} | spared
            kept = {n: _field(f, n in checked) for n, f in fields.items() if n not in absent}
            return rebuilt | {"fields": kept}

        # Left to itself, pydantic-core would use the class's own validator and not this schema.
        return SchemaValidator(rebuild(core), {"title": self.cls.__name__}, _use_prebuilt=False)


def _item_ids(held: Any) -> Counter[int]:
    items = held.values() if type(held) is dict else held if type(held) is list else ()
    return Counter(map(id, items))


def _field(schema: Any, checked: bool) -> dict[str, Any]:
    if type(default := schema.get("default")) in _CONTAINERS and not default:
        # The same, without a deep copy for every instance.
        schema = {k: v for k, v in schema.items() if k != "default"}
        schema["default_factory"] = type(default)
    if not checked:
        anything = {"type": "any"}
        schema = schema | {"schema": anything} if schema["type"] == "default" else anything
    return {"type": "model-field", "schema": schema}


def _paths(alias: str | AliasPath | AliasChoices | None) -> Iterator[AliasPath]:
    for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
        if choice is not None:
            yield AliasPath(choice) if isinstance(choice, str) else choice


def first_mismatch(error: Exception) -> Mismatch | None:
    """Where and why Pydantic refused a value, without the value. `None` for other errors."""
    if not isinstance(error, ValidationError):
        return None
    first = error.errors(include_url=False)[0]
    if first["type"] == "missing":
        return Mismatch(first["loc"], "is missing")
    return Mismatch(first["loc"], f"is refused ({type(first['input']).__name__}): {first['msg']}")


model_for = lru_cache(maxsize=256)(Model)
