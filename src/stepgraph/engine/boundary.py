"""What enters a graph and what leaves it: the input and output schemas at work."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stepgraph import rules
from stepgraph._lazy import lazy
from stepgraph.constants import ROOT
from stepgraph.engine.results import is_overwrite, without_unset_reducers, write_all
from stepgraph.engine.state import State
from stepgraph.errors import InvalidUpdateError
from stepgraph.schema.conformance import Mismatch, Test, deep_test, fields_test
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import describe, is_model
from stepgraph.schema.views import Keys, Values, as_model, is_dict_shaped, update_in, view_of

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task

DERIVING_MODULES: set[str] = set()
"""Modules that make output schemas out of a user's state. Nobody promised those keys."""


class Input:
    def __init__(self, schema: Any, state: State) -> None:
        self.schema = schema
        self.state = state
        self.model = as_model(schema)
        self.names = frozenset(name for name in fields_of(schema) if name in state.keys)

    def read(self, task: Task, given: Any) -> None:
        """Make the input the writes of `task`. Dropping other keys guards the private ones."""
        if self.state.is_root:
            write_all(task, {ROOT: given})
            return
        update = given if type(given) is dict else self._update_in(task, given)
        if self.model:
            update = self.model.by_name(update)
        if not self.names.issuperset(update):
            update = {name: value for name, value in update.items() if name in self.names}
        if "run_id" in task.run.configurable and not task.run.lender:
            update = self._named(task.run, update)
        if self.model and self.schema not in (self.state.schema, type(given)):
            update = self._parsed(update)
        write_all(task, update)

    def _named(self, run: Run, update: Mapping[str, Any]) -> Mapping[str, Any]:
        """The input, with the ids of its messages made from the run's, if that is a UUID."""
        from uuid import UUID

        try:
            run_id = UUID(str(run.configurable["run_id"]))
        except ValueError:
            return update
        named = dict(update)
        for name, write in update.items():
            name_input = getattr(self.state.keys[name].reducer, "name_input", None)
            if name_input and write is not None and not is_overwrite(write):
                named[name] = name_input(write, name, run_id, run.values.get(name) or ())
        return named

    def _update_in(self, task: Task, given: Any) -> Mapping[str, Any]:
        update = update_in(given)
        if update is None:
            raise InvalidUpdateError(
                f"Expected dict, got {type(given).__name__}: the input must be a dict with the "
                f"keys of {describe(self.schema)}."
            )
        if not is_model(type(given)):
            return update
        task.prevalidated = type(given) is self.state.schema
        return without_unset_reducers(given, update, self.state.keys)

    def _parsed(self, update: Mapping[str, Any]) -> Mapping[str, Any]:
        """The input as its own Pydantic model reads it."""
        assert self.model
        keys, state_model = self.state.keys, self.state.model
        prepared = {n: p(v) if (p := keys[n].prepare) else v for n, v in update.items()}
        parsed = self.model.parse(prepared)
        fields = without_unset_reducers(parsed, update_in(parsed) or {}, keys)
        if state_model and issubclass(state_model.cls, self.schema):
            return {**fields, **prepared}  # the state's model runs the same validators
        return fields


class Output:
    def __init__(self, schema: Any, state: State, *, explicit: bool) -> None:
        self.schema = schema
        self.state = state
        self.names = [name for name in fields_of(schema) or [ROOT] if name in state.readable]
        promised = explicit and getattr(schema, "__module__", None) not in DERIVING_MODULES
        self.checked = promised and "bad-output" in state.checks
        self.private = explicit and "private-stream" in state.checks
        """Whether streams are to show these keys and no others."""
        self.keys: Keys = ROOT if state.is_root else self.names

    def check(self, output: Any) -> None:
        if found := self._test(output if self.state.is_root else output or {}):
            raise rules.bad_output(describe(self.schema), found, output)

    @lazy
    def _test(self) -> Test:
        if self.state.is_root:
            return deep_test(self.schema)
        model = as_model(self.schema)
        if model is None:
            return fields_test(self.schema)
        from stepgraph.schema.models import first_mismatch

        read = model.view if model is self.state.model else model.parse

        def test(output: Values) -> Mismatch | None:
            try:
                read(output)
            except ValueError as error:
                if found := first_mismatch(error):
                    return found
                raise
            return None

        return test


def typed(schema: Any, state: State, values: Any) -> Any:
    """`values` as an instance of `schema`, as `version="v2"` gives them, once they suffice."""
    if state.wrap or is_dict_shaped(schema) or not isinstance(values, dict):
        return values
    if any(field.required and name not in values for name, field in fields_of(schema).items()):
        return values
    return view_of(schema, validated=state.validates(schema))(values)
