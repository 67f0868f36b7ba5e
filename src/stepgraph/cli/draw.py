"""`stepgraph draw`."""

import json
import shutil
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stepgraph.cli._common import Target, fail, loading, note

if TYPE_CHECKING:
    from stepgraph.drawing import Graph


class Format(StrEnum):
    text = "text"
    ascii = "ascii"
    mermaid = "mermaid"
    svg = "svg"
    png = "png"
    json = "json"


_SUFFIXES = {"txt": "text", "mmd": "mermaid"}


def command(
    target: Target,
    format: Annotated[
        Format | None,
        typer.Option("--format", "-f", help="By default text, or what --output ends in."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")
    ] = None,
    xray: Annotated[bool, typer.Option("--xray", help="Draw the insides of subgraphs.")] = False,
) -> None:
    """Draw a graph in the terminal, or as Mermaid, SVG, PNG or JSON."""
    from stepgraph.drawing import graph_of
    from stepgraph.loading import inspect_graphs, only_graph

    format = format or (_format_of(output) if output else Format.text)
    on_screen = output is None and sys.stdout.isatty()
    if format is Format.png and on_screen:
        fail("A PNG cannot be shown here. Add --output graph.png.")
    with loading():
        graph = graph_of(only_graph(target, inspect_graphs(target, note)), xray)
    try:
        data = _drawn(graph, format, shutil.get_terminal_size().columns if on_screen else None)
    except (ImportError, RuntimeError) as error:  # a PNG needs its extra, and a font
        fail(str(error))
    if output is None:
        typer.echo(data.decode() if on_screen else data, nl=False)
        return
    try:
        output.write_bytes(data)
    except OSError as error:
        fail(f"{output} cannot be written: {error.strerror}.")


def _format_of(output: Path) -> Format:
    suffix = output.suffix[1:].lower()
    try:
        return Format(_SUFFIXES.get(suffix, suffix))
    except ValueError:
        fail(f"{output} does not end in .svg, .png, .mmd, .json or .txt. Add --format.")


def _drawn(graph: "Graph", format: Format, width: int | None) -> bytes:
    if format is Format.png:
        return graph.draw_mermaid_png()
    drawers: dict[Format, Callable[[], str]] = {
        Format.text: lambda: graph.draw_text(width=width),
        Format.ascii: graph.draw_ascii,
        Format.mermaid: graph.draw_mermaid,
        Format.svg: graph.draw_svg,
        Format.json: lambda: json.dumps(graph.to_json(), indent=2, default=str),
    }
    return f"{drawers[format]().rstrip()}\n".encode()
