"""The tables that a cluster adds to a server's. A run's rows are deleted with it."""

from stepgraph._db import Schema

_OF_RUN = "run_id {text} NOT NULL REFERENCES stepgraph_runs ON DELETE CASCADE"

SCHEMA = Schema(
    "cluster records",
    1,
    [
        "CREATE TABLE stepgraph_cluster (id TEXT NOT NULL)",
        "INSERT INTO stepgraph_cluster VALUES (left(md5(random()::text), 12))",
        f"CREATE TABLE stepgraph_handovers ({_OF_RUN} PRIMARY KEY, signalled BOOLEAN NOT NULL,"
        " ticket TIMESTAMPTZ, check_at TIMESTAMPTZ NOT NULL)",
        "CREATE INDEX stepgraph_handovers_due ON stepgraph_handovers (check_at)",
        f"CREATE TABLE stepgraph_events ({_OF_RUN}, audience {{text}} NOT NULL,"
        " attempt INTEGER NOT NULL, last BIGINT NOT NULL, data {bytes} NOT NULL,"
        " PRIMARY KEY (run_id, audience, attempt, last))",
        f"CREATE TABLE stepgraph_results ({_OF_RUN} PRIMARY KEY,"
        " ended_at TIMESTAMPTZ NOT NULL, data {bytes})",
        "CREATE INDEX stepgraph_results_age ON stepgraph_results (ended_at)",
    ],
)
