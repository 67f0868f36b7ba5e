"""`stepgraph check`."""

import json
import os
from typing import TYPE_CHECKING, Annotated

import typer

from stepgraph._text import counted, printable
from stepgraph.cli._common import FAULT, loading, note

if TYPE_CHECKING:
    from stepgraph.checks.findings import Finding


def command(
    targets: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE[:NAME]...", help="With no name, every graph in the file is checked."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Waive a rule. May be repeated.")
    ] = None,
) -> None:
    """Report every fault that can be found without running a node."""
    from stepgraph.checks import check
    from stepgraph.loading import inspect_graphs
    from stepgraph.rules import enforced

    try:
        enforced(allow or ())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--allow") from None
    with loading():
        graphs = [graph for target in targets for graph in inspect_graphs(target, note).values()]
    findings = list(dict.fromkeys(f for graph in graphs for f in check(graph, allow=allow or ())))
    if as_json:
        print(json.dumps([finding.to_json() for finding in findings], indent=2))
    else:
        for finding in findings:
            _show(finding)
        faults = counted(len(findings), "fault") if findings else "No faults"
        typer.secho(f"{faults} in {counted(len(graphs), 'graph')}.", bold=True)
    raise typer.Exit(FAULT if findings else 0)


def _show(finding: "Finding") -> None:
    file = finding.file.removeprefix(os.getcwd() + os.sep)
    place = typer.style(printable(f"{file}:{finding.line}:"), bold=True)
    rule = typer.style(f"[{finding.rule}]", fg="red")
    typer.echo(f"{place} {rule} {printable(finding.located_message)}")
    typer.echo(f"    {typer.style('fix:', fg='green')} {printable(finding.fix)}\n")
