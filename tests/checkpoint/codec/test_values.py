import enum
import random
import re
import subprocess
import sys
import threading
import tracemalloc
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from ipaddress import ip_address, ip_interface, ip_network
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pydantic
import pytest
from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)
from pydantic import BaseModel, PrivateAttr, RootModel, SecretBytes, SecretStr

from stepgraph.checkpoint.codec import (
    MAX_DEPTH,
    SecretError,
    dumps,
    fingerprint,
    freeze,
    loads,
    thaw,
)
from stepgraph.errors import CorruptDataError, UnknownClassError, UnstorableError
from stepgraph.types import Command, Interrupt, Overwrite, Send, TimeoutPolicy

T = TypeVar("T")
Colour = enum.StrEnum("Colour", "RED GREEN")
Access = enum.IntFlag("Access", "READ WRITE")


class Point(NamedTuple):
    x: Any
    y: int = 0


@dataclass(frozen=True, slots=True)
class Slotted:
    items: Any
    total: int = field(init=False, default=3)


@dataclass
class Holder(Generic[T]):
    item: T


@pydantic.dataclasses.dataclass
class Checked:
    n: int = pydantic.Field(default=1, gt=0)


class Box(BaseModel, Generic[T], extra="allow"):
    item: T
    note: str = pydantic.Field("", alias="Note")
    _seen: list = PrivateAttr(default_factory=list)


class Rooted(RootModel[list[int]]):
    _seen: list = PrivateAttr(default_factory=list)


class Signed(HumanMessage):
    by: str = ""


def seen(model):
    model._seen.append(1)
    return model


