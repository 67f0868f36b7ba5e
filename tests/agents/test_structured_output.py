import subprocess
import sys
from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from typing_extensions import TypedDict

from stepgraph import InMemorySaver
from stepgraph.agents import create_agent
from stepgraph.agents.structured_output import (
    MultipleStructuredOutputsError,
    ProviderStrategy,
    StructuredOutputError,
    StructuredOutputValidationError,
    ToolStrategy,
)
from tests.support.agents import THREAD, Scripted, call, calling, on_both_drivers, said

HI = {"messages": ["hi"]}


class Model(BaseModel):
    size: int


@dataclass
class Record:
    size: int


class Entry(TypedDict):
    size: int


JSON = {"title": "Json", "type": "object", "properties": {"size": {"type": "integer"}}}
SHAPES = {
    "Model": (Model, Model(size=3)),
    "Record": (Record, Record(3)),
    "Entry": (Entry, {"size": 3}),
    "Json": (JSON, {"size": 3}),
}


def ping() -> str:
    """Ping."""
    return "pong"


@on_both_drivers
@pytest.mark.parametrize("name", SHAPES)
def test_a_bare_schema_takes_the_way_that_the_model_can(run, name):
    schema, expected = SHAPES[name]
    by_tool = Scripted(calling(call("ping")), calling(call(name, size=3)))
    native = Scripted(calling(call("ping")), '{"size": 3}', profile={"structured_output": True})
    for model in by_tool, native:
        result = run(create_agent(model, [ping], response_format=schema), HI)
        assert result["structured_response"] == expected
    assert by_tool.options[0]["tool_choice"] == "any"
    assert native.options[0]["response_format"]["json_schema"]["name"] == name


def test_bad_answers_go_back_to_the_model():
    twice = calling(call("Model", size=1), call("Record", size=2))
    model = Scripted(calling(call("Model", size="big")), twice, calling(call("Record", size=3)))
    strategy = ToolStrategy(Model | Record, tool_message_content="Noted.")
    result = create_agent(model, response_format=strategy).invoke(HI)
    invalid, several, _, accepted = said(result)
    assert "valid integer" in invalid
    assert "multiple structured responses" in several
    assert (accepted, result["structured_response"]) == ("Noted.", Record(3))


@pytest.mark.parametrize(
    ("strategy", "reply"),
    [
        (ToolStrategy(Model, handle_errors=False), calling(call("Model"))),
        (ToolStrategy(Model, handle_errors=MultipleStructuredOutputsError), calling(call("Model"))),
        (ProviderStrategy(Model), "prose"),
    ],
)
def test_an_unhandled_bad_answer_raises(strategy, reply):
    with pytest.raises(StructuredOutputValidationError, match="'Model'"):
        create_agent(Scripted(reply), response_format=strategy).invoke(HI)


def test_a_model_that_never_complies_is_not_asked_for_ever():
    with pytest.raises(StructuredOutputError, match="3 times"):
        create_agent(Scripted(*"abcd"), response_format=Model).invoke(HI)


def test_an_earlier_response_is_not_given_for_a_later_question():
    model = Scripted(calling(call("Model", size=1), call("ping")), calling(call("ping")), "prose")
    agent = create_agent(model, [ping], response_format=Model, checkpointer=InMemorySaver())
    assert agent.invoke(HI, THREAD)["structured_response"] == Model(size=1)
    later = agent.invoke(HI, THREAD)
    assert (said(later)[-1], later["structured_response"]) == ("prose", None)


def test_a_new_process_loads_the_response(tmp_path):
    code = f"""
from stepgraph.checkpoint.sqlite import SqliteSaver
from tests.agents.test_structured_output import *
with SqliteSaver.from_conn_string({str(tmp_path / "threads.db")!r}) as saver:
    model = Scripted(calling(call("Model", size=1)))
    agent = create_agent(model, response_format=Model, checkpointer=saver)
    assert (agent.get_state(THREAD).values or agent.invoke(HI, THREAD))["structured_response"].size
    print(len(model.requests))
"""
    calls = [subprocess.check_output([sys.executable, "-c", code]).strip() for _ in range(2)]
    assert calls == [b"1", b"0"]
