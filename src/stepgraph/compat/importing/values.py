"""LangGraph's serialized values as trees.

The bytes name classes, and LangGraph imports and calls them. Here a name can only choose from a
fixed list. An object of any other class is kept as data, until a graph that knows it loads it.
"""

from __future__ import annotations

import ipaddress
import pathlib
import re
from collections import deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from msgspec import msgpack

from stepgraph.checkpoint.codec import Tree, classes
from stepgraph.checkpoint.codec.forms.imported import rebuild_model
from stepgraph.checkpoint.codec.tree import IMPORTED
from stepgraph.checkpoint.codec.walkers import Freezer
from stepgraph.checkpoint.delta import apply, diff
from stepgraph.compat.importing.report import NotCarried
from stepgraph.engine.imported import langgraph_digest
from stepgraph.errors import UnstorableError
from stepgraph.types import Command, Interrupt, Overwrite, Send, TimeoutPolicy

# LangGraph's MessagePack extensions.
_ARGUMENT, _ARGUMENTS, _KEYWORDS, _METHOD, _MODEL_V1, _MODEL, _ARRAY, _SNAPSHOT, _TRANSCRIPT = (
    range(9)
)


class Frozen:
    """A part of a value that is a tree already."""

    __slots__ = ("tree",)

    def __init__(self, tree: Tree) -> None:
        self.tree = tree


class _Freezer(Freezer):
    def one(self, value: Any, depth: int) -> Tree:
        return value.tree if type(value) is Frozen else super().one(value, depth)


def tree_of(value: Any) -> Tree:
    try:
        return _FREEZER.whole(value)
    except UnstorableError as error:
        raise NotCarried(str(error)) from None


def sharing(old: Tree, new: Tree) -> Tree:
    """`new`, made of the parts of `old` where it can be, so that a history fits in memory."""
    return apply(old, delta) if (delta := diff(old, new)) else old


def _hashable(member: Any) -> Any:
    return tuple(map(_hashable, member)) if type(member) is list else member


def _interrupt(value: Any, **fields: Any) -> Interrupt[Any]:
    """Before LangGraph 0.6, a question held its task's namespace in place of an id."""
    id = fields.get("id") or langgraph_digest("|".join(fields.get("ns") or ()).encode())
    return Interrupt(value, id, response_schema=fields.get("response_schema"))


def _command(resume: Any = None, **fields: Any) -> Command[Any]:
    return Command(**fields) if resume is None else Command(resume=resume, **fields)


_FREEZER = _Freezer(secrets=False)
_STANDARD: list[type] = [
    *(Decimal, UUID, ZoneInfo, deque, date, time, timedelta, timezone),
    *(ipaddress.IPv4Address, ipaddress.IPv4Interface, ipaddress.IPv4Network),
    *(ipaddress.IPv6Address, ipaddress.IPv6Interface, ipaddress.IPv6Network),
]
_MAKERS: dict[tuple[str, str], Callable[..., Any]] = {
    **{(cls.__module__.partition(".")[0], cls.__name__): cls for cls in _STANDARD},
    ("builtins", "set"): lambda members: set(map(_hashable, members)),
    ("builtins", "frozenset"): lambda members: frozenset(map(_hashable, members)),
    ("datetime", "datetime"): datetime.fromisoformat,
    ("pathlib", "PosixPath"): pathlib.Path,
    ("pathlib", "WindowsPath"): pathlib.Path,
    ("re", "compile"): lambda source, flags: re.compile(source, flags & ~re.DEBUG.value),
    ("langgraph", "Command"): _command,
    ("langgraph", "Interrupt"): _interrupt,
    ("langgraph", "Overwrite"): lambda value, type=None: Overwrite(value),
    ("langgraph", "Send"): lambda node, arg, timeout=None: Send(node, arg, timeout=timeout),
    ("langgraph", "TimeoutPolicy"): TimeoutPolicy,
}


