"""What each kind of record holds. A checksum only shows that bytes are as they were written."""

from __future__ import annotations

from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert, defstruct

from stepgraph.checkpoint.log.records import ANSWERED, ASKED, CALLED, DONE, FAILED, INPUT
from stepgraph.errors import CorruptDataError

_Position = Annotated[int, Meta(ge=0, lt=2**61)]
_Count = Annotated[int, Meta(ge=0)]
_Key = str | int
_Sends = list[tuple[str, Any, Any]]
_Writes = dict[str, list[Any]]
_Results = list[tuple[_Key, dict[str, list[Any] | _Count | None]]]
_Due = tuple[list[str], _Sends, list[_Key]]
_Outcome = tuple[dict[str, Any], _Writes, list[str], _Sends, tuple[int, int] | None, bool]


def _shape(annotation: Any) -> type[Struct]:
    """msgspec reads a struct's annotations once, and a bare annotation at every call."""
    return defstruct("Shape", [("stored", annotation)], array_like=True)


WRITES = _shape(_Writes)
DUE = _shape(_Due)
STEP_FIELDS = _shape(tuple[_Position | None, int, _Count, _Position, list[str], _Due, _Results])
SUPPORT = _shape(tuple[str, _Position] | None)
NOTES = {
    INPUT: _shape(tuple[_Key, _Writes]),
    DONE: _shape(tuple[_Key, _Outcome]),
    FAILED: _shape(tuple[_Key, tuple[str, str, str, bool]]),
    ASKED: _shape(tuple[_Key, list[tuple[str, Any, Any]]]),
    ANSWERED: _shape(tuple[_Key, tuple[str, Any]]),
    CALLED: _shape(tuple[_Key, tuple[str, Any]]),
}
META_ENTRY = _shape(tuple[dict[Any, Any], dict[str, str], str | None])
WAITING_ENTRY = _shape(tuple[dict[str, list[str]], list[str]] | None)


def checked(stored: Any, shape: type[Struct]) -> Any:
    try:
        convert((stored,), shape)
    except ValidationError as error:
        raise CorruptDataError("A stored record is damaged: its parts do not fit.") from error
    return stored
