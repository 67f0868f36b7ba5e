from typing import Annotated

import pytest
from langchain_core.runnables import RunnableConfig as Config
from langchain_core.tools import StructuredTool, Tool, ToolException, tool
from langchain_core.tracers.context import collect_runs
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import v1

from stepgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from tests.support.agents import call, calling, on_both_drivers

SCHEMA = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}


class Old(v1.BaseModel):
    size: int


def with_schema(schema, function=lambda size: size):
    return StructuredTool(name="it", description="", func=function, args_schema=schema)


def answer(run, node, state=(), **args):
    return run(node, {"messages": [calling(call("it", **args))], **dict(state)})["messages"][0]


@on_both_drivers
@pytest.mark.parametrize(
    ("given", "args", "advice"),
    [
        (with_schema(Old), {"size": "x"}, "size: value is not a valid integer"),
        (with_schema(SCHEMA), {}, "size: Field required"),
        (with_schema(SCHEMA), {"size": 1, "shape": 2}, "shape: No such argument"),
        (Tool("it", lambda text: text, ""), {"a": 1, "b": 2}, "exactly one argument"),
    ],
)
def test_bad_arguments_go_back_whatever_the_kind_of_tool(run, given, args, advice):
    message = answer(run, ToolNode([given]), **args)
    assert message.status == "error"
    assert advice in message.text


def test_a_tools_own_type_error_is_not_blamed_on_the_model():
    with pytest.raises(TypeError, match="has no len"):
        ToolNode([with_schema(SCHEMA, lambda size: len(size))]).invoke([call("it", size=1)])


def optional_runtime(size: int, runtime: ToolRuntime | None = None):
    return runtime.state["key"]


def untyped_runtime(size: int, runtime):
    return runtime.state["key"]


def optional_state(size: int, key: Annotated[str, InjectedState("key")] | None = None):
    return key


@pytest.mark.parametrize("function", [optional_runtime, untyped_runtime, optional_state])
@pytest.mark.parametrize("cls", [StructuredTool, type("Subclass", (StructuredTool,), {})])
def test_no_way_of_declaring_an_injected_argument_shows_it(function, cls):
    given = cls.from_function(function, name="it", description="It.")
    with collect_runs() as collected:
        assert answer(ToolNode.invoke, ToolNode([given]), {"key": "hush"}, size=1).text == "hush"
    assert [run.inputs for run in collected.traced_runs] == [{"size": 1}]
    assert list(convert_to_openai_tool(given)["function"]["parameters"]["properties"]) == ["size"]


@on_both_drivers
def test_a_function_is_given_the_config_or_callbacks_that_it_asks_for(run):
    def configured(settings: "Config"):
        return settings["metadata"]["lc_tool_call_id"]

    def called_back(callbacks=None):
        return str(callbacks.parent_run_id)

    schema = {"type": "object", "properties": {}}
    for function in configured, called_back:
        assert "-" in answer(run, ToolNode([with_schema(schema, function)])).text


@on_both_drivers
def test_a_change_to_a_tool_reaches_a_node_that_has_it(run):
    def failing():
        raise ToolException("handled")

    given = tool("it", description="It.")(lambda: "unchanged")
    node = ToolNode([given])
    given.func, given.handle_tool_error = failing, True
    assert answer(run, node).text == "handled"
