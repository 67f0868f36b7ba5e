"""OpenTelemetry spans for graphs, nodes, routers and tasks. Nothing is sent until `instrument`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from stepgraph.bridge.attaching import BRIDGE
from stepgraph.bridge.watching import Span, Watcher, as_arguments, under_policy
from stepgraph.errors import GraphBubbleUp, GraphInterrupt

try:
    from opentelemetry import context, trace
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Spans need OpenTelemetry: pip install 'stepgraph[otel]'", name=error.name
    ) from error

if TYPE_CHECKING:
    from stepgraph.engine.action import Action
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task


def instrument(
    tracer_provider: trace.TracerProvider | None = None, *, record_payloads: bool = False
) -> Instrumentation:
    """Trace every run of this process, in place of any earlier call.

    Spans hold names, steps and the types of errors. `record_payloads` adds inputs, outputs and
    the text of errors. Context is never recorded.
    """
    tracer = trace.get_tracer("stepgraph", tracer_provider=tracer_provider)
    BRIDGE.instrument = instrumentation = Instrumentation(tracer, record_payloads)
    return instrumentation


class Instrumentation:
    """Ends with `uninstrument()`, or with the `with` block that it is used in."""

    def __init__(self, tracer: trace.Tracer, record_payloads: bool) -> None:
        self.tracer, self.record_payloads = tracer, record_payloads

    def uninstrument(self) -> None:
        if BRIDGE.instrument is self:
            BRIDGE.instrument = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.uninstrument()

    def __call__(self, run: Run) -> Watcher:
        return _Spans(self, run)

    def start(
        self, name: str, attributes: dict[str, Any], input: Any, parent: Any = None
    ) -> trace.Span:
        known = {key: value for key, value in attributes.items() if value is not None}
        span = self.tracer.start_span(name, parent, attributes=known)
        self._record(span, "stepgraph.input", input)
        return span

    def end(self, span: trace.Span, output: Any, error: BaseException | None) -> None:
        if error is None:
            self._record(span, "stepgraph.output", output)
        elif isinstance(error, GraphInterrupt):
            span.set_attribute("stepgraph.paused", True)
        elif not isinstance(error, Exception):
            span.set_attribute("stepgraph.cancelled", True)
        elif not isinstance(error, GraphBubbleUp):
            span.set_attribute("error.type", type(error).__qualname__)
            span.set_status(trace.StatusCode.ERROR)
            if self.record_payloads:  # an error's text can quote any value
                span.record_exception(error)
        span.end()

    def _record(self, span: trace.Span, name: str, payload: Any) -> None:
        if self.record_payloads and span.is_recording():
            with suppress(Exception):  # a broken `repr` is no reason to fail a run
                span.set_attribute(name, repr(payload))


class _Spans(Watcher, Span):
    def __init__(self, otel: Instrumentation, run: Run) -> None:
        self.otel, self.run = otel, run

    def handlers(self, task: Task) -> Sequence[Any]:
        from stepgraph.bridge.otel_calls import CallSpans

        return [CallSpans(self.otel)]

    async def start_run(self, input: Any) -> Span:
        run = self.run
        name = run.config.get("run_name") or run.graph.name
        attributes = {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": name,
            "gen_ai.conversation.id": run.thread_id,
        }
        self.span = self.otel.start(f"invoke_workflow {name}", attributes, input)
        run.variables.run(context.attach, trace.set_span_in_context(self.span))
        return self

    async def resumed(self) -> None:
        self.span.set_attribute("stepgraph.resumed", True)

    async def end(self, output: Any, error: BaseException | None) -> None:
        if self.run.interrupts is not None:
            self.span.set_attribute("stepgraph.paused", True)
        self.otel.end(self.span, output, error)

    async def start_task(self, task: Task, input: Any) -> Span:
        attributes = {
            "stepgraph.node": task.node.name,
            "stepgraph.step": self.run.step,
            "stepgraph.attempt": task.tries,
        }
        if self.otel.record_payloads:
            input = under_policy(task, "process_inputs", as_arguments(task, input))
        name = f"{'node' if task.owner is task else 'task'} {task.node.name}"
        return _TaskSpan(self.otel, self.otel.start(name, attributes, input), task)

    async def start_router(self, task: Task, router: Action, input: Any) -> Span:
        # Its input is not recorded: it repeats what the node's TracePolicy may have withheld.
        span = self.otel.tracer.start_span(f"router {router.name}")
        span.set_attribute("stepgraph.node", task.node.name)
        return _RouterSpan(self.otel, span)


class _TaskSpan(Span):
    def __init__(self, otel: Instrumentation, span: trace.Span, task: Task) -> None:
        self.otel, self.span, self.task = otel, span, task
        context.attach(trace.set_span_in_context(span))  # the context ends with the attempt

    async def end(self, output: Any, error: BaseException | None) -> None:
        if self.otel.record_payloads and error is None:
            output = under_policy(self.task, "process_outputs", output)
        self.otel.end(self.span, output, error)


class _RouterSpan(Span):
    def __init__(self, otel: Instrumentation, span: trace.Span) -> None:
        self.otel, self.span = otel, span
        self.token = context.attach(trace.set_span_in_context(span))

    async def end(self, output: Any, error: BaseException | None) -> None:
        context.detach(self.token)
        self.otel.end(self.span, output, error)
