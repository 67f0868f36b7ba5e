"""`stepgraph run`."""

import re
import shlex
import sys
import uuid
from contextlib import ExitStack, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepgraph.cli._common import FAULT, PAUSED, Target, fail, loading, note, read_json, threads_at

if TYPE_CHECKING:
    from stepgraph.cli._live import Watcher


def _json(help: str) -> Any:
    return typer.Option(metavar="JSON", help=help, show_default=False)


def command(
    target: Target,
    input: Annotated[str | None, _json("The input. JSON options also take @FILE and -.")] = None,
    context: Annotated[str | None, _json("The context, or FILE.py:NAME that makes it.")] = None,
    config: Annotated[str | None, _json('Such as {"configurable": {"language": "de"}}.')] = None,
    db: Annotated[
        str | None,
        typer.Option(metavar="FILE|URL", help="Keep the thread in SQLite or Postgres."),
    ] = None,
    thread: Annotated[
        str | None, typer.Option(metavar="ID", help="The thread to start or continue.")
    ] = None,
    resume: Annotated[str | None, _json("The answer to the thread's open question.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only the output.")] = False,
) -> None:
    """Run a graph. Steps go to standard error as they happen, and the output to standard output."""
    from stepgraph.cli._live import Watcher
    from stepgraph.cli._values import as_json
    from stepgraph.loading import load_graph
    from stepgraph.types import Command

    if input is not None and resume is not None:
        fail("Give --input to start a run, or --resume to answer a question, but not both.")
    if [input, context, config, resume].count("-") > 1:
        fail("Only one option can read standard input. Give the others as text or as @FILE.")
    given = None if input is None else read_json("--input", input)
    if resume is not None:
        given = Command(resume=read_json("--resume", resume))
    settings = _settings(config, thread)
    if resume is not None and "thread_id" not in settings["configurable"]:
        fail("--resume needs the thread that asked. Add --thread ID.")
    with ExitStack() as stack:
        with loading():
            graph, made = load_graph(target), _context(context, stack)
        if db is not None:
            saver = stack.enter_context(threads_at(db, create=resume is None, like=graph))
            graph = graph.copy({"checkpointer": saver})
        if graph.checkpointer:
            if "thread_id" not in settings["configurable"]:
                settings["configurable"]["thread_id"] = uuid.uuid4().hex[:8]
                if db is not None:
                    note(f"This is thread {settings['configurable']['thread_id']}.")
        elif thread is not None or resume is not None:
            fail("The graph keeps no threads. Add --db FILE.")
        watcher = Watcher(quiet)
        with redirect_stdout(sys.stderr):
            _drive(graph, watcher, given, settings, made)
        if watcher.questions is not None:
            _explain_pause(
                watcher, target, db, settings, {"--context": context, "--config": config}
            )
    typer.echo(as_json(watcher.output).encode())


def _settings(config: str | None, thread: str | None) -> dict[str, Any]:
    settings = {} if config is None else read_json("--config", config)
    if not isinstance(settings, dict) or not isinstance(settings.get("configurable", {}), dict):
        fail('--config must be an object, such as {"configurable": {"language": "de"}}.')
    address = {} if thread is None else {"thread_id": thread}
    return {**settings, "configurable": settings.get("configurable", {}) | address}


def _context(given: str | None, stack: ExitStack) -> Any:
    """JSON cannot hold a client, so the context may also come from the user's code."""
    from stepgraph.loading import load_value

    if given is None or not re.fullmatch(r'[^@{\["].*:[\w.]+', given):
        return None if given is None else read_json("--context", given)
    return load_value(given, stack)


def _drive(
    graph: Any, watcher: "Watcher", given: Any, settings: dict[str, Any], context: Any
) -> None:
    """Run until the graph ends, or pauses where nobody can answer."""
    from stepgraph.errors import is_invalid_resume
    from stepgraph.loading import describe_error
    from stepgraph.types import Command

    try:
        if given is None:
            state = graph.get_state(settings) if graph.checkpointer else None
            watcher.questions = (state and state.interrupts) or None
            given = None if state and state.next else {}
        if watcher.questions is None:
            watcher.run(graph, given, settings, context)
        can_ask = graph.checkpointer and sys.stdin.isatty()
        while (questions := watcher.questions) is not None and can_ask:
            if not (questions or typer.confirm("At a breakpoint. Go on?", True, err=True)):
                return
            answers = {question.id: _ask(question) for question in questions}
            try:
                watcher.run(graph, Command(resume=answers) if answers else None, settings, context)
            except ValueError as error:
                if not is_invalid_resume(error):
                    raise
                note(f"That answer does not fit: {' '.join(str(error).split())}")
                watcher.questions = graph.get_state(settings).interrupts
    except typer.Abort:
        return
    except Exception as error:
        fail(describe_error(error), FAULT)


def _ask(question: Any) -> Any:
    import json

    _show(question)
    text = typer.prompt("Answer", err=True)
    if (question.response_schema or {}).get("type") == "string":
        return text
    try:
        return json.loads(text)
    except ValueError:
        return text


def _show(question: Any) -> None:
    from stepgraph._text import printable
    from stepgraph.cli._values import as_json

    text = question.value if isinstance(question.value, str) else as_json(question.value)
    typer.secho("\n".join(map(printable, text.splitlines())), bold=True, err=True)
    if question.response_schema:
        typer.secho(f"Expects {as_json(question.response_schema, None)}", dim=True, err=True)


def _explain_pause(
    watcher: "Watcher",
    target: str,
    db: str | None,
    settings: dict[str, Any],
    repeated: dict[str, str | None],
) -> None:
    from stepgraph.cli._values import as_json

    questions = watcher.questions or ()
    for question in questions:
        _show(question)
    if db is None:
        note("The run is paused. To be able to answer it, run it with --db FILE.")
        raise typer.Exit(PAUSED)
    # A URL may hold a password, and so may a context or a config.
    words = ["stepgraph", "run", target, "--db", "URL" if "://" in db or "=" in db else db]
    words += ["--thread", str(settings["configurable"]["thread_id"])]
    words += [word for option, given in repeated.items() if given for word in (option, "...")]
    if len(questions) > 1:
        words += ["--resume", as_json({question.id: "ANSWER" for question in questions}, None)]
    elif questions:
        words += ["--resume", '"ANSWER"']
    note(f"The run is paused. Continue it with: {shlex.join(words)}")
    raise typer.Exit(PAUSED)
