"""What the commands share: the graph argument, errors and JSON options."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from stepgraph._text import printable

Target = Annotated[
    str,
    typer.Argument(
        metavar="FILE[:NAME]",
        help="A Python file or module, and the graph, builder or factory in it.",
        show_default=False,
    ),
]

FAULT = 1
"""The exit status when a check finds a fault or a run fails."""
UNUSABLE = 2
"""The exit status when the command could not do its work at all."""
PAUSED = 3
"""The exit status of a run that waits for an answer, or at a breakpoint."""


def fail(message: str, status: int = UNUSABLE) -> NoReturn:
    lines = "\n".join(map(printable, message.splitlines()))
    typer.echo(f"{typer.style('error:', fg='red', bold=True)} {lines}", err=True)
    raise typer.Exit(status)


def note(message: str) -> None:
    typer.echo(f"{typer.style('note:', bold=True)} {printable(message)}", err=True)


@contextmanager
def loading() -> Iterator[None]:
    """Report a `LoadError` plainly, and keep what the user's file prints out of our output."""
    from stepgraph.loading import LoadError

    try:
        with redirect_stdout(sys.stderr):
            yield
    except LoadError as error:
        fail(str(error))


@contextmanager
def threads_at(location: str, *, create: bool = False, like: Any = None) -> Iterator[Any]:
    """The saver at a path or URL. It encrypts as the graph `like` does, or with the set key."""
    from stepgraph.checkpoint.location import open_saver, serde_for
    from stepgraph.errors import StorageError

    try:
        with open_saver(location, create=create, serde=serde_for(like)) as saver:
            yield saver
    except (StorageError, ImportError, ValueError) as error:
        fail(str(error))


def read_json(option: str, given: str) -> Any:
    """The value of a JSON option: the text itself, `@FILE`, or `-` for standard input."""
    source = f"{option} {given}" if given.startswith("@") else option
    try:
        text: str | bytes = given
        if given == "-":
            text = sys.stdin.buffer.read()
        elif given.startswith("@"):
            text = Path(given[1:]).expanduser().read_bytes()
        return json.loads(text, object_pairs_hook=_without_repeats)
    except OSError as error:
        fail(f"{source} cannot be read: {error.strerror}.")
    except UnicodeDecodeError:
        fail(f"{source} is not UTF-8 text. Save it as UTF-8.")
    except json.JSONDecodeError as error:
        hint = (
            f" To read that file, write @{given}."
            if Path(given).suffix == ".json" and text is given
            else ""
        )
        fail(
            f"{source} is not JSON: {error.msg} (line {error.lineno}, column {error.colno}).{hint}"
        )
    except RecursionError:
        fail(f"{source} is nested too deeply.")
    except ValueError as error:
        fail(f"{source} is not usable: {error}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"it gives '{key}' twice")
        found[key] = value
    return found
