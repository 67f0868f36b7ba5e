"""Turning what a caller passes as `context=` into what nodes read, or saying what it lacks."""

from __future__ import annotations

from collections.abc import Mapping
from types import NoneType
from typing import Any, get_origin

from typing_extensions import is_typeddict

from stepgraph import rules
from stepgraph.channels.base import MISSING
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import alternatives, describe, has_fields, is_model, outer_types


class ContextSchema:
    def __init__(self, annotation: Any, *, checked: bool) -> None:
        members = alternatives(annotation)
        classes = [get_origin(member) or member for member in members if member is not NoneType]
        self.annotation = annotation
        self.checked = checked
        self.optional = NoneType in members
        self.types = outer_types(annotation)
        self.cls: Any = classes[0] if len(classes) == 1 and has_fields(classes[0]) else None
        self.is_dict = is_typeddict(self.cls)
        try:
            self.fields = fields_of(self.cls)
        except NameError:  # a client's type is often imported for the type checker alone
            self.fields = fields_of(self.cls, resolved=False)
        self._tests = [(n, f.required, outer_types(f.annotation)) for n, f in self.fields.items()]

    def admit(self, given: Any, *, inherited: bool = False) -> Any:
        """The context for a run. One `inherited` from a parent graph may have more fields."""
        if given is None:
            if self.optional or not self.checked or object in self.types:
                return None
            if self.cls is None:
                raise rules.absent_context(describe(self.annotation), None, "none was given")
            if needed := [name for name, field in self.fields.items() if field.required]:
                problem = f"none was given, and '{needed[0]}' has no default"
                raise rules.absent_context(self.cls.__name__, needed[0], problem)
            given = {}
        if isinstance(given, dict) and self.cls and not self.is_dict:
            return self._build(given, inherited)
        if self.checked:
            self._check(given)
        return given

    def _build(self, given: dict[str, Any], inherited: bool) -> Any:
        if is_model(self.cls):
            return self._parse(given)
        if inherited:
            given = {name: value for name, value in given.items() if name in self.fields}
        if self.checked:
            known = getattr(self.cls, "__dataclass_fields__", self.fields)  # with its `InitVar`s
            for name in given.keys() - known.keys():
                problem = f"it has no field '{name}'{rules.did_you_mean(name, self.fields)}"
                raise rules.absent_context(self.cls.__name__, name, problem)
            self._check(given)
        return self.cls(**given)

    def _parse(self, given: dict[str, Any]) -> Any:
        try:
            return self.cls(**given)
        except ValueError as error:
            from stepgraph.schema.models import first_mismatch

            if not self.checked or not (found := first_mismatch(error)):
                raise
            key = str(found.path[0]) if found.path else None
            raise rules.absent_context(self.cls.__name__, key, rules.located(found)) from None

    def _check(self, given: Any) -> None:
        is_mapping = type(given) is not self.cls and isinstance(given, Mapping)
        if not isinstance(given, self.types) and not is_mapping:
            # Another class will do if it has the fields, as a parent graph's context may.
            alike = not self.is_dict and any(hasattr(given, name) for name in self.fields)
            if not alike:
                problem = f"it was given as {type(given).__name__}"
                raise rules.absent_context(describe(self.annotation), None, problem)
        for name, required, types in self._tests:
            value = given.get(name, MISSING) if is_mapping else getattr(given, name, MISSING)
            if required if value is MISSING else not isinstance(value, types):
                self._refuse(name, value)

    def _refuse(self, name: str, value: Any) -> None:
        field = self.fields[name]
        if value is MISSING:
            raise rules.absent_context(self.cls.__name__, name, f"'{name}' is missing")
        if value is not None or field.required:  # `db: Client = None` is a common shorthand
            problem = f"'{name}' is {type(value).__name__}, not {describe(field.annotation)}"
            raise rules.absent_context(self.cls.__name__, name, problem)