VALUES = [
    *(None, True, 1, -(2**63), 2**63, -(10**5000), float("nan"), -0.0, "a\0\ud800", b"\0", 1j),
    *([], {}, (), [1] * 20, [2**63] * 20, [1, True, 1.0] * 9, {(1, 2): {None: [b""]}}),
    *({1, 2}, frozenset({(1,)}), deque([[1]], 3), OrderedDict(b=1, a=2), Counter("aab")),
    *(defaultdict(list, a=[1]), defaultdict(None), bytearray(b"a"), range(1, 9, 2)),
    *(Decimal("1.10"), Fraction(2**80, 3), UUID(int=5), re.compile("a+", re.I), re.compile(b"a")),
    *(Path("a/b"), PurePosixPath("/"), PureWindowsPath("c:/a")),
    *(ip_address("::1"), ip_network("10.0.0.0/8"), ip_interface("10.0.0.1/8")),
    *(date(2020, 1, 2), time(1, 2, tzinfo=UTC), timedelta(-1, 2, 3), datetime.max),
    datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    datetime(2021, 1, 1, tzinfo=timezone(timedelta(hours=1), "Mine")),
    pydantic.TypeAdapter(datetime).validate_python("2020-01-01T00:00:00+02:00"),
    *(Colour.RED, Access.READ | Access.WRITE, Access(0), Point([1]), Slotted([1])),
    *(Holder[int](1), Checked(2), Box[int](item=1), seen(Box(item=[1], Note="a", more=(1,)))),
    *(RootModel[list[int]]([1]), seen(Rooted([1])), Document("a", metadata={"k": 1})),
    *(pydantic.HttpUrl("https://a.example"), pydantic.PostgresDsn("postgres://a:1,b:2/c")),
    *(HumanMessage("a"), HumanMessage([{"type": "text", "text": "a"}], id=None, name="n")),
    AIMessage("a", tool_calls=[{"name": "f", "args": {"a": (1,)}, "id": "1"}]),
    *(ToolMessage("a", tool_call_id="1", status="error", artifact={1}), RemoveMessage(id="1")),
    *(SystemMessage("a", more=1), AIMessageChunk("a"), ChatMessage("a", role="r"), Signed("a")),
    *(np.arange(6, dtype=">i2").reshape(2, 3).T, np.zeros((0, 2)), np.array(1.5), np.array(["ab"])),
    *(np.zeros(2, [("a", "f4", (2,)), ("b", "M8[s]")]), np.float64(1), np.bool_(True)),
    *(np.longlong(1), np.str_("a"), np.str_(""), np.datetime64("2020-01-01")),
    *(Send("n", [1], timeout=2), Overwrite([1]), TimeoutPolicy(run_timeout=timedelta(1))),
    *(Command(goto=[Send("n", 1)]), Command(resume=None), Interrupt("q", "1", response_schema=Box)),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_comes_back_exactly(value):
    data = dumps(freeze(value))
    back = thaw(loads(data))
    assert type(back) is type(value)
    assert dumps(freeze(back)) == data
    if isinstance(value, np.ndarray):
        assert (back.dtype, back.flags.writeable) == (value.dtype, True)
        assert np.array_equal(back, value)
    elif value == value:
        assert back == value
    if type(value) is not int:
        assert repr(back) == repr(value)
    if isinstance(value, BaseModel):
        assert back.__getstate__() == value.__getstate__()
    if isinstance(value, Command):
        assert back.resumes == value.resumes


def test_nothing_mutable_is_shared():
    value = [[1], AIMessage("a")]
    tree = freeze(value)
    before = dumps(tree)
    for copy in (value, thaw(tree)):
        copy[0].append(2)
        copy[1].tool_calls.append({})
        copy[1].additional_kwargs["a"] = 1
    assert dumps(tree) == dumps(freeze(thaw(tree))) == before


def test_a_message_costs_little_beyond_its_text_and_id():
    assert len(dumps(freeze(AIMessage("text", id="id")))) == len("textid") + 6


@pytest.mark.parametrize(
    "value",
    [
        *(
            type("Sub", (base,), {})()
            for base in (str, int, float, list, dict, tuple, set, Decimal)
        ),
        dataclass(type("Mixed", (dict,), {}))(),
        *(defaultdict(lambda: 1), np.array([{}]), np.ma.array([1]), Box.model_construct(), print),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_change_is_refused(value):
    with pytest.raises(UnstorableError, match=type(value).__name__):
        freeze(value)


def test_a_refusal_says_what_and_where():
    with pytest.raises(
        UnstorableError, match=r"lock at \['a'\]\[1\]\.item\.items .*runtime context"
    ):
        freeze({"a": [0, Box(item=Slotted(threading.Lock()))]})


def test_cycles_and_deep_nesting_are_refused():
    loop = []
    loop += [loop, loop]
    with pytest.raises(UnstorableError, match="contains itself"):
        freeze(loop)
    assert fingerprint(loop) != fingerprint([])
    deep = 1
    for _ in range(MAX_DEPTH):
        deep = Holder(deep)
    assert thaw(loads(dumps(freeze(deep)))) == deep
    with pytest.raises(UnstorableError, match="100 levels"):
        freeze([deep])


@pytest.mark.parametrize("secret", [SecretStr("hunter2"), SecretBytes(b"hunter2")])
def test_secrets_are_stored_only_on_request(secret):
    with pytest.raises(SecretError, match="runtime context") as caught:
        freeze([Box(item=secret)])
    assert "hunter2" not in str(caught.value)
    assert thaw(freeze(secret, secrets=True)) == secret


def test_fingerprints():
    assert len({fingerprint(value) for value in VALUES}) == len(VALUES)
    assert fingerprint({"a": 1, "b": Signed("a")}) == fingerprint(
        {"b": Signed("a", id="1"), "a": 1}
    )
    assert fingerprint(AIMessage("a")) == fingerprint(AIMessage("a", id="1"))
    assert fingerprint(RemoveMessage(id="1")) != fingerprint(RemoveMessage(id="2"))
    assert fingerprint(SecretStr("a")) != fingerprint(SecretStr("b"))
    assert fingerprint([1, object()]) == fingerprint([1, object()]) != fingerprint([2, object()])
    with pytest.raises(UnstorableError):
        fingerprint([object()], strict=True)


def test_a_fresh_process_agrees_and_imports_no_library():
    script = """
import sys
from stepgraph.checkpoint.codec import *
print(fingerprint(thaw(freeze({"k": set("abcdefg")}))), fingerprint(object()))
assert not {"pydantic", "numpy", "langchain_core"} & set(sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == [fingerprint({"k": set("gfedcba")}), fingerprint(object())]


@pytest.mark.filterwarnings("ignore")
def test_damage_gives_only_storage_errors():
    rng, refused = random.Random(0), 0
    samples = [dumps(freeze(value)) for value in VALUES]
    junk = [None, -1, 2**62, "", "1e999999999", "O", b"", [], [0], [99], {}, 1.5, "os:system"]

    def graft(tree):
        if type(tree) is not list or not tree or rng.random() < 0.15:
            return rng.choice([*junk, rng.randrange(35), loads(rng.choice(samples))])
        at = rng.randrange(len(tree))
        return [*tree[:at], graft(tree[at]), *tree[at + 1 :]]

    for _ in range(10_000):
        data = bytearray(rng.choice(samples))
        if rng.random() < 0.5:
            data = dumps(graft(loads(data)))
        else:
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        try:
            thaw(loads(bytes(data)), lenient=rng.random() < 0.2)
        except (CorruptDataError, UnknownClassError):
            refused += 1
    assert refused > 5000


@pytest.mark.parametrize(
    "data",
    [
        b"\xdd\x0f\xff\xff\xff",
        b"\xdc\xff\xff" * 30_000,
        b"\x91" * 100_000,
        b"\x92\x0a\xce\x7f\xff\xff\xff",
    ],
    ids=["long", "long and deep", "deep", "bytearray"],
)
def test_false_lengths_allocate_nothing(data):
    tracemalloc.start()
    try:
        with pytest.raises(CorruptDataError):
            thaw(loads(data))
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_format_1_does_not_change():
    value = {"m": [ToolMessage("a", tool_call_id="c", id="1")], "t": (2**64, date(2020, 1, 2))}
    assert freeze(value) == [
        *(1, "m", [0, [28, 2, 67, "1", "a", 6, "c"]]),
        *("t", [2, [9, b"\1" + bytes(8)], [17, 2020, 1, 2]]),
    ]
