"""`stepgraph exec`."""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from stepgraph.cli._common import fail

# Whatever follows the script's name is the script's, options included.
SETTINGS = {"context_settings": {"allow_interspersed_args": False}}


def command(
    program: Annotated[
        list[str],
        typer.Argument(metavar="SCRIPT [ARGS]...", help="What you would give to `python`."),
    ],
    as_module: Annotated[
        bool, typer.Option("-m", help="Run a module, as `python -m` does.")
    ] = False,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="Waive a rule, or `all`. May be repeated."),
    ] = None,
) -> None:
    """Run a program with `import langgraph` giving stepgraph."""
    from stepgraph import compat

    try:
        compat.install("all" if "all" in (allow or ()) else allow or ())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--allow") from None
    sys.argv[:] = program
    try:
        _run_module(program[0]) if as_module else _run_script(program[0])
    except (typer.Exit, SystemExit):
        raise
    except BaseException as error:
        # Left to Typer, an EOFError or an interrupt would be reported as "Aborted".
        _report(error)
        raise typer.Exit(130 if isinstance(error, KeyboardInterrupt) else 1) from None


def _run_script(script: str) -> None:
    path = Path(script)
    if not (path.is_file() or (path / "__main__.py").is_file()):
        fail(f"There is no script {script}. To run a module, write -m {script}.")
    sys.path.insert(0, str(path.resolve().parent))
    runpy.run_path(script, run_name="__main__")


def _run_module(name: str) -> None:
    sys.path.insert(0, str(Path.cwd()))
    if name.startswith(".") or not find_spec(name.partition(".")[0]):
        fail(f"There is no module {name}.")
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def _report(error: BaseException) -> None:
    """Show the error as Python would, from the program's first frame."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)
