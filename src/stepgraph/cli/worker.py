"""`stepgraph worker`."""

from pathlib import Path
from typing import Annotated

import typer

from stepgraph.cli._common import fail
from stepgraph.cli.serve import DEFAULT_CONFIG, TemporalNamespace, check_cluster_needs


def command(
    db: Annotated[
        str, typer.Option(metavar="URL", envvar="STEPGRAPH_DB", help="The servers' Postgres URL.")
    ],
    temporal: Annotated[
        str,
        typer.Option(metavar="HOST:PORT", envvar="STEPGRAPH_TEMPORAL", help="Temporal's address."),
    ],
    target: Annotated[
        str | None,
        typer.Argument(metavar="[FILE[:NAME]]", help="One graph to run, in place of a config."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, langgraph.json.")
    ] = None,
    temporal_namespace: TemporalNamespace = None,
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Runs at a time. By default, limits.running.")
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="Where to serve metrics.")] = "127.0.0.1",
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve Prometheus metrics on this port.")
    ] = None,
) -> None:
    """Execute the runs that `stepgraph serve --temporal` accepts."""
    if target and config:
        fail("Give a graph or --config, not both. A config lists its own graphs.")
    check_cluster_needs(db)
    from prometheus_client import start_http_server

    from stepgraph.errors import StorageError
    from stepgraph.loading import LoadError
    from stepgraph.server.cluster.temporal import Address
    from stepgraph.server.cluster.worker import work
    from stepgraph.server.config import Project
    from stepgraph.server.main import configure_logging
    from stepgraph.server.metrics import Metrics
    from stepgraph.server.service import Program

    configure_logging()
    metrics = Metrics()
    if metrics_port:
        try:
            start_http_server(metrics_port, metrics_host, metrics.registry)
        except OSError as error:
            fail(f"Cannot listen on {metrics_host}:{metrics_port}: {error.strerror}.")
    try:
        project = Project.of_target(target) if target else Project.read(config or DEFAULT_CONFIG)
        slots = concurrency or project.config.limits.running
        work(Program(project), db, Address(temporal, temporal_namespace), slots, metrics)
    except (LoadError, StorageError, ImportError) as error:
        fail(str(error))
