"""`stepgraph serve`."""

from pathlib import Path
from typing import Annotated

import typer

from stepgraph.cli._common import fail

DEFAULT_CONFIG = Path("langgraph.json")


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
    reload: Annotated[bool, typer.Option("--reload", help="Restart when a file changes.")] = False,
) -> None:
    """Serve graphs over HTTP, to the langgraph-sdk clients."""
    if target and config:
        fail("Give a graph or --config, not both. A config lists its own graphs.")
    try:
        import stepgraph.server  # noqa: F401
    except ImportError as error:
        fail(str(error))
    arguments = (target, config or DEFAULT_CONFIG, host, port, db)
    if not reload:
        _serve(*arguments)
        return
    import watchfiles

    watchfiles.run_process(
        (config or DEFAULT_CONFIG).parent,
        target=_serve_until_changed,
        args=arguments,
        watch_filter=watchfiles.PythonFilter(extra_extensions=(".json", ".env")),
    )


def _serve(target: str | None, config: Path, host: str, port: int, db: str | None) -> None:
    from stepgraph.errors import StorageError
    from stepgraph.loading import LoadError
    from stepgraph.server.config import Project
    from stepgraph.server.main import configure_logging, serve
    from stepgraph.server.service import Program

    configure_logging()
    try:
        project = Project.of_target(target) if target else Project.read(config)
        serve(Program(project), db or project.default_database(), host, port)
    except (LoadError, StorageError, ImportError) as error:
        fail(str(error))


def _serve_until_changed(
    target: str | None, config: Path, host: str, port: int, db: str | None
) -> None:
    try:
        _serve(target, config, host, port, db)
    except typer.Exit:
        typer.echo("Waiting for a change.", err=True)
