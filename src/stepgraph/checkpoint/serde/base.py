"""What every `serde=` argument has in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec import Cipher


class Serializer:
    """Settings for stored rows. `cipher` encrypts them, unless it is None."""

    cipher: Cipher | None = None
