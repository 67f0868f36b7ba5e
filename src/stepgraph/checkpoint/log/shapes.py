"""What each kind of record holds. A checksum only shows that bytes are as they were written."""

from __future__ import annotations

from typing import Annotated, Any

from msgspec import Meta, ValidationError, convert

from stepgraph.checkpoint.log.records import ANSWERED, ASKED, CALLED, DONE, FAILED, INPUT
from stepgraph.errors import CorruptDataError

_Position = Annotated[int, Meta(ge=0, lt=2**61)]
_Count = Annotated[int, Meta(ge=0)]
_Key = str | int
_Sends = list[tuple[str, Any, Any]]
WRITES: Any = dict[str, list[Any]]
_Results = list[tuple[_Key, dict[str, list[Any] | _Count | None]]]

DUE: Any = tuple[list[str], _Sends, list[_Key]]
STEP_FIELDS: Any = tuple[_Position | None, int, _Count, _Position, list[str], DUE, _Results]
SUPPORT: Any = tuple[str, _Position] | None
NOTES: dict[int, Any] = {
    INPUT: tuple[_Key, WRITES],
    DONE: tuple[
        _Key, tuple[dict[str, Any], WRITES, list[str], _Sends, tuple[int, int] | None, bool]
    ],
    FAILED: tuple[_Key, tuple[str, str, str, bool]],
    ASKED: tuple[_Key, list[tuple[str, Any, Any]]],
    ANSWERED: tuple[_Key, tuple[str, Any]],
    CALLED: tuple[_Key, tuple[str, Any]],
}
META_ENTRY: Any = tuple[dict[Any, Any], dict[str, str], str | None]
WAITING_ENTRY: Any = tuple[dict[str, list[str]], list[str]] | None


def checked(stored: Any, shape: Any) -> Any:
    try:
        convert(stored, shape)
    except ValidationError as error:
        raise CorruptDataError("A stored record is damaged: its parts do not fit.") from error
    return stored
