"""The page's files."""

from __future__ import annotations

from pathlib import Path

from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

HEADERS = {
    # With no Trusted Types policy allowed, the browser refuses to parse any string as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

_STATIC = Path(__file__).with_name("static")
# Not `mimetypes`, which on Windows may call a script plain text.
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def routes() -> list[Route]:
    assets = {
        f"/inspector/{file.relative_to(_STATIC).as_posix()}": _file(file, _TYPES[file.suffix])
        for file in _STATIC.rglob("*")
        if file.suffix in _TYPES
    }
    pages = {
        "/inspector": _file(_STATIC / "index.html", "text/html"),
        "/inspector/": RedirectResponse("../inspector"),
    }
    return [Route(path, each, methods=["GET"]) for path, each in (pages | assets).items()]


def _file(file: Path, media_type: str) -> Response:
    return Response(file.read_bytes(), headers=HEADERS, media_type=media_type)
