"""`stepgraph import`."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from stepgraph._text import counted, printable
from stepgraph.cli._common import FAULT, fail, loading, note

if TYPE_CHECKING:
    from stepgraph.compat.importing import Report, Tally

_STOPPED = 130
_NAMES_SHOWN = 10


def command(
    source: Annotated[str, typer.Argument(help="LangGraph's SQLite file or Postgres URL.")],
    target: Annotated[str, typer.Argument(help="Where to copy it. It may be the same database.")],
    graph: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE[:NAME]",
            help="A graph that ran the threads, for the reducers of delta keys. May be repeated.",
        ),
    ] = None,
    keep_label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep this entry of the metadata. May be repeated."),
    ] = None,
) -> None:
    """Copy threads and store items from LangGraph. It can be stopped, and run again."""
    from stepgraph.compat.importing import import_database
    from stepgraph.errors import StorageError
    from stepgraph.loading import load_graph

    with loading():
        graphs = [load_graph(given) for given in graph or ()]
    key = os.environ.get("LANGGRAPH_AES_KEY", "").encode() or None
    try:
        with _progress() as show:
            report = import_database(
                source, target, graphs=graphs, keep_labels=keep_label or (), key=key, progress=show
            )
    except (StorageError, ImportError, ValueError) as error:
        fail(str(error))
    except KeyboardInterrupt:
        fail("Stopped. What was copied is whole: run the command again to go on.", _STOPPED)
    _remark_on(report, encrypted=bool(key))
    _summarise("thread", report.threads, f" with {counted(report.checkpoints, 'checkpoint')}")
    _summarise("store item", report.items)
    raise typer.Exit(0 if report.complete else FAULT)


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal. In a log, a line for each tenth."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bars = Progress(*columns, console=console, transient=True)
    tasks: dict[str, TaskID] = {}
    tenths: dict[str, int] = {}

    def draw(kind: str, done: int, total: int) -> None:
        if kind not in tasks:
            tasks[kind] = bars.add_task(kind, total=total)
        bars.update(tasks[kind], completed=done)

    def log(kind: str, done: int, total: int) -> None:
        if (tenth := done * 10 // max(total, 1)) > tenths.get(kind, 0):
            tenths[kind] = tenth
            typer.echo(f"{kind}: {done} of {total}", err=True)

    if console.is_terminal:
        with bars:
            yield draw
    else:
        yield log


def _remark_on(report: "Report", *, encrypted: bool) -> None:
    if report.dropped_labels:
        note(
            "Dropped from the metadata, as they may be `configurable` values: "
            f"{', '.join(sorted(report.dropped_labels))}. Keep one with --keep-label NAME."
        )
    if report.classes:
        note(
            f"The threads hold objects of {', '.join(sorted(report.classes))}. A graph loads "
            "those that its schemas mention; pass others to stepgraph.checkpoint.codec.register()."
        )
    if encrypted and report.checkpoints:
        note("The copies are encrypted with LANGGRAPH_AES_KEY.")
    for remark, threads in report.remarks.items():
        note(f"{remark} In {_some(threads)}.")


def _some(names: Collection[str]) -> str:
    shown = ", ".join(map(repr, list(names)[:_NAMES_SHOWN]))
    return shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN} more"


def _summarise(noun: str, tally: "Tally", copied_with: str = "") -> None:
    from stepgraph.compat.importing import Outcome

    by_reason: dict[str, list[str]] = {}
    for name, reason in tally.not_carried.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        typer.echo(f"{typer.style('not carried:', fg='red', bold=True)} {printable(reason)}")
        for name in names:
            typer.echo(f"    {noun} {printable(name)}")
    parts = [
        f"{count} {outcome.value}{copied_with if outcome is Outcome.COPIED else ''}"
        for outcome in Outcome
        if (count := tally.outcomes[outcome])
    ]
    if tally.not_carried:
        parts.append(f"{len(tally.not_carried)} not carried")
    total = counted(tally.outcomes.total() + len(tally.not_carried), noun)
    typer.secho(f"{total}: {'; '.join(parts)}." if parts else f"{total}.", bold=True)
