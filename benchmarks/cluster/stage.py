"""Postgres with fsync on, Temporal's dev server, and a cluster that runs `graph.py`."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.cluster.verdict import Attempt
from tests.support.cluster import Cluster
from tests.support.postgres import PostgresServer
from tests.support.temporal import TemporalServer

SOURCE = Path(__file__).with_name("graph.py")


class Stage(NamedTuple):
    cluster: Cluster
    postgres: PostgresServer
    temporal: TemporalServer

    def attempts(self):
        lines = (self.cluster.folder / "attempts").read_text().splitlines()
        return [Attempt(float(t), int(p), *ids, int(n)) for t, p, *ids, n in map(str.split, lines)]


@contextmanager
def staged():
    with (
        tempfile.TemporaryDirectory(prefix="stepgraph-cluster-") as folder,
        PostgresServer() as postgres,
        TemporalServer() as temporal,
    ):
        Path(folder, "attempts").touch()
        config = {
            "graphs": {"job": f"{SOURCE}:graph"},
            "context": f"{SOURCE}:note_attempt",
            "env": {"ATTEMPTS_FILE": f"{folder}/attempts"},
        }
        with Cluster(folder, config, postgres.create_database(), temporal.address) as cluster:
            yield Stage(cluster, postgres, temporal)
