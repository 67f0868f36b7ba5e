"""Which failures of a tool go back to the model, and in what words."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import ToolException

from stepgraph.errors import GraphBubbleUp, is_invalid_resume
from stepgraph.prebuilt._tool_outputs import error_message
from stepgraph.schema.hints import alternatives, resolve

ErrorHandling: TypeAlias = (
    bool | str | Callable[..., str] | type[Exception] | tuple[type[Exception], ...]
)

INVALID_TOOL_NAME_ERROR_TEMPLATE = (
    "Error: {requested_tool} is not a valid tool, try one of [{available_tools}]."
)
TOOL_CALL_ERROR_TEMPLATE = "Error: {error}\n Please fix your mistakes."
TOOL_INVOCATION_ERROR_TEMPLATE = (
    "Error invoking tool '{tool_name}' with kwargs {tool_kwargs} with error:\n"
    " {error}\n Please fix the error and try again."
)
UNREADABLE_CALL = TOOL_CALL_ERROR_TEMPLATE.format(error="The arguments are not valid JSON.")


class ToolInvocationError(ToolException):
    """A tool was called with arguments that do not fit its schema."""

    def __init__(
        self,
        tool_name: str,
        source: Any,
        tool_kwargs: dict[str, Any],
        filtered_errors: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        # Not `str(source)`, which quotes the input, and so the injected arguments too.
        faults = source.errors() if filtered_errors is None else filtered_errors
        lines = [f"{'.'.join(map(str, f['loc']))}: {f['msg']}".removeprefix(": ") for f in faults]
        self.message = TOOL_INVOCATION_ERROR_TEMPLATE.format(
            tool_name=tool_name,
            tool_kwargs=tool_kwargs,
            error="\n".join(lines) or "The application did not supply what the tool needs.",
        )
        self.tool_name = tool_name
        self.tool_kwargs = tool_kwargs
        self.source = source
        self.filtered_errors = filtered_errors
        super().__init__(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tool_name, self.source, self.tool_kwargs, self.filtered_errors)


def unknown_tool(call: ToolCall, known: Iterable[str]) -> ToolMessage:
    names = {"requested_tool": call["name"], "available_tools": ", ".join(known)}
    return error_message(call, INVALID_TOOL_NAME_ERROR_TEMPLATE.format(**names))


def report_bad_arguments(error: ToolInvocationError) -> str:
    """The default: a model can mend its arguments, and any other failure ends the run."""
    return error.message


def is_control_flow(error: BaseException) -> bool:
    """A pause, a hand-over or a rejected answer: for the caller, not to be handled or retried."""
    return isinstance(error, GraphBubbleUp) or is_invalid_resume(error)


class ErrorPolicy:
    """A `handle_tool_errors` setting, as the types that it catches and the text for one."""

    def __init__(self, setting: ErrorHandling) -> None:
        self.types: tuple[type[Exception], ...] = (Exception,)
        self.describe: Callable[[Any], str] = _with_template
        if not setting:
            self.types = ()
        elif isinstance(setting, str):
            self.describe = lambda _: setting
        elif isinstance(setting, type | tuple):
            self.types = _exception_types(setting if isinstance(setting, tuple) else [setting])
        elif callable(setting):
            self.types, self.describe = _types_taken_by(setting), setting
        elif setting is not True:
            raise ValueError(
                "handle_tool_errors must be a bool, a string, a function, an exception class or "
                f"a tuple of them, not {type(setting).__name__}."
            )

    def answer(self, call: ToolCall, error: Exception) -> ToolMessage:
        """The model's message about `error`, which is raised again if it is not one to catch."""
        if not isinstance(error, self.types) or is_control_flow(error):
            raise error
        return error_message(call, self.describe(error))


def _with_template(error: Exception) -> str:
    return TOOL_CALL_ERROR_TEMPLATE.format(error=repr(error))


def _types_taken_by(handler: Callable[..., str]) -> tuple[type[Exception], ...]:
    first = next(iter(inspect.signature(handler).parameters.values()), None)
    if first is None or first.annotation is first.empty:
        return (Exception,)
    annotation = resolve(first.annotation, inspect.unwrap(handler), {})
    return (Exception,) if annotation is Any else _exception_types(alternatives(annotation))


def _exception_types(candidates: Sequence[Any]) -> tuple[type[Exception], ...]:
    for candidate in candidates:
        if not (isinstance(candidate, type) and issubclass(candidate, BaseException)):
            raise ValueError(
                f"handle_tool_errors can catch only Exception types, and {candidate!r} is not one."
            )
    return tuple(candidates)
