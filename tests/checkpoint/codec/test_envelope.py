from zlib import crc32

import pytest

from stepgraph.checkpoint.codec import seal, unseal
from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer
from stepgraph.errors import CorruptDataError, StorageError

KEY = EncryptedSerializer(b"k" * 32)


def checksummed(body):
    return body + crc32(body).to_bytes(4, "little")


@pytest.mark.parametrize("cipher", [None, KEY])
def test_every_cut_and_flipped_bit_is_noticed(cipher):
    data = seal(b"payload", cipher, b"t")
    assert unseal(data, cipher, b"t") == b"payload"
    flips = [(int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)) for bit in range(len(data) * 8)]
    for damaged in (*flips, *(data[:end] for end in range(len(data)))):
        with pytest.raises(CorruptDataError):
            unseal(damaged, cipher, b"t")


def test_formats():
    assert seal(b"a", None, b"") == checksummed(b"\1\0a")
    with pytest.raises(StorageError, match="has format 2"):
        unseal(checksummed(b"\2\0a"), None, b"")


def test_encryption_needs_the_same_key_and_context():
    data = seal(b"payload", KEY.cipher, b"t")
    assert b"payload" not in data
    for arguments in (
        (data, EncryptedSerializer(b"x" * 16), b"t"),
        (data, KEY, b"other"),
        (checksummed(b"\1\1"), KEY, b"t"),
    ):
        with pytest.raises(CorruptDataError, match="another key"):
            unseal(*arguments)
    with pytest.raises(StorageError, match="no key was given"):
        unseal(data, None, b"t")


def test_a_key_accepts_plain_rows_only_on_request():
    data = seal(b"a", None, b"")
    with pytest.raises(StorageError, match="accept_plain"):
        unseal(data, KEY, b"")
    assert unseal(data, EncryptedSerializer(b"k" * 32, accept_plain=True), b"") == b"a"


def test_key_from_the_environment(monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    assert unseal(seal(b"a", KEY, b""), EncryptedSerializer.from_pycryptodome_aes(), b"") == b"a"
    monkeypatch.delenv("LANGGRAPH_AES_KEY")
    with pytest.raises(ValueError, match="LANGGRAPH_AES_KEY"):
        EncryptedSerializer.from_pycryptodome_aes()
    with pytest.raises(ValueError, match="16, 24, or 32"):
        EncryptedSerializer(b"short")
