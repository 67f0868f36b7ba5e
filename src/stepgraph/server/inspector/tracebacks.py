"""The exceptions behind the latest error ids, which would otherwise be only in the log."""

from __future__ import annotations

import logging
from traceback import format_exception_only

from stepgraph.loading import describe_error
from stepgraph.server.refusals import logger

_KEPT, _LONGEST = 200, 20_000

recent: dict[str, dict[str, str]] = {}


def keep() -> None:
    logger.addFilter(_note)


def _note(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if error is not None and (error_id := getattr(record, "error_id", None)):
        recent[error_id] = {
            "summary": format_exception_only(error)[0].strip()[:_LONGEST],
            "traceback": describe_error(error)[-_LONGEST:],
        }
        if len(recent) > _KEPT:
            del recent[next(iter(recent))]
    return True
