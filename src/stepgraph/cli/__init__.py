"""The `stepgraph` command.

Each command is a module whose `command` is a function, or a `typer.Typer` for a group. One
with `SETTINGS` passes them to Typer. Modules import what is heavy inside their functions.
"""

from __future__ import annotations

import sys
from importlib import import_module
from io import TextIOWrapper

import typer

COMMANDS = {
    "check": "stepgraph.cli.check",
    "draw": "stepgraph.cli.draw",
    "exec": "stepgraph.cli.exec",
    "import": "stepgraph.cli.import_",
    "run": "stepgraph.cli.run",
    "serve": "stepgraph.cli.serve",
    "threads": "stepgraph.cli.threads",
    "worker": "stepgraph.cli.worker",
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # importing Rich would double the time of --help
    )
    app.callback()(_root)
    for name, path in COMMANDS.items():
        module = import_module(path)
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name)
        else:
            app.command(name, **getattr(module, "SETTINGS", {}))(module.command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stepgraph {version('stepgraph')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Check, draw and run stateful agent graphs."""


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    build_app()(prog_name="stepgraph")
