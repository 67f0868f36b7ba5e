"""Annotations for the options of a run and the parts of its stream."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, NotRequired, TypeAlias, TypedDict, Union

from typing_extensions import TypeVar

from stepgraph.types.commands import Interrupt

if TYPE_CHECKING:
    from langchain_core.messages import AnyMessage
    from langchain_core.runnables import RunnableConfig

    from stepgraph.checkpoint.base import BaseCheckpointSaver

StateT = TypeVar("StateT", default=Any)
OutputT = TypeVar("OutputT", default=Any)

All: TypeAlias = Literal["*"]
Checkpointer: TypeAlias = Union["BaseCheckpointSaver", bool, None]
Durability: TypeAlias = Literal["sync", "async", "exit"]
StreamMode: TypeAlias = Literal[
    "values", "updates", "custom", "messages", "tools", "tasks", "checkpoints", "debug"
]
StreamWriter: TypeAlias = Callable[[Any], None]
ToolsPayload: TypeAlias = dict[str, Any]


class TaskPayload(TypedDict):
    id: str
    name: str
    input: Any
    triggers: tuple[str, ...]
    metadata: NotRequired[dict[str, Any]]


class TaskResultPayload(TypedDict):
    id: str
    name: str
    error: BaseException | None
    result: dict[str, Any]
    interrupts: list[dict[str, Any]]


class CheckpointTask(TypedDict):
    id: str
    name: str
    state: RunnableConfig | None
    interrupts: NotRequired[tuple[dict[str, Any], ...]]
    result: NotRequired[Any]
    error: NotRequired[BaseException]


class CheckpointPayload(TypedDict, Generic[StateT]):
    config: RunnableConfig
    parent_config: RunnableConfig | None
    metadata: dict[str, Any]
    values: StateT
    next: list[str]
    tasks: list[CheckpointTask]


class DebugPayload(TypedDict, Generic[StateT]):
    type: Literal["task", "task_result", "checkpoint"]
    step: int
    timestamp: str
    payload: TaskPayload | TaskResultPayload | CheckpointPayload[StateT]


class _Part(TypedDict):
    ns: tuple[str, ...]


class ValuesStreamPart(_Part, Generic[OutputT]):
    type: Literal["values"]
    data: OutputT
    interrupts: tuple[Interrupt, ...]


class UpdatesStreamPart(_Part):
    type: Literal["updates"]
    data: dict[str, Any]


class CustomStreamPart(_Part):
    type: Literal["custom"]
    data: Any


class MessagesStreamPart(_Part):
    type: Literal["messages"]
    data: tuple[AnyMessage, dict[str, Any]]


class ToolsStreamPart(_Part):
    type: Literal["tools"]
    data: ToolsPayload


class TasksStreamPart(_Part):
    type: Literal["tasks"]
    data: TaskPayload | TaskResultPayload


class CheckpointStreamPart(_Part, Generic[StateT]):
    type: Literal["checkpoints"]
    data: CheckpointPayload[StateT]


class DebugStreamPart(_Part, Generic[StateT]):
    type: Literal["debug"]
    data: DebugPayload[StateT]


StreamPart: TypeAlias = (
    ValuesStreamPart[OutputT]
    | UpdatesStreamPart
    | CustomStreamPart
    | MessagesStreamPart
    | ToolsStreamPart
    | TasksStreamPart
    | CheckpointStreamPart[StateT]
    | DebugStreamPart[StateT]
)
