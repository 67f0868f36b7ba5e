"""`stepgraph serve`."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from stepgraph.cli._common import fail

DEFAULT_CONFIG = Path("langgraph.json")
_WATCHED = ("*.py", "*.json", "*.env", ".env.*")
_CLUSTER_MODULES = ("temporalio", "psycopg", "cryptography", "cronsim", "prometheus_client")

TemporalNamespace = Annotated[
    str | None, typer.Option(metavar="NAME", help="By default, TEMPORAL_NAMESPACE or `default`.")
]


def command(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[FILE[:NAME]]", help="One graph to serve, in place of a config."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, langgraph.json.")
    ] = None,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs auth.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 2024,
    db: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|URL",
            envvar="STEPGRAPH_DB",
            help="A SQLite file or a Postgres URL. By default, .stepgraph/server.db.",
        ),
    ] = None,
    temporal: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            envvar="STEPGRAPH_TEMPORAL",
            help="Leave runs to `stepgraph worker` processes, through this Temporal.",
        ),
    ] = None,
    temporal_namespace: TemporalNamespace = None,
    reload: Annotated[bool, typer.Option("--reload", help="Restart when a file changes.")] = False,
    inspector: Annotated[bool, typer.Option(help="Serve the inspector.")] = True,
    browser: Annotated[bool, typer.Option("--open", help="Open the inspector.")] = False,
) -> None:
    """Serve graphs over HTTP, to the langgraph-sdk clients."""
    if target and config:
        fail("Give a graph or --config, not both. A config lists its own graphs.")
    if temporal_namespace and not temporal:
        fail("--temporal-namespace needs --temporal.")
    if temporal:
        check_cluster_needs(db)
    options: dict[str, Any] = {}
    try:
        from stepgraph.server.inspector import Inspector

        if inspector:  # made here, so that its token outlasts a reload
            options["extensions"] = [Inspector(open_browser=browser)]
        if temporal:
            from stepgraph.server.cluster.server import cluster_service
            from stepgraph.server.cluster.temporal import Address

            address = Address(temporal, temporal_namespace)
            options["open_service"] = partial(cluster_service, address=address)
    except ImportError as error:
        fail(str(error))
    arguments = (target, config or DEFAULT_CONFIG, host, port, db, options)
    if not reload:
        _serve(*arguments)
    elif target:
        _serve_and_watch({Path(), Path(target).parent}, arguments)
    else:
        _serve_and_watch({(config or DEFAULT_CONFIG).parent}, arguments)


def check_cluster_needs(db: str | None) -> None:
    """Before `stepgraph.server` is imported, which would name only its own, smaller extra."""
    from stepgraph._db import is_postgres

    if not all(map(find_spec, _CLUSTER_MODULES)):
        fail("Workers and --temporal need their extra: pip install 'stepgraph[temporal]'")
    if not is_postgres(db):
        fail("Servers and workers share a Postgres database, not SQLite: --db postgresql://...")


def _serve(
    target: str | None, config: Path, host: str, port: int, db: str | None, options: dict[str, Any]
) -> None:
    from stepgraph.errors import StorageError
    from stepgraph.loading import LoadError
    from stepgraph.server.config import Project
    from stepgraph.server.main import configure_logging, serve
    from stepgraph.server.service import Program

    configure_logging()
    try:
        project = Project.of_target(target) if target else Project.read(config)
        serve(Program(project), db or project.default_database(), host, port, **options)
    except (LoadError, StorageError, ImportError) as error:
        fail(str(error))


def _serve_and_watch(folders: set[Path], arguments: tuple[Any, ...]) -> None:
    import watchfiles

    for folder in folders:
        if not folder.is_dir():
            fail(f"There is no folder {folder}.")
    is_kept = watchfiles.DefaultFilter()

    def is_source(change: watchfiles.Change, path: str) -> bool:
        return any(map(Path(path).match, _WATCHED)) and is_kept(change, path)

    watchfiles.run_process(
        *folders,
        target=_serve_until_changed,
        args=arguments,
        watch_filter=is_source,
        ignore_permission_denied=True,
    )


def _serve_until_changed(*arguments: Any) -> None:
    try:
        _serve(*arguments)
    except typer.Exit:
        typer.echo("Waiting for a change.", err=True)
