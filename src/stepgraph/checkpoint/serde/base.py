"""What every `serde=` argument has in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec import Cipher


class Serializer:
    """Settings for stored rows. `cipher` encrypts them, unless it is None."""

    cipher: Cipher | None = None


def check_serde(serde: Any) -> Serializer | None:
    """Refuse a serializer that would be ignored, since it may have been meant to encrypt."""
    if serde is None or (isinstance(serde, Serializer) and not hasattr(serde, "dumps_typed")):
        return serde
    cls = type(serde)
    raise TypeError(
        f"serde cannot be a {cls.__module__}.{cls.__qualname__}: values are always stored by "
        "stepgraph's codec. To encrypt them, pass "
        "stepgraph.checkpoint.serde.encrypted.EncryptedSerializer(key)."
    )
