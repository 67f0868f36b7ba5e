"""Encryption at rest."""

from __future__ import annotations

import os

from stepgraph.checkpoint.serde.base import Serializer
from stepgraph.errors import CorruptDataError

try:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
except ImportError as error:
    raise ImportError(
        "Encryption needs cryptography: pip install 'stepgraph[encryption]'"
    ) from error

_NONCE_SIZE = 12


class EncryptedSerializer(Serializer):
    """Encrypts and authenticates every stored row with AES-GCM. Pass it to a saver as `serde=`.

    `key` is 16, 24 or 32 bytes. Rows that are not encrypted are refused, since anyone could have
    written them, unless `accept_plain` is set.
    """

    def __init__(self, key: bytes | str, *, accept_plain: bool = False) -> None:
        if isinstance(key, str):
            key = key.encode()
        if not isinstance(key, bytes):
            raise TypeError(f"The key must be bytes or a str, not a {type(key).__name__}.")
        if len(key) not in (16, 24, 32):
            raise ValueError(f"The key must be 16, 24, or 32 bytes long, not {len(key)}.")
        self._aes = AESGCM(key)
        self.accept_plain = accept_plain
        self.cipher = self

    @classmethod
    def from_pycryptodome_aes(
        cls,
        serde: Serializer | None = None,
        *,
        key: bytes | str | None = None,
        accept_plain: bool = False,
    ) -> EncryptedSerializer:
        """Use `key`, or else the LANGGRAPH_AES_KEY variable. pycryptodome is not needed.

        `serde` has nothing left to do here: it registered its classes when it was made.
        """
        if serde is not None and not isinstance(serde, Serializer):
            raise TypeError(f"serde cannot be a {type(serde).__name__}. Give the key as key=.")
        key = os.environ.get("LANGGRAPH_AES_KEY") if key is None else key
        if key is None:
            raise ValueError("No key was given, and LANGGRAPH_AES_KEY is not set.")
        return cls(key, accept_plain=accept_plain)

    def encrypt(self, payload: bytes, context: bytes) -> bytes:
        nonce = os.urandom(_NONCE_SIZE)
        return nonce + self._aes.encrypt(nonce, payload, context)

    def decrypt(self, data: bytes, context: bytes) -> bytes:
        try:
            return self._aes.decrypt(data[:_NONCE_SIZE], data[_NONCE_SIZE:], context)
        except (InvalidTag, ValueError):
            raise CorruptDataError(
                "A stored record cannot be decrypted: it was encrypted with another key, or it "
                "was altered or moved. Use the key that stored it."
            ) from None
