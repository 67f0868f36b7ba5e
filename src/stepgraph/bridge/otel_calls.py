"""Spans for the models and tools that a node calls, named by the GenAI semantic conventions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from uuid import UUID

from opentelemetry import trace

from stepgraph.bridge.taps import Tap

if TYPE_CHECKING:
    from stepgraph.bridge.otel import Instrumentation


class CallSpans(Tap):
    def __init__(self, otel: Instrumentation) -> None:
        self.otel = otel
        self.spans: dict[UUID | None, trace.Span] = {}
        """For each run, its own span, or for a chain the span that it is inside of."""

    def on_chain_start(self, *_: Any, run_id: UUID, **call: Any) -> None:
        if around := self.spans.get(call.get("parent_run_id")):
            self.spans[run_id] = around

    def on_chat_model_start(self, serialized: Any, messages: Any, **call: Any) -> None:
        labels = call.get("metadata") or {}
        model = labels.get("ls_model_name")
        about = {"gen_ai.provider.name": labels.get("ls_provider"), "gen_ai.request.model": model}
        self._start("chat", model or call.get("name"), about, messages, call)

    def on_tool_start(self, serialized: Any, input_str: str, **call: Any) -> None:
        name = (serialized or {}).get("name")
        about = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.get("tool_call_id")}
        self._start("execute_tool", name, about, call.get("inputs") or input_str, call)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        if span := self.spans.pop(run_id, None):
            message = next((one.message for group in response.generations for one in group), None)
            if usage := getattr(message, "usage_metadata", None):
                for count in ("input_tokens", "output_tokens"):
                    span.set_attribute(f"gen_ai.usage.{count}", usage[count])
            self.otel.end(span, message, None)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if span := self.spans.pop(run_id, None):
            self.otel.end(span, output, None)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if span := self.spans.pop(run_id, None):
            self.otel.end(span, None, error)

    on_llm_error = on_tool_error

    def _start(
        self, operation: str, name: str | None, about: dict[str, Any], input: Any, call: Any
    ) -> None:
        around = self.spans.get(call.get("parent_run_id"))
        self.spans[call["run_id"]] = self.otel.start(
            f"{operation} {name}" if name else operation,
            {"gen_ai.operation.name": operation, **about},
            input,
            around and trace.set_span_in_context(around),
        )
