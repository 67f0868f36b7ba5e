"""An SVG drawing as a PNG, through resvg."""

from __future__ import annotations

import re
from functools import cache

_SHARPNESS = 1.5
_MOST_PIXELS = 40_000_000
_LONGEST_SIDE = 30_000


def png_of(svg: str) -> bytes:
    try:
        import resvg_py
    except ImportError:
        raise ImportError(
            "Drawing a PNG needs an extra: pip install 'stepgraph[png]'. Without it, use "
            "draw_svg(), or show the graph itself in a notebook."
        ) from None
    if not _has_font():
        raise RuntimeError(
            "Drawing a PNG needs a monospace font, and this machine has none that we know. "
            "Install DejaVu (apt install fonts-dejavu-core), or use draw_svg()."
        )
    width, height = map(int, re.findall(r'(?:width|height)="(\d+)"', svg[:200])[:2])
    limits = (_MOST_PIXELS / (width * height)) ** 0.5, _LONGEST_SIDE / max(width, height)
    return bytes(resvg_py.svg_to_bytes(svg_string=svg, zoom=min(_SHARPNESS, *limits)))


@cache
def _has_font() -> bool:
    """With no font, resvg leaves the text out and says nothing."""
    import resvg_py

    from stepgraph.drawing.svg import FONT

    probe = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" font-family="{}">{}</svg>'
    blank, written = (probe.format(FONT, text) for text in ("", '<text y="9">M</text>'))
    return resvg_py.svg_to_bytes(svg_string=blank) != resvg_py.svg_to_bytes(svg_string=written)
