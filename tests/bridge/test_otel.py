import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from stepgraph import InMemorySaver, interrupt
from stepgraph.bridge.otel import instrument
from stepgraph.types import TracePolicy, omit_payload
from tests.bridge.helpers import THREAD, echo, increment, model, single
from tests.bridge.test_callbacks import nested


@pytest.fixture
def exporter():
    return InMemorySpanExporter()


@pytest.fixture
def provider(exporter):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider


def parents(exporter):
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    return {(span.name, span.parent and names[span.parent.span_id]) for span in spans}


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_spans_nest_under_the_callers(provider, exporter, asynchronous):
    with instrument(provider), provider.get_tracer("app").start_as_current_span("request"):
        await nested().ainvoke({"count": 1}) if asynchronous else nested().invoke({"count": 1})
    assert parents(exporter) == {
        ("request", None),
        ("invoke_workflow LangGraph", "request"),
        ("node work", "invoke_workflow LangGraph"),
        ("task ask", "node work"),
        ("chat", "task ask"),
        ("execute_tool echo", "node work"),
        ("router choose", "node work"),
        ("chat", "router choose"),
        ("node inner", "invoke_workflow LangGraph"),
        ("invoke_workflow LangGraph", "node inner"),
        ("node node", "invoke_workflow LangGraph"),
    }


def test_a_nodes_own_span_nests_and_nothing_is_sent_afterwards(provider, exporter):
    graph = single(lambda _: provider.get_tracer("app").start_span("query").end())
    with instrument(provider):
        graph.invoke({"count": 1})
    assert ("query", "node node") in parents(exporter)
    exporter.clear()
    graph.invoke({"count": 1})
    assert parents(exporter) == {("query", None)}


@pytest.mark.parametrize("record_payloads", [False, True])
def test_values_are_recorded_only_when_asked_for(provider, exporter, record_payloads):
    def fail(state):
        model(state["text"]).invoke(state["text"])
        echo.invoke(state)
        raise ValueError(state["text"])

    with (
        instrument(provider, record_payloads=record_payloads),
        pytest.raises(ValueError, match="-"),
    ):
        single(fail, dict).invoke({"text": "in-state"}, context={"key": "in-context"})
    spans = exporter.get_finished_spans()
    assert ["in-state" in span.to_json() for span in spans] == [record_payloads] * 4
    assert not any("in-context" in span.to_json() for span in spans)
    assert spans[-1].status.status_code is StatusCode.ERROR
    assert spans[-1].attributes["error.type"] == "ValueError"


def test_a_trace_policy_applies_to_payloads(provider, exporter):
    with instrument(provider, record_payloads=True):
        single(increment, trace_policy=TracePolicy(process_inputs=omit_payload)).invoke(
            {"count": 1}
        )
    node = exporter.get_finished_spans()[0].attributes
    assert (node["stepgraph.input"], node["stepgraph.output"]) == ("{}", "{'count': 2}")


def test_a_pause_is_not_an_error(provider, exporter):
    with instrument(provider):
        single(lambda _: interrupt("?"), checkpointer=InMemorySaver()).invoke({"count": 1}, THREAD)
    spans = exporter.get_finished_spans()
    assert [(s.attributes["stepgraph.paused"], s.status.is_ok) for s in spans] == [(True, True)] * 2
