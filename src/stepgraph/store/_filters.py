"""What a filter means.

Filters never see a value itself, only its `searchable` form: JSON that every database can hold,
in which equal values are spelt alike. A filter becomes a list of conditions on that form, which
each back end evaluates in its own language.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, time
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import msgspec

NUMERAL = r"^\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?\s*$"

_SIGNS = {"$eq": "=", "$ne": "<>", "$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_ORDERS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_NOT_IN_TEXT = re.compile("[\0\ud800-\udfff]")
_NOT_IN_KEYS = re.compile('[\0-\x1f"%\\\\\ud800-\udfff]')
_is_numeral = re.compile(NUMERAL, re.ASCII).match
_encode = msgspec.json.Encoder(order="sorted").encode


class Condition(NamedTuple):
    """The value at `path`, or None if there is none, compared with `operand` by a SQL sign."""

    path: tuple[str, ...]
    sign: str
    operand: Any


def searchable(value: Any) -> Any:
    if type(value) is str:
        return value if value.isascii() and "\0" not in value else _NOT_IN_TEXT.sub(_escape, value)
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, dict):
        return {_key(key): searchable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [searchable(item) for item in value]
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else float(value)
    if isinstance(value, Enum):
        return searchable(value.value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return sorted(map(searchable, value), key=as_json)
    fields = getattr(value, "__dataclass_fields__", None) or getattr(
        type(value), "model_fields", ()
    )
    return searchable({name: getattr(value, name, None) for name in fields} or str(value))


def as_json(form: Any) -> str:
    return _encode(form).decode()


def conditions(filter: Mapping[str, Any] | None) -> list[Condition]:
    if filter is not None and not isinstance(filter, Mapping):
        raise TypeError(f"A filter must be a dict, but got {type(filter).__name__}.")
    return [
        condition
        for key, wanted in (filter or {}).items()
        for condition in _conditions((_key(key),), wanted)
    ]


def predicate(condition: Condition) -> Callable[[dict[str, Any]], bool]:
    """The condition as a test of a searchable form."""
    (first, *rest), sign, operand = condition
    test = _comparison(sign, operand)

    def passes(form: dict[str, Any]) -> bool:
        found = form.get(first)
        for key in rest:
            found = found.get(key) if type(found) is dict else None
        return test(found)

    return passes


def _conditions(path: tuple[str, ...], wanted: Any) -> Iterator[Condition]:
    if not isinstance(wanted, Mapping):
        yield Condition(path, "=", searchable(wanted))
        return
    for key, inner in wanted.items():
        if not str(key).startswith("$"):
            yield from _conditions((*path, _key(key)), inner)
        elif key not in _SIGNS:
            raise ValueError(f"Unsupported operator: {key}. Use one of {', '.join(_SIGNS)}.")
        else:
            operand = searchable(inner)
            yield Condition(
                path, _SIGNS[key], _ordered(operand) if _SIGNS[key] in _ORDERS else operand
            )


def _ordered(operand: Any) -> float | str:
    if type(operand) not in (int, float, str):
        raise ValueError(
            f"$gt, $gte, $lt and $lte compare with a number or text, not {type(operand).__name__}."
        )
    ordered: float | str = operand
    return float(ordered) if isinstance(ordered, str) and _is_numeral(ordered) else ordered


def _comparison(sign: str, operand: Any) -> Callable[[Any], bool]:
    if sign not in _ORDERS and type(operand) is str:
        return partial(operator.eq if sign == "=" else operator.ne, operand)
    if sign not in _ORDERS:
        # Python takes True for 1, and JSON does not.
        text, wanted = as_json(operand), sign == "="
        return lambda found: (found == operand and as_json(found) == text) is wanted
    compare = _ORDERS[sign]
    if type(operand) is str:
        return lambda found: type(found) is str and compare(found, operand)

    def compare_number(found: Any) -> bool:
        if type(found) is str and _is_numeral(found):
            found = float(found)
        return type(found) in (int, float) and compare(found, operand)

    return compare_number


def _key(key: Any) -> str:
    """SQLite's JSON paths have no way to escape a quote."""
    text = key if type(key) is str else str(searchable(key))
    return text if text.isidentifier() else _NOT_IN_KEYS.sub(lambda m: f"%{ord(m[0]):04x}", text)


def _escape(match: re.Match[str]) -> str:
    return f"\uffff{ord(match[0]):04x}"
