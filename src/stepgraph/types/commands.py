"""How a node steers its graph: route, fan out, overwrite, ask."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, ClassVar, Generic, Literal

from typing_extensions import TypeVar

from stepgraph._current import current_task
from stepgraph.types.policies import TimeoutPolicy

N = TypeVar("N", bound=Hashable, default=Any, covariant=True)
ResponseT = TypeVar("ResponseT", default=Any)


@dataclass(init=False, slots=True, unsafe_hash=True)
class Send:
    """Run `node` in the next step, on `arg` in place of the graph's state."""

    node: str
    arg: Any
    timeout: TimeoutPolicy | None

    def __init__(
        self, node: str, arg: Any, *, timeout: float | timedelta | TimeoutPolicy | None = None
    ) -> None:
        self.node = node
        self.arg = arg
        self.timeout = None if timeout is None else TimeoutPolicy.coerce(timeout)

    def __repr__(self) -> str:
        timeout = f", timeout={self.timeout!r}" if self.timeout else ""
        return f"Send(node={self.node!r}, arg={self.arg!r}{timeout})"


_NO_ANSWER: Any = object()


class ToolOutput:
    """Holds the place of langchain-core's `ToolOutputMixin`, until that is imported."""


@dataclass(init=False, repr=False, frozen=True)
class Command(ToolOutput, Generic[N]):
    """Update the state, choose the next nodes, or answer an `interrupt()`.

    Annotate a node with `Command[Literal["a", "b"]]` to declare where it may go.
    `graph=Command.PARENT` addresses the enclosing graph.
    """

    graph: str | None = None
    update: Any = None
    resume: Any = None
    goto: Send | Sequence[Send | N] | N = ()

    PARENT: ClassVar[Literal["__parent__"]] = "__parent__"

    def __init__(
        self,
        *,
        graph: str | None = None,
        update: Any = None,
        resume: Any = _NO_ANSWER,
        goto: Send | Sequence[Send | N] | N = (),
    ) -> None:
        fields = self.__dict__
        fields["graph"], fields["update"], fields["goto"] = graph, update, goto
        if resume is not _NO_ANSWER:
            fields["resume"] = resume

    @property
    def resumes(self) -> bool:
        """Whether an answer was given. `resume=None` is one."""
        return "resume" in self.__dict__

    def __repr__(self) -> str:
        given = {"graph": self.graph, "update": self.update, "goto": self.goto or None}
        shown = [f"{name}={value!r}" for name, value in given.items() if value is not None]
        if self.resumes:
            shown.append(f"resume={self.resume!r}")
        return f"Command({', '.join(shown)})"


@dataclass(slots=True)
class Overwrite:
    """Replace a key's value, bypassing its reducer."""

    value: Any
    type: Literal["__overwrite__"] = "__overwrite__"


@dataclass(slots=True)
class Interrupt(Generic[ResponseT]):
    """An open question. Answer it with `Command(resume={question.id: answer})`."""

    value: Any
    id: str = "placeholder-id"
    _: KW_ONLY
    response_schema: type[ResponseT] | dict[str, Any] | None = None


def interrupt(value: Any, *, response_schema: type[Any] | dict[str, Any] | None = None) -> Any:
    """Pause the run and put `value` to its caller. On resume, return the caller's answer.

    The node runs again from its first line, so what precedes this call should be safe to
    repeat. A class as `response_schema` validates the answer; a JSON Schema only describes it.
    """
    return current_task("interrupt").ask(value, response_schema)
