"""The bodies and query strings of requests. They validate requests, and describe them too."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from msgspec import UNSET, Meta, Struct, UnsetType, field

Json = dict[str, Any]
Limit = Annotated[int, Meta(ge=1, le=1000)]
Offset = Annotated[int, Meta(ge=0, le=10**9)]
Version = Annotated[int, Meta(ge=1, le=10**9)]
Name = Annotated[str, Meta(max_length=500, pattern="^[^\\x00]*$")]
Minutes = Annotated[float, Meta(gt=0, le=10**8)]
Ids = Annotated[list[UUID], Meta(max_length=1000)]
Breakpoints = Literal["*"] | list[str] | None
Order = Literal["asc", "desc"]
IfExists = Literal["raise", "do_nothing"]
CancelAction = Literal["interrupt", "rollback"]
Strategy = Literal["reject", "interrupt", "rollback", "enqueue"]
ThreadStatus = Literal["idle", "busy", "interrupted", "error"]
RunStatus = Literal["pending", "running", "error", "success", "timeout", "interrupted"]
StreamMode = Literal[
    "values", "updates", "messages", "messages-tuple", "custom", "tools", "tasks", "checkpoints",
    "debug", "events",
]  # fmt: skip


class Paged(Struct, kw_only=True):
    limit: Limit = 10
    offset: Offset = 0
    select: list[str] | None = None


class RunConfig(Struct, omit_defaults=True):
    configurable: Json = field(default_factory=dict)
    tags: list[str] = field(default_factory=list)
    run_name: Name | None = None
    metadata: Json = field(default_factory=dict)
    recursion_limit: Annotated[int, Meta(ge=1)] | None = None
    max_concurrency: Annotated[int, Meta(ge=1, le=1000)] | None = None


class Checkpoint(Struct, omit_defaults=True):
    checkpoint_id: Name | None = None
    checkpoint_ns: Name | None = None


class Command(Struct, omit_defaults=True):
    resume: Any = UNSET
    update: Json | list[Any] | None = None
    goto: str | Json | list[Any] | None = None


class RunSettings(Struct, kw_only=True, omit_defaults=True):
    """What a run and a cron have in common."""

    input: Any = None
    metadata: Json = field(default_factory=dict)
    config: RunConfig = field(default_factory=RunConfig)
    context: Json | None = None
    stream_mode: StreamMode | list[StreamMode] | None = None
    stream_subgraphs: bool = False
    interrupt_before: Breakpoints = None
    interrupt_after: Breakpoints = None
    multitask_strategy: Strategy = "enqueue"
    durability: Literal["sync", "async", "exit"] | None = None
    checkpoint_during: bool = True
    webhook: Annotated[Any, Meta(description="Not supported: refused if given.")] = None


class RunCreate(RunSettings, kw_only=True):
    assistant_id: Annotated[Name, Meta(description="An assistant's id, or a graph's name.")]
    command: Command | None = None
    checkpoint: Checkpoint | None = None
    checkpoint_id: Name | None = None
    if_not_exists: Literal["create", "reject"] = "reject"
    on_disconnect: Literal["cancel", "continue"] = "continue"
    on_completion: Literal["delete", "keep"] = "delete"
    after_seconds: Annotated[float, Meta(ge=0, le=10**9)] = 0


class BatchedRun(RunCreate, kw_only=True):
    thread_id: UUID | None = None


class RunList(Paged, kw_only=True):
    status: RunStatus | None = None


class RunJoin(Struct):
    cancel_on_disconnect: bool = False
    stream_mode: list[StreamMode] | None = None


class RunCancel(Struct):
    action: CancelAction = "interrupt"
    wait: bool = False


class RunsCancel(Struct):
    thread_id: UUID | None = None
    run_ids: Ids | None = None
    status: Literal["pending", "running", "all"] | None = None


class Ttl(Struct):
    ttl: Minutes
    strategy: Literal["delete"] = "delete"


class Edit(Struct):
    values: Any = None
    command: Command | None = None
    as_node: str | None = None


class Superstep(Struct):
    updates: Annotated[list[Edit], Meta(min_length=1)]


class ThreadCreate(Struct):
    thread_id: UUID | None = None
    metadata: Json = field(default_factory=dict)
    if_exists: IfExists = "raise"
    ttl: Ttl | None = None
    supersteps: Annotated[list[Superstep], Meta(max_length=1000)] = field(default_factory=list)


class ThreadUpdate(Struct):
    metadata: Json = field(default_factory=dict)
    ttl: Ttl | None = None


class ThreadFilter(Struct, kw_only=True):
    metadata: Json | None = None
    values: Json | None = None
    status: ThreadStatus | None = None
    ids: Ids | None = None


class ThreadSearch(ThreadFilter, kw_only=True):
    limit: Limit = 10
    offset: Offset = 0
    select: list[str] | None = None
    extract: Annotated[dict[str, Name], Meta(max_length=10)] | None = None
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = (
        "created_at"
    )
    sort_order: Order = "desc"


class ThreadPrune(Struct):
    thread_ids: Ids
    strategy: Literal["delete", "keep_latest"] = "delete"


class ThreadJoin(Struct):
    stream_mode: list[Literal["run_modes", "lifecycle", "state_update"]] | None = None


class StateQuery(Struct):
    subgraphs: bool = False
    select: list[str] | None = None


class StateAt(StateQuery):
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


class StateUpdate(Struct):
    values: Any = None
    as_node: str | None = None
    checkpoint: Checkpoint | None = None
    checkpoint_id: Name | None = None


class History(Struct):
    limit: Limit = 10
    before: Name | Json | None = None
    metadata: Json | None = None
    checkpoint: Checkpoint | None = None
    select: list[str] | None = None


class HistoryQuery(Struct):
    limit: Limit = 10
    before: Name | None = None


class AssistantUpdate(Struct, kw_only=True):
    graph_id: Name | None = None
    name: Name | None = None
    description: str | None = None
    config: RunConfig | None = None
    context: Json | None = None
    metadata: Json = field(default_factory=dict)


class AssistantCreate(AssistantUpdate, kw_only=True):
    graph_id: Name
    assistant_id: UUID | None = None
    if_exists: IfExists = "raise"


class AssistantSearch(Paged, kw_only=True):
    metadata: Json | None = None
    graph_id: Name | None = None
    name: Name | None = None
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"
    sort_order: Order = "desc"


class VersionSearch(Paged, kw_only=True):
    metadata: Json | None = None


class VersionChoice(Struct):
    version: Version


class AssistantDelete(Struct):
    delete_threads: bool = False


class GraphQuery(Struct):
    xray: Annotated[int, Meta(ge=0, le=100)] | bool = False


class SubgraphQuery(Struct):
    recurse: bool = False


class CronUpdate(RunSettings, kw_only=True):
    schedule: Name | None = None
    timezone: Name | None = None
    end_time: datetime | UnsetType | None = UNSET
    enabled: bool | None = None
    on_run_completed: Literal["delete", "keep"] | None = None


class CronCreate(CronUpdate, kw_only=True):
    assistant_id: Name
    schedule: Annotated[Name, Meta(examples=["0 9 * * 1"])]


class CronSearch(Paged, kw_only=True):
    assistant_id: Name | None = None
    thread_id: UUID | None = None
    enabled: bool | None = None
    metadata: Json | None = None
    sort_by: Literal[
        "cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date",
        "end_time",
    ] = "created_at"  # fmt: skip
    sort_order: Order = "desc"


Labels = Annotated[list[Name], Meta(max_length=32)]


class ItemAddress(Struct):
    namespace: Labels
    key: Name


class ItemPut(ItemAddress):
    value: Json
    index: bool | list[str] | None = None
    ttl: Minutes | None = None


class ItemQuery(Struct):
    key: Name
    namespace: Name = ""
    refresh_ttl: bool | None = None


class ItemSearch(Struct):
    namespace_prefix: Labels = field(default_factory=list)
    filter: Json | None = None
    query: str | None = None
    limit: Limit = 10
    offset: Offset = 0
    refresh_ttl: bool | None = None


class NamespaceSearch(Struct):
    prefix: Labels | None = None
    suffix: Labels | None = None
    max_depth: Limit | None = None
    limit: Limit = 100
    offset: Offset = 0
