"""Positions in a log, and the ids that stand for them.

A position is a time in 100 ns ticks, as in a version 6 UUID, raised where needed so that it
always rises within a thread. So ids sort by age, and a row needs no timestamp.
"""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from time import time_ns
from uuid import UUID

TICKS_A_SECOND = 10_000_000
_UNIX_EPOCH = 0x01B21DD213814000
_UNIX_START = datetime.fromtimestamp(0, UTC)


def now() -> int:
    return time_ns() // 100 + _UNIX_EPOCH


def time_of(position: int) -> datetime:
    return _UNIX_START + timedelta(0, 0, (position - _UNIX_EPOCH) // 10)


def checkpoint_id(position: int) -> str:
    ticks = f"{position:015x}"
    return f"{ticks[:8]}-{ticks[8:12]}-6{ticks[12:15]}-8000-000000000000"


def position_of(checkpoint_id: object) -> int:
    try:
        digits = UUID(str(checkpoint_id)).hex
    except ValueError:
        raise ValueError(
            f"{checkpoint_id!r} is not a checkpoint_id. Take one from the config of a snapshot."
        ) from None
    return int(digits[:12] + digits[13:16], 16)


def digest(text: str, size: int = 16) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()


def task_id(seed: int, key: object) -> str:
    """Ends with the seed of its step, so that a subgraph's namespace says which step it is of."""
    own = digest(f"{seed}:{key!r}", 8)
    return f"{own[:8]}-{own[8:12]}-{own[12:]}-{seed_mark(seed)}"


def seed_mark(seed: int) -> str:
    digits = f"{seed:016x}"
    return f"{digits[:4]}-{digits[4:]}"


def marks_in(ns: str) -> list[str]:
    """The seed marks of the tasks that a namespace lies within."""
    return [part[-17:] for part in ns.split("|") if ":" in part]


def is_stateful(ns: str) -> bool:
    """Whether a namespace lasts from call to call, rather than belonging to one task."""
    return ":" not in ns
