"""Where assistants, threads, runs and crons are kept: the truth that outlives a process."""

from stepgraph.server.records.database import Records
from stepgraph.server.records.models import (
    ASSISTANTS,
    CRONS,
    RUNS,
    THREADS,
    VERSIONS,
    Assistant,
    Cron,
    Run,
    RunSpec,
    StoredUser,
    Thread,
)
from stepgraph.server.records.tables import EVERYTHING, Page, Scope

__all__ = [
    "ASSISTANTS", "CRONS", "EVERYTHING", "RUNS", "THREADS", "VERSIONS", "Assistant", "Cron",
    "Page", "Records", "Run", "RunSpec", "Scope", "StoredUser", "Thread",
]  # fmt: skip