class Decoder:
    """Reads the values of one thread."""

    def __init__(self, key: bytes | None) -> None:
        self._key = key
        self._decode = msgpack.Decoder(ext_hook=self._extension).decode
        self._objects: dict[bytes, Frozen] = {}
        """LangGraph stores a message again at every step, and once is enough to rebuild it."""
        self.classes: set[str] = set()
        self.snapshots = 0
        """How many snapshots of a `DeltaChannel` it has read."""

    def decrypted(self, kind: str, data: bytes) -> tuple[str, bytes]:
        kind, _, cipher = kind.partition("+")
        if not cipher:
            return kind, data
        if cipher != "aes":
            raise NotCarried(f"It is encrypted with '{cipher}'. Only LangGraph's AES can be read.")
        if self._key is None:
            raise NotCarried("It is encrypted. Set LANGGRAPH_AES_KEY to its key.")
        try:
            from Crypto.Cipher import AES
        except ImportError as error:
            raise ImportError(
                "Decrypting needs pycryptodome: pip install 'stepgraph[import]'"
            ) from error
        try:
            aes = AES.new(self._key, AES.MODE_EAX, nonce=data[:16])
            return kind, aes.decrypt_and_verify(data[32:], data[16:32])
        except ValueError:
            raise NotCarried("It cannot be decrypted with the key in LANGGRAPH_AES_KEY.") from None

    def value(self, name: str, kind: str, data: bytes) -> Any:
        """The value of the key `name`, of which parts may be `Frozen`."""
        kind, data = self.decrypted(kind, data)
        try:
            return self._read(kind, data)
        except NotCarried as refusal:
            raise NotCarried(f"At key '{name}': {refusal}") from None

    def _read(self, kind: str, data: bytes) -> Any:
        match kind:
            case "msgpack":
                return self._decode(data)
            case "null":
                return None
            case "bytes":
                return bytes(data)
            case "bytearray":
                return bytearray(data)
            case "pickle":
                raise NotCarried("It is a pickle, and loading one runs whatever code it names.")
        raise NotCarried(f"It is stored as '{kind}', which is not LangGraph's MessagePack.")

    def _extension(self, code: int, view: memoryview) -> Any:
        data = bytes(view)
        if known := self._objects.get(data):
            return known
        parts = self._decode(data)
        if code == _SNAPSHOT:
            self.snapshots += 1
            return parts
        if code == _ARRAY:
            return _array(*parts)
        if code == _TRANSCRIPT:
            raise NotCarried(
                "It points to a TranscriptChannel's messages, which are kept elsewhere."
            )
        if code > _TRANSCRIPT:
            raise NotCarried("It was stored by a newer LangGraph. Upgrade stepgraph.")
        module, name, given = parts[:3]
        if make := _MAKERS.get((module.partition(".")[0], name)):
            if code == _KEYWORDS:
                return make(**given)
            return make(*given) if code == _ARGUMENTS else make(given)
        frozen = self._objects[data] = Frozen(self._object(code, module, name, given))
        return frozen

    def _object(self, code: int, module: str, name: str, given: Any) -> Tree:
        package = module.partition(".")[0]
        if code == _MODEL and package == "langchain_core" and classes.is_built_in_name(name):
            return tree_of(rebuild_model(classes.find(name, classes.is_model), given))
        if package == "pydantic" and name.startswith("Secret"):
            raise NotCarried(f"It holds a {name}, and stepgraph never stores a secret.")
        if code not in (_ARGUMENT, _KEYWORDS, _MODEL) or module.startswith("langgraph.store"):
            raise NotCarried(f"It holds a {module}.{name}, which stepgraph cannot store.")
        if package == "langgraph":
            module = "stepgraph" + module.removeprefix(package)
        self.classes.add(f"{module}.{name}")
        return [IMPORTED, f"{module}:{name}", tree_of(given)]


def _array(dtype: str, shape: list[int], order: Any, data: bytes) -> Any:
    try:
        import numpy
    except ImportError:
        raise NotCarried("It holds a NumPy array. Install numpy.") from None
    return numpy.frombuffer(data, dtype).reshape(shape, order=order)
