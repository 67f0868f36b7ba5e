"""How an agent's last answer becomes an object: through a tool call, or by the provider."""

from __future__ import annotations

import json
import re
from typing import Any, Generic, TypeAlias, TypeVar

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import TypeAdapter

from stepgraph._lazy import lazy
from stepgraph.prebuilt._tool_errors import TOOL_CALL_ERROR_TEMPLATE, ErrorHandling
from stepgraph.prebuilt._tool_outputs import error_message
from stepgraph.schema.hints import alternatives

SchemaT = TypeVar("SchemaT")


class StructuredOutputError(Exception):
    """The model's answer, `ai_message`, is not the structured response that was asked for."""

    ai_message: AIMessage


class MultipleStructuredOutputsError(StructuredOutputError):
    def __init__(self, tool_names: list[str], ai_message: AIMessage) -> None:
        super().__init__(tool_names, ai_message)
        self.tool_names = tool_names
        self.ai_message = ai_message

    def __str__(self) -> str:
        return (
            "Model incorrectly returned multiple structured responses "
            f"({', '.join(self.tool_names)}) when only one is expected."
        )


class StructuredOutputValidationError(StructuredOutputError):
    def __init__(self, tool_name: str, source: Exception, ai_message: AIMessage) -> None:
        super().__init__(tool_name, source, ai_message)
        self.tool_name = tool_name
        self.source = source
        self.ai_message = ai_message

    def __str__(self) -> str:
        return f"Failed to parse structured output for tool '{self.tool_name}': {self.source}."


class _Shape:
    """A Pydantic model, dataclass or TypedDict, or a JSON Schema, which only describes."""

    def __init__(self, schema: Any) -> None:
        if not isinstance(schema, dict | type):
            raise ValueError(
                f"Unsupported schema type: {schema!r}. A response format is a Pydantic model, a "
                "dataclass, a TypedDict or a JSON Schema. ToolStrategy also takes a union of them."
            )
        self.schema = schema
        self.adapter = None if isinstance(schema, dict) else TypeAdapter[Any](schema)
        self.json_schema: Any = self.adapter.json_schema() if self.adapter else schema
        name = schema.get("title") if isinstance(schema, dict) else schema.__name__
        # Providers take only such names, and a title or a generic class may have others.
        self.name = re.sub(r"[^a-zA-Z0-9_-]", "_", name or "response_format")

    def parse(self, data: Any, message: AIMessage) -> Any:
        """`data` is JSON text, or what that stands for."""
        text = data if isinstance(data, str) else json.dumps(data, default=str)
        try:
            return self.adapter.validate_json(text) if self.adapter else json.loads(text)
        except ValueError as error:
            raise StructuredOutputValidationError(self.name, error, message) from error

    def as_tool(self) -> BaseTool:
        description = self.json_schema.get("description", "")
        return StructuredTool(name=self.name, description=description, args_schema=self.json_schema)


class ToolStrategy(Generic[SchemaT]):
    """The model answers by calling a tool that has the schema, or one of a union of them.

    `handle_errors` says which bad answers go back to the model for another try: all, none, those
    of some exception classes, or all with a fixed text or a function's.
    """

    def __init__(
        self,
        schema: Any,
        *,
        tool_message_content: str | None = None,
        handle_errors: ErrorHandling = True,
    ) -> None:
        self.schema = schema
        self.tool_message_content = tool_message_content
        self.handle_errors = handle_errors
        variants = (
            schema.get("oneOf", [schema]) if isinstance(schema, dict) else alternatives(schema)
        )
        self.shapes: dict[str, _Shape] = {}
        for shape in map(_Shape, variants):
            if shape.name in self.shapes:
                shape.name += f"_{len(self.shapes) + 1}"
            self.shapes[shape.name] = shape
        self.tools = [shape.as_tool() for shape in self.shapes.values()]

    def read(self, message: AIMessage) -> tuple[list[ToolMessage], Any]:
        """The answers to the message's calls of these tools, and the response if it gave one."""
        garbled = [call for call in message.invalid_tool_calls if call["id"] is not None]
        made: list[Any] = [*message.tool_calls, *garbled]
        calls = [call for call in made if call["name"] in self.shapes]
        try:
            return self._read(calls, message) if calls else ([], None)
        except StructuredOutputError as error:
            if (text := self._advice(error)) is None:
                raise
            return [error_message(call, text) for call in calls], None

    def _read(self, calls: list[ToolCall], message: AIMessage) -> tuple[list[ToolMessage], Any]:
        if len(calls) > 1:
            raise MultipleStructuredOutputsError([call["name"] for call in calls], message)
        (call,) = calls
        response = self.shapes[call["name"]].parse(call["args"], message)
        text = self.tool_message_content or f"Returning structured response: {response}"
        return [ToolMessage(text, name=call["name"], tool_call_id=call["id"])], response

    def _advice(self, error: StructuredOutputError) -> str | None:
        handling = self.handle_errors
        if isinstance(handling, type | tuple):
            handling = isinstance(error, handling)
        if isinstance(handling, bool):
            return TOOL_CALL_ERROR_TEMPLATE.format(error=error) if handling else None
        return handling if isinstance(handling, str) else handling(error)


class ProviderStrategy(Generic[SchemaT]):
    """The provider holds the model's text to the schema."""

    def __init__(
        self, schema: type[SchemaT] | dict[str, Any], *, strict: bool | None = None
    ) -> None:
        self.schema = schema
        self.strict = strict
        self.shape = _Shape(schema)

    def to_model_kwargs(self) -> dict[str, Any]:
        described = {"name": self.shape.name, "schema": self.shape.json_schema}
        if self.strict:
            described["strict"] = True
        return {"response_format": {"type": "json_schema", "json_schema": described}}

    def read(self, message: AIMessage) -> tuple[list[ToolMessage], Any]:
        if message.tool_calls or message.invalid_tool_calls:
            return [], None
        return [], self.shape.parse(str(message.text), message)


class AutoStrategy(Generic[SchemaT]):
    """By the provider if the model's profile says that it can, and otherwise by a tool."""

    def __init__(self, schema: type[SchemaT] | dict[str, Any]) -> None:
        self.schema = schema
        self.by_tool = ToolStrategy[SchemaT](schema)

    @lazy
    def by_provider(self) -> ProviderStrategy[SchemaT]:
        return ProviderStrategy(self.schema)

    def for_model(self, model: Any, *, has_tools: bool) -> Strategy:
        able = (getattr(model, "profile", None) or {}).get("structured_output")
        # Before its third version, Gemini takes a schema or tools but not both.
        if has_tools and "gemini-2" in str(getattr(model, "model", "")):
            able = False
        return self.by_provider if able and len(self.by_tool.shapes) == 1 else self.by_tool


Strategy: TypeAlias = ToolStrategy[Any] | ProviderStrategy[Any]
ResponseFormat: TypeAlias = (
    ToolStrategy[SchemaT] | ProviderStrategy[SchemaT] | AutoStrategy[SchemaT]
)


def as_format(given: Any) -> ResponseFormat[Any] | None:
    if given is None or isinstance(given, ToolStrategy | ProviderStrategy | AutoStrategy):
        return given
    return AutoStrategy(given)
