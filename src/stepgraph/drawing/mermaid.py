"""A graph as a Mermaid flowchart."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from stepgraph._text import printable
from stepgraph.constants import END, START
from stepgraph.drawing.graph import UNKNOWN, Edge, Graph, Node
from stepgraph.drawing.nesting import Cluster, clusters_of

_STYLES = {
    "default": "fill:#f2f0ff,line-height:1.2",
    "first": "fill-opacity:0",
    "last": "fill:#bfb6fc",
}
_KEYWORD = re.compile(
    r"(?<![A-Za-z_])(_(self|blank|parent|top)|acc(Title|Descr)|call|class(Def)?|click|default|direction|end"
    r"|flowchart|graph|href|interpolate|linkStyle|style|subgraph)\b"
)
_NOT_ID = re.compile(r"[^A-Za-z0-9_-]|(?<![A-Za-z0-9])-|-(?![A-Za-z0-9])")
# Mermaid reads labels as Markdown, in which an underscore inside a word is plain.
_NOT_TEXT = re.compile(r"[^\w ,?!'=-]|(?<![^\W_])_|_(?![^\W_])|(?<!\w)-|-(?!\w)")


def front(curve_style: Any, given: Mapping[str, Any] | None) -> str:
    settings = dict(given or {})
    config = dict(settings.get("config", {}))
    curve = getattr(curve_style, "value", curve_style)
    config["flowchart"] = {**config.get("flowchart", {}), "curve": curve}
    return "\n".join(["---", *_yaml(settings | {"config": config}, ""), "---\n"])


def _yaml(settings: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in sorted(settings.items()):
        if isinstance(value, Mapping) and value:
            yield f"{indent}{key}:"
            yield from _yaml(value, indent + "  ")
        else:
            is_word = isinstance(value, str) and value.isalpha()
            yield f"{indent}{key}: {value if is_word else json.dumps(value)}"


def styles(colors: Any) -> str:
    return "".join(f"\tclassDef {n} {getattr(colors, n, style)}\n" for n, style in _STYLES.items())


def flowchart(graph: Graph, with_styles: bool, words_a_line: int) -> str:
    def lines(cluster: Cluster) -> Iterator[str]:
        for node in cluster.nodes:
            if with_styles or _id(node.id) != node.name:
                yield _node(node, with_styles)
        yield from (_edge(edge, words_a_line) for edge in cluster.edges)
        for name, inner in cluster.children.items():
            titled = "" if _id(inner.id) == name else f"[{_text(name)}]"
            yield f"subgraph {_id(inner.id)}{titled}"
            yield from lines(inner)
            yield "end"

    return "graph TD;\n" + "".join(f"\t{line}\n" for line in lines(clusters_of(graph)))


def _node(node: Node, with_styles: bool) -> str:
    id = _id(node.id)
    if node.name == UNKNOWN:
        return f"{id}{{{{?}}}}"
    if node.name in (START, END):
        style = ":::first" if node.id == START else ":::last" if node.id == END else ""
        return f"{id}([<p>{node.name}</p>]){style if with_styles else ''}"
    notes = [
        f"{key if key == '__interrupt' else _text(key)} = {_text(value)}"
        for key, value in (node.metadata or {}).items()
    ]
    small = f"<hr/><small><em>{'<br/>'.join(notes)}</em></small>" if notes else ""
    return f"{id}({_text(node.name)}{small})"


def _edge(edge: Edge, words_a_line: int) -> str:
    arrow = "-.->" if edge.conditional else "-->"
    if edge.data is not None:
        words = _text(edge.data).split(" ")
        rows = (" ".join(words[i : i + words_a_line]) for i in range(0, len(words), words_a_line))
        label = f"&nbsp;{'&nbsp;<br>&nbsp;'.join(rows)}&nbsp;"
        arrow = f"-. {label} .->" if edge.conditional else f"-- {label} -->"
    return f"{_id(edge.source)} {arrow} {_id(edge.target)};"


@lru_cache(maxsize=4096)
def _id(name: str) -> str:
    def escaped(character: str) -> str:
        return f"\\{ord(character):02x}" if character.isascii() else f"\\u{ord(character):06x}"

    id = _NOT_ID.sub(lambda found: escaped(found[0]), name)
    return _KEYWORD.sub(lambda found: found[0][:-1] + escaped(found[0][-1]), id) or "\\"


def _text(value: Any) -> str:
    text = _NOT_TEXT.sub(lambda found: f"#{ord(found[0])};", printable(str(value)))
    return text.replace("direction ", "direction#32;") if text.strip() else "#32;"
