"""One fault, with its place and its fix."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from typing import Any

from stepgraph.engine.spec import Place
from stepgraph.errors import RuleError

_NOWHERE = Place("<unknown>", 0)


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    message: str
    fix: str
    file: str
    line: int
    node: str | None = None
    key: str | None = None
    """The state key or the target concerned."""
    subgraph: tuple[str, ...] = ()
    """The nodes that lead from the checked graph to the one that has the fault."""

    @classmethod
    def at(
        cls,
        place: Place | None,
        rule: str,
        message: str,
        fix: str,
        node: str | None = None,
        key: str | None = None,
    ) -> Finding:
        return cls(rule, message, fix, *(place or _NOWHERE), node, key)

    @classmethod
    def of(cls, error: RuleError, place: Place | None) -> Finding:
        """The error that a run would raise. Its last sentence is the fix."""
        *said, fix = re.split(r"(?<=\.) (?=[A-Z])", str(error).removeprefix(f"[{error.rule}] "))
        return cls.at(place, error.rule, " ".join(said), fix, error.node, error.key)

    @property
    def located_message(self) -> str:
        inside = f"In subgraph '{':'.join(self.subgraph)}': " if self.subgraph else ""
        return inside + self.message

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"subgraph": list(self.subgraph)}

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: [{self.rule}] {self.located_message} {self.fix}"
