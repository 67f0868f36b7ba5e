"""The arguments of a tool that come from the run, and never from the model."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from types import UnionType
from typing import Annotated, Any, Generic, Union, get_args, get_origin

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg
from langchain_core.tools.base import _DirectlyInjectedToolArg, get_all_basemodel_annotations
from langchain_core.utils.pydantic import _create_subset_model, get_fields
from pydantic_core import PydanticOmit, core_schema
from typing_extensions import TypeVar

from stepgraph.bridge.tools import emit_output_delta
from stepgraph.runtime import ExecutionInfo, Runtime, ServerInfo
from stepgraph.schema.hints import resolve
from stepgraph.store.base import BaseStore
from stepgraph.types import StreamWriter

ContextT = TypeVar("ContextT", default=Any)
StateT = TypeVar("StateT", default=dict[str, Any])

# langchain-core dumps a tool's arguments only to list their names. Left to itself it would walk
# the whole conversation on every call, and quote the context in Pydantic's warnings.
_NOT_DUMPED = core_schema.plain_serializer_function_ser_schema(lambda _: None)


@dataclass(repr=False)
class ToolRuntime(_DirectlyInjectedToolArg, Generic[ContextT, StateT]):
    """What a tool is given when it has a parameter of this type. The model never sees it."""

    state: StateT
    context: ContextT
    config: RunnableConfig
    stream_writer: StreamWriter
    tool_call_id: str | None
    store: BaseStore | None
    tools: list[BaseTool] = field(default_factory=list)
    execution_info: ExecutionInfo | None = None
    server_info: ServerInfo | None = None

    def emit_output_delta(self, delta: Any) -> None:
        """Send part of this call's output to the `tools` stream, if anyone is listening."""
        emit_output_delta(delta)

    def __repr__(self) -> str:
        # A validation error quotes a tool's arguments, and then goes to logs and traces.
        return f"ToolRuntime(tool_call_id={self.tool_call_id!r}, ...)"

    def __class_getitem__(cls, arguments: Any) -> type:
        # The arguments are for type checkers. Given an alias, Pydantic ignores the next method.
        return cls

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return core_schema.is_instance_schema(cls, serialization=_NOT_DUMPED)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        raise PydanticOmit


def tool_runtime(
    runtime: Runtime[Any], state: Any, config: RunnableConfig, call: ToolCall, tools: list[BaseTool]
) -> ToolRuntime:
    return ToolRuntime(
        state=state,
        context=runtime.context,
        config=config,
        stream_writer=runtime.stream_writer,
        tool_call_id=call["id"],
        store=runtime.store,
        tools=tools,
        execution_info=runtime.execution_info,
        server_info=runtime.server_info,
    )


class InjectedState(InjectedToolArg):
    """Marks a parameter that takes the graph's state, or one `field` of it."""

    def __init__(self, field: str | None = None) -> None:
        self.field = field

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return {**handler(source), "serialization": _NOT_DUMPED}


class InjectedStore(InjectedToolArg):
    """Marks a parameter that takes the graph's store."""


