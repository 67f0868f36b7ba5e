"""`stepgraph threads`. It needs only the database, and none of the user's code."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepgraph._text import counted, printable
from stepgraph.cli._common import fail, note, threads_at
from stepgraph.cli._values import as_json, brief, fields

if TYPE_CHECKING:
    from stepgraph.checkpoint.log.stored import StoredStep

command = typer.Typer(help="Look at stored threads, and tidy them.", no_args_is_help=True)

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_STEP = "A step's number, or its checkpoint id."

Database = Annotated[
    str, typer.Option("--db", metavar="FILE|URL", help="A SQLite file or a Postgres URL.")
]
Thread = Annotated[str, typer.Argument(metavar="ID")]
Threads = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with every value in full.")]
Age = Annotated[str | None, typer.Option(metavar="AGE", help="Such as 90m, 12h, 30d or 2w.")]


@command.command("list")
def list_threads(db: Database, as_json: AsJson = False) -> None:
    """List the threads, latest first, each with what it waits for."""
    from stepgraph.errors import CorruptDataError

    rows: list[dict[str, Any]] = []
    with threads_at(db) as saver:
        for thread in sorted(saver.threads(), key=lambda one: one.updated_at, reverse=True):
            name = thread.thread_id
            row = {"thread_id": name, "updated_at": thread.updated_at}
            try:
                head = next(saver.history(name), None)
            except CorruptDataError as error:  # one damaged thread must not hide the others
                note(f"{name}: {error}")
                rows.append(row | {"step": None, "status": "unreadable", "next": []})
                continue
            if head:
                rows.append(row | {"step": head.step, "status": _status(head), "next": head.next})
    if as_json:
        _print_json(rows)
        return
    cells = [
        (r["thread_id"], _time(r["updated_at"]), r["step"], r["status"], ", ".join(r["next"]))
        for r in rows
    ]
    _print_table(("THREAD", "UPDATED", "STEP", "STATUS", "NEXT"), cells)


@command.command()
def show(
    thread: Thread,
    db: Database,
    step: Annotated[str | None, typer.Option(metavar="N", help=_STEP)] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The most steps to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show a thread's last steps, its state and its open questions."""
    with threads_at(db) as saver:
        shown = _find(saver, thread, step)
        steps = list(islice(saver.history(thread), limit))[::-1]
        values, questions = shown.values, shown.questions
    if as_json:
        whole = {"values": values, "questions": questions, "steps": list(map(_summary, steps))}
        _print_json({"thread_id": thread, **_summary(shown), **whole})
        return
    cells = [
        (
            s.step,
            _time(s.created_at),
            ", ".join(s.by) if s.source == "loop" else f"({s.source})",
            ", ".join(s.next),
            s.id,
        )
        for s in steps
    ]
    _print_table(("STEP", "TIME", "RAN", "NEXT", "CHECKPOINT"), cells)
    typer.secho(f"\nState at step {shown.step}", bold=True)
    for key, value in fields(values):
        typer.echo(f"  {key}: {brief(value, len(key) + 4)}")
    for question in questions:
        typer.secho(f"\nQuestion {question.id}", bold=True)
        typer.echo(f"  {brief(question.value, 2)}")


@command.command()
def diff(
    thread: Thread,
    db: Database,
    first: Annotated[
        str | None, typer.Option("--from", metavar="N", help="By default, the step before --to.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="N", help=f"{_STEP} By default, the head.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how the state changed between two steps."""
    from stepgraph.cli._changes import changes

    with threads_at(db) as saver:
        new = _find(saver, thread, last)
        first = first or new.parent_id
        old = None if first is None else _find(saver, thread, first)
        found = list(changes(old.values if old else {}, new.values))
    if as_json:
        _print_json([{"path": path, **sides} for path, sides in found])
        return
    typer.secho(f"From {f'step {old.step}' if old else 'nothing'} to step {new.step}", bold=True)
    for path, sides in found:
        place = printable("".join(f"[{p}]" if type(p) is int else f".{p}" for p in path))
        for side, value in sides.items():
            mark, color = ("-", "red") if side == "before" else ("+", "green")
            typer.secho(
                f"{mark} {place.removeprefix('.')}: {brief(value, len(place) + 3)}", fg=color
            )
    if not found:
        typer.echo("No change.")


@command.command()
def prune(
    db: Database,
    threads: Threads = None,
    keep_last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep each thread's last N steps.")
    ] = None,
    older_than: Age = None,
) -> None:
    """Drop old steps of these threads, or of all. The head and its open questions always stay."""
    if keep_last is None and older_than is None:
        fail("Say which steps to drop, with --keep-last N or --older-than AGE.")
    age = _age(older_than)
    with threads_at(db) as saver:
        count = saver.prune(_existing(saver, threads), keep_last=keep_last, older_than=age)
    typer.echo(f"Dropped {counted(count, 'step')}.")


@command.command()
def delete(db: Database, threads: Threads = None, older_than: Age = None) -> None:
    """Delete these threads, or those that have been idle for an age and await no answer."""
    if not threads and older_than is None:
        fail("Say which threads to delete, by their ids or with --older-than AGE.")
    age = _age(older_than)
    with threads_at(db) as saver:
        count = saver.prune(_existing(saver, threads), older_than=age, strategy="delete")
    typer.echo(f"Deleted {counted(count, 'thread')}.")


def _existing(saver: Any, threads: list[str] | None) -> list[str] | None:
    """The ids, once all are known to be threads. `None` stands for every thread."""
    from stepgraph.rules import did_you_mean

    for name in threads or ():
        if not saver.head(name):
            known = (thread.thread_id for thread in islice(saver.threads(), 1000))
            fail(f"There is no thread '{name}'{did_you_mean(name, known)}.")
    return threads or None


def _find(saver: Any, thread: str, step: str | None) -> "StoredStep":
    """The head, or the latest step with this number or id."""
    _existing(saver, [thread])
    history: Iterator[StoredStep] = saver.history(thread)
    found = next((one for one in history if step in (None, str(one.step), one.id)), None)
    if found is None:
        fail(f"Thread '{thread}' has no step {step}. It may have been pruned.")
    return found


def _age(text: str | None) -> timedelta | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?([smhdw])", text)
    if not found:
        fail(f"'{text}' is not an age. Give up to 9999 of s, m, h, d or w, as in 30d.")
    return timedelta(**{_UNITS[found[2]]: float(found[1])})


def _status(head: "StoredStep") -> str:
    return "asking" if head.questions else "unfinished" if head.next else "done"


def _summary(step: "StoredStep") -> dict[str, Any]:
    names = ("id", "parent_id", "step", "source", "created_at", "by", "next")
    return {name: getattr(step, name) for name in names}


def _time(moment: Any) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _print_json(value: Any) -> None:
    typer.echo(as_json(value).encode())


def _print_table(titles: tuple[str, ...], rows: list[Any]) -> None:
    """Plain columns that are never cut, so that an id can be copied or piped."""
    from rich.cells import cell_len

    table = [titles, *([printable("" if c is None else str(c)) for c in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in table
    ]
    typer.echo("\n".join([typer.style(lines[0], bold=True), *lines[1:]]))
