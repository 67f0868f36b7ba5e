"""The server's records, and their tables. Times are ISO text in UTC."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from stepgraph._db import Schema
from stepgraph.server.records.tables import Table

Json = dict[str, Any]

UNFINISHED = "status IN ('pending', 'running')"


class StoredUser(Struct):
    """A signed-in user, kept for as long as there is work to do in their name."""

    fields: Json
    withheld: list[str] = field(default_factory=list)
    """The fields that were left out, being secrets or live objects."""


class Assistant(Struct, kw_only=True):
    assistant_id: str
    graph_id: str
    version: int = 1
    name: str
    description: str | None = None
    config: Json = field(default_factory=dict)
    context: Json = field(default_factory=dict)
    metadata: Json
    owner: str | None = None
    built_in: int = 0
    """1 for a graph's default assistant, which everyone may use and no one may change."""
    created_at: str
    updated_at: str


class Thread(Struct, kw_only=True):
    thread_id: str
    graph_id: str | None = None
    """The graph whose boundary guards its state. Unlike metadata, no client can change it."""
    status: str = "idle"
    settled: str = "idle"
    """The status that it has when no run is waiting or running."""
    metadata: Json
    owner: str | None = None
    temporary: int = 0
    """1 for the thread of a stateless run. Only its run can be seen, and only for a while."""
    ttl_seconds: int | None = None
    expires_at: str | None = None
    created_at: str
    updated_at: str
    state_updated_at: str


class RunSpec(Struct, kw_only=True, omit_defaults=True):
    """What to run, as the JSON that was admitted. Context and `configurable` are never here."""

    input: Any = None
    command: Json | None = None
    checkpoint: Json | None = None
    config: Json = field(default_factory=dict)
    assistant_version: int | None = None
    """The saved settings to run with, if its assistant has any."""
    cron_id: str | None = None
    """The cron that stores its `configurable`, if one does."""
    stream_mode: list[str] = field(default_factory=list)
    subgraphs: bool = False
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    durability: Literal["sync", "async", "exit"] = "async"
    temporary: bool = False
    by_operator: bool = False
    needs: list[str] = field(default_factory=list)
    """What the request brought that is held in memory alone: "context", "configurable"."""

    @property
    def watch_mode(self) -> list[str]:
        """The modes to publish, unfiltered, for the operator."""
        return self.stream_mode if self.by_operator else []


class Run(Struct, kw_only=True):
    run_id: str
    thread_id: str
    number: int = 1
    """Its place in its thread's order."""
    assistant_id: str
    graph_id: str
    status: str = "pending"
    attempt: int = 0
    """Rises with each claim. Only the latest attempt's writes are taken."""
    base_head: int = 0
    """The head of the thread's log when the first attempt began."""
    cancel: str | None = None
    """Once it has been asked for: "interrupt" or "rollback"."""
    cancel_reason: str | None = None
    multitask_strategy: str
    metadata: Json
    spec: RunSpec
    caller: StoredUser | None = None
    result: str | None = None
    """The JSON for a client that joins late, where the thread cannot supply it."""
    due_at: str
    created_at: str
    updated_at: str

    @property
    def finished(self) -> bool:
        return self.status not in ("pending", "running")


class Cron(Struct, kw_only=True):
    cron_id: str
    assistant_id: str
    thread_id: str | None
    schedule: str
    timezone: str | None
    end_time: str | None
    enabled: int
    on_run_completed: str | None
    payload: Json
    metadata: Json
    owner: str | None
    caller: StoredUser | None
    next_run_date: str | None
    created_at: str
    updated_at: str


ASSISTANTS = Table("stepgraph_assistants", Assistant, "assistant_id")
VERSIONS = Table("stepgraph_assistant_versions", Assistant, "assistant_id")
THREADS = Table("stepgraph_served_threads", Thread, "thread_id")
RUNS = Table("stepgraph_runs", Run, "run_id")
CRONS = Table("stepgraph_crons", Cron, "cron_id")

_DATED = "metadata TEXT NOT NULL, created_at {text} NOT NULL, updated_at {text} NOT NULL"
_ASSISTANT = (
    "assistant_id {text} NOT NULL, graph_id {text} NOT NULL, version BIGINT NOT NULL,"
    " name {text} NOT NULL, description TEXT, config TEXT NOT NULL, context TEXT NOT NULL,"
    " owner {text}, built_in INTEGER NOT NULL, " + _DATED
)

SCHEMA = Schema(
    "server records",
    1,
    [
        f"CREATE TABLE stepgraph_assistants ({_ASSISTANT}, PRIMARY KEY (assistant_id))",
        "CREATE TABLE stepgraph_assistant_versions"
        f" ({_ASSISTANT}, PRIMARY KEY (assistant_id, version))",
        "CREATE TABLE stepgraph_served_threads (thread_id {text} PRIMARY KEY, graph_id {text},"
        " status {text} NOT NULL, settled {text} NOT NULL, owner {text},"
        " temporary INTEGER NOT NULL, ttl_seconds BIGINT, expires_at {text},"
        " state_updated_at {text} NOT NULL, " + _DATED + ")",
        "CREATE INDEX stepgraph_served_threads_recent ON stepgraph_served_threads (created_at)"
        " WHERE temporary = 0",
        "CREATE INDEX stepgraph_served_threads_owned"
        " ON stepgraph_served_threads (owner, created_at) WHERE owner IS NOT NULL",
        "CREATE INDEX stepgraph_served_threads_expiry ON stepgraph_served_threads (expires_at)"
        " WHERE expires_at IS NOT NULL",
        "CREATE TABLE stepgraph_runs (run_id {text} PRIMARY KEY, thread_id {text} NOT NULL,"
        " number BIGINT NOT NULL, assistant_id {text} NOT NULL, graph_id {text} NOT NULL,"
        " status {text} NOT NULL, attempt INTEGER NOT NULL, base_head BIGINT NOT NULL,"
        " cancel TEXT, cancel_reason TEXT, multitask_strategy TEXT NOT NULL, spec TEXT NOT NULL,"
        " caller TEXT NOT NULL, result TEXT, due_at {text} NOT NULL, " + _DATED + ")",
        "CREATE INDEX stepgraph_runs_of_thread ON stepgraph_runs (thread_id, number)",
        f"CREATE INDEX stepgraph_runs_unfinished ON stepgraph_runs (thread_id, number, status)"
        f" WHERE {UNFINISHED}",
        "CREATE TABLE stepgraph_crons (cron_id {text} PRIMARY KEY, assistant_id {text} NOT NULL,"
        " thread_id {text}, schedule TEXT NOT NULL, timezone TEXT, end_time {text},"
        " enabled INTEGER NOT NULL, on_run_completed TEXT, payload TEXT NOT NULL, owner {text},"
        " caller TEXT NOT NULL, next_run_date {text}, " + _DATED + ")",
        "CREATE INDEX stepgraph_crons_due ON stepgraph_crons (next_run_date)",
        "CREATE INDEX stepgraph_crons_of_thread ON stepgraph_crons (thread_id)",
    ],
)