class Injections:
    """Which arguments of one tool are not the model's to give, worked out once."""

    def __init__(self, tool: BaseTool, messages_key: str) -> None:
        self.tool = tool
        self.messages_key = messages_key
        self.hidden: set[str] = set()
        self.state: dict[str, str | None] = {}
        self.store: set[str] = set()
        self.runtime: dict[str, type] = {}
        self.optional: set[str] = set()
        self.takes_config = False
        """Whether langchain-core may have a config or callbacks to give it."""
        for name, annotation, required in _parameters(tool):
            self._read(name, annotation)
            if not required:
                self.optional.add(name)
        if self.hidden:
            _conceal(tool, self.hidden)
        for name, spec in _schema_fields(tool).items():
            aliases = (spec.alias, getattr(spec, "validation_alias", None))
            if name in self.hidden:
                self.hidden.update(alias for alias in aliases if isinstance(alias, str))

    def _read(self, name: str, annotation: Any) -> None:
        self.takes_config |= name in ("callbacks", "run_manager")
        self.takes_config |= "RunnableConfig" in str(annotation)
        if name == "runtime" and annotation is inspect.Parameter.empty:
            annotation = ToolRuntime
        for part in _parts(annotation):
            cls = part if isinstance(part, type) else type(part)
            if not issubclass(cls, InjectedToolArg | _DirectlyInjectedToolArg):
                continue
            self.hidden.add(name)
            # By name, because `langchain.tools` exports classes of its own for the same purpose.
            kinds = {base.__name__ for base in cls.__mro__}
            if "InjectedState" in kinds:
                self.state[name] = getattr(part, "field", None)
            elif "InjectedStore" in kinds:
                self.store.add(name)
            elif "ToolRuntime" in kinds:
                self.runtime[name] = cls
            elif name == "runtime":
                self.runtime.setdefault(name, ToolRuntime)

    def visible(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in args.items() if name not in self.hidden}

    def supplied(self, runtime: ToolRuntime) -> dict[str, Any]:
        """The arguments that come from the run."""
        given = dict(self._from_state(runtime.state)) if self.state else {}
        for name in self.store:
            if runtime.store is not None:
                given[name] = runtime.store
            elif name not in self.optional:
                raise ValueError(
                    f"Cannot inject store into tool '{self.tool.name}': the graph has none. "
                    "Compile it with store=InMemoryStore() or another store."
                )
        for name, cls in self.runtime.items():
            given[name] = runtime if isinstance(runtime, cls) else _recast(runtime, cls)
        return given

    def _from_state(self, state: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(state, list):
            if wanted := set(self.state.values()) - {None, self.messages_key}:
                raise ValueError(
                    f"Invalid input to ToolNode. Tool '{self.tool.name}' needs the state keys "
                    f"{sorted(map(str, wanted))}, but the state is only a list of messages."
                )
            state = {self.messages_key: state}
        for name, key in self.state.items():
            try:
                yield name, state if key is None else value_in(state, key)
            except (KeyError, AttributeError) as error:
                if name not in self.optional:
                    error.add_note(
                        f"Tool '{self.tool.name}' takes '{key}' from the state, which lacks it. "
                        f"Set it, or give the parameter '{name}' a default."
                    )
                    raise


def _conceal(tool: BaseTool, hidden: set[str]) -> None:
    """Have langchain-core keep from models and callbacks the parameters that it does not know for
    injected ones: a `runtime` with no type, and any whose marker is inside an `Optional`."""
    if missed := tool._filter_injected_args(dict.fromkeys(hidden)).keys():
        vars(tool)["_injected_args_keys"] = tool._injected_args_keys.union(missed)
        if isinstance(schema := tool.tool_call_schema, type):
            shown = [name for name in get_fields(schema) if name not in hidden]
            tool._tool_call_schema_memo = _create_subset_model(
                tool.name, schema, shown, fn_description=tool.description
            )


def value_in(state: Any, key: str) -> Any:
    return state[key] if type(state) is dict or isinstance(state, Mapping) else getattr(state, key)


def _recast(runtime: ToolRuntime, cls: type) -> Any:
    recast = cls(**{f.name: getattr(runtime, f.name) for f in fields(ToolRuntime)})
    recast.emit_output_delta = runtime.emit_output_delta
    return recast


def _schema_fields(tool: BaseTool) -> Mapping[str, Any]:
    return get_fields(tool.args_schema) if isinstance(tool.args_schema, type) else {}


def _parameters(tool: BaseTool) -> Iterator[tuple[str, Any, bool]]:
    """The name, annotation and need of each argument, by the schema and by the function."""
    if specs := _schema_fields(tool):
        for name, annotation in get_all_basemodel_annotations(tool.args_schema).items():
            spec = specs[name]
            is_v2 = hasattr(spec, "is_required")
            yield name, annotation, spec.is_required() if is_v2 else spec.required
    own: list[Any] = [getattr(tool, "func", None), getattr(tool, "coroutine", None)]
    for function in filter(None, own) if any(own) else [tool._run, tool._arun]:
        for name, parameter in inspect.signature(function).parameters.items():
            annotation = resolve(parameter.annotation, inspect.unwrap(function), {})
            yield name, annotation, parameter.default is parameter.empty


def _parts(annotation: Any) -> Iterator[Any]:
    """The classes and metadata in an annotation, through unions and `Annotated`."""
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        for argument in get_args(annotation):
            yield from _parts(argument)
    else:
        yield origin or annotation
