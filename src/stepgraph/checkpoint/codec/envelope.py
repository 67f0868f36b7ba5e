"""What surrounds a payload in the database: a format number, a checksum, perhaps encryption."""

from __future__ import annotations

from typing import Protocol
from zlib import crc32

from stepgraph.errors import CorruptDataError, StorageError

FORMAT = 1

_PLAIN = bytes([FORMAT, 0])
_ENCRYPTED = bytes([FORMAT, 1])
_INTACT = 0x2144DF1C  # The CRC-32 of any bytes followed by their own CRC-32.


class Cipher(Protocol):
    """Authenticated encryption. `context` is not stored, and must be the same to decrypt."""

    accept_plain: bool

    def encrypt(self, payload: bytes, context: bytes) -> bytes: ...

    def decrypt(self, data: bytes, context: bytes) -> bytes: ...


def seal(payload: bytes, cipher: Cipher | None, context: bytes) -> bytes:
    """Wrap `payload` for storage. Encrypted, it opens only under the same `context`."""
    if cipher is None:
        body = _PLAIN + payload
    else:
        body = _ENCRYPTED + cipher.encrypt(payload, _ENCRYPTED + context)
    return body + crc32(body).to_bytes(4, "little")


def unseal(data: bytes, cipher: Cipher | None, context: bytes) -> bytes:
    """The payload that `seal` wrapped."""
    # The checksum comes first, so that a flipped bit is never mistaken for a newer format.
    if len(data) < 6 or crc32(data) != _INTACT:
        raise CorruptDataError("A stored record is damaged or cut short: its checksum is wrong.")
    header = data[:2]
    if header == _PLAIN:
        if cipher is None or cipher.accept_plain:
            return data[2:-4]
        raise StorageError(
            "A stored record is not encrypted, so the key cannot vouch for it. To read what was "
            "stored before encryption was turned on, use EncryptedSerializer(key, "
            "accept_plain=True)."
        )
    if header == _ENCRYPTED:
        if cipher is not None:
            return cipher.decrypt(data[2:-4], _ENCRYPTED + context)
        raise StorageError(
            "A stored record is encrypted, and no key was given. Pass "
            "serde=EncryptedSerializer(key) with the key that stored it."
        )
    if data[0] > FORMAT:
        raise StorageError(
            f"A stored record has format {data[0]}, and this release of stepgraph reads up to "
            f"format {FORMAT}. Upgrade stepgraph."
        )
    raise CorruptDataError("A stored record is damaged: its header is unknown.")
