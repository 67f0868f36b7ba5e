"""Saying no to a caller. A refusal's text is the only error text that leaves the server."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Mapping

logger = logging.getLogger("stepgraph.server")


class Refusal(Exception):
    """An HTTP status, and a reason that is safe to show."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.headers = headers


def invalid(field: str, problem: str) -> Refusal:
    return Refusal(422, f"'{field}' {problem}.")


def not_found(kind: str) -> Refusal:
    """Also the answer for what exists and is someone else's."""
    return Refusal(404, f"{kind} not found.")


def logged(what: str, error: BaseException) -> str:
    """Put an error in the log, and return the id by which to find it there."""
    error_id = secrets.token_hex(6)
    logger.error(
        "%s failed. Error id %s.", what, error_id, exc_info=error, extra={"error_id": error_id}
    )
    return error_id
