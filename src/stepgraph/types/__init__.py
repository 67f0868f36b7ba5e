"""The values that nodes return, the policies that wrap them, and what a run reports."""

from stepgraph.types.commands import Command, Interrupt, Overwrite, Send, interrupt
from stepgraph.types.policies import (
    CachePolicy,
    RetryPolicy,
    TimeoutPolicy,
    TracePolicy,
    default_retry_on,
    omit_payload,
)
from stepgraph.types.snapshots import GraphOutput, PregelTask, StateSnapshot, StateUpdate
from stepgraph.types.streams import (
    All,
    Checkpointer,
    CheckpointPayload,
    CheckpointStreamPart,
    CheckpointTask,
    CustomStreamPart,
    DebugPayload,
    DebugStreamPart,
    Durability,
    MessagesStreamPart,
    StreamMode,
    StreamPart,
    StreamWriter,
    TaskPayload,
    TaskResultPayload,
    TasksStreamPart,
    ToolsPayload,
    ToolsStreamPart,
    UpdatesStreamPart,
    ValuesStreamPart,
)

__all__ = [
    "All", "CachePolicy", "CheckpointPayload", "CheckpointStreamPart", "CheckpointTask",
    "Checkpointer", "Command", "CustomStreamPart", "DebugPayload", "DebugStreamPart",
    "Durability", "GraphOutput", "Interrupt", "MessagesStreamPart", "Overwrite", "PregelTask",
    "RetryPolicy", "Send", "StateSnapshot", "StateUpdate", "StreamMode", "StreamPart",
    "StreamWriter", "TaskPayload", "TaskResultPayload", "TasksStreamPart", "TimeoutPolicy",
    "ToolsPayload", "ToolsStreamPart", "TracePolicy", "UpdatesStreamPart", "ValuesStreamPart",
    "default_retry_on", "interrupt", "omit_payload",
]  # fmt: skip
