"""Values to trees, trees to bytes, bytes to sealed rows, and back.

docs/stored-values.md specifies the format.
"""

from stepgraph.checkpoint.codec.classes import register, register_annotation
from stepgraph.checkpoint.codec.envelope import FORMAT, Cipher, seal, unseal
from stepgraph.checkpoint.codec.fingerprints import fingerprint
from stepgraph.checkpoint.codec.refusals import SecretError
from stepgraph.checkpoint.codec.tree import DICT, LIST, MAX_DEPTH, Tree, dumps, loads
from stepgraph.checkpoint.codec.walkers import freeze, thaw

__all__ = [
    "DICT", "FORMAT", "LIST", "MAX_DEPTH", "Cipher", "SecretError", "Tree", "dumps",
    "fingerprint", "freeze", "loads", "register", "register_annotation", "seal", "thaw", "unseal",
]  # fmt: skip
