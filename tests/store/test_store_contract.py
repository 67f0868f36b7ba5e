"""What every store promises."""

import random
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from http import HTTPMethod, HTTPStatus

import pytest
from langgraph.store.memory import InMemoryStore as OracleStore

from stepgraph.errors import UnstorableError
from stepgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    PutOp,
    SearchOp,
)
from stepgraph.store.memory import InMemoryStore

NS = ("users", "u1")


def keys(items):
    return sorted(item.key for item in items)


@pytest.fixture
def pass_minutes(monkeypatch):
    def pass_minutes(minutes):
        later = time.time_ns() + int(minutes * 60e9)
        monkeypatch.setattr(time, "time_ns", lambda: later)

    return pass_minutes


def test_put_get_replace_and_delete(store):
    assert store.get(NS, "k") is None
    store.put(NS, "k", {"n": 1})
    first = store.get(NS, "k")
    store.put(NS, "k", {})
    second = store.get(NS, "k")
    assert (first.namespace, first.key, first.value, second.value) == (NS, "k", {"n": 1}, {})
    assert first.created_at == second.created_at < second.updated_at
    assert abs(datetime.now(UTC) - second.updated_at).total_seconds() < 60
    assert store.search(NS) == [second]
    store.delete(NS, "k")
    assert (store.get(NS, "k"), store.search(()), store.list_namespaces()) == (None, [], [])


async def test_the_async_names(store):
    await store.aput(NS, "k", {"n": 1})
    assert await store.asearch(NS) == [await store.aget(NS, "k")]
    assert await store.alist_namespaces() == [NS]
    await store.adelete(NS, "k")
    assert await store.aget(NS, "k") is None


def test_values_come_back_exactly_and_cannot_be_changed_from_outside(store):
    def value():
        return {"z": [(1, 2.0)], 5: {Decimal("1.10")}, "s": "\0\ud800", "n": 2**70, "f": 1e999}

    given = value()
    store.put(NS, "k", given)
    for seen in (given, store.get(NS, "k").value, store.search(NS)[0].value):
        seen["z"].clear()
    assert repr(store.get(NS, "k").value) == repr(value())


@pytest.mark.parametrize(
    "field",
    [
        *([1, 1.0, True, None, b"b", {"z": {}, "a": []}], 2**64 - 1, 2**64, "\ud800", -0.0),
        *((1,), bytearray(b"b"), OrderedDict(a=1), HTTPStatus.OK, {HTTPMethod.GET: 1}, {1: 2}),
    ],
    ids=ascii,
)
def test_what_only_resembles_json_keeps_its_type(store, field):
    store.put(NS, "k", {"field": [field]})
    assert repr(store.get(NS, "k").value) == repr({"field": [field]})


def test_a_value_that_contains_itself_is_refused(store):
    value = {}
    value["a"] = value["b"] = value
    with pytest.raises(UnstorableError, match="contains itself"):
        store.put(NS, "k", value)


def test_reads_in_a_batch_precede_its_writes_and_the_last_write_wins(store):
    ops = [PutOp(NS, "k", {"n": 1}), GetOp(NS, "k"), PutOp(NS, "k", {"n": 2}), SearchOp(NS)]
    assert store.batch([*ops, ListNamespacesOp()]) == [None, None, None, [], []]
    assert store.get(NS, "k").value == {"n": 2}


@pytest.mark.parametrize(
    ("op", "error"),
    [
        (PutOp(NS, "b", {"client": object()}), UnstorableError),
        (PutOp(NS, "b", "text"), TypeError),
        (PutOp(NS, "b", {}, ttl=-1), ValueError),
        (PutOp((), "b", {}), InvalidNamespaceError),
        (PutOp("users", "b", {}), InvalidNamespaceError),
        (GetOp(("users.u1",), "b"), InvalidNamespaceError),
        (SearchOp(("",)), InvalidNamespaceError),
        (SearchOp((1,)), InvalidNamespaceError),
        (SearchOp(NS, limit=-1), ValueError),
        (SearchOp(NS, {"n": {"$in": [1]}}), ValueError),
        (SearchOp(NS, {"n": {"$gt": None}}), ValueError),
        ("get", ValueError),
    ],
)
def test_a_bad_operation_stops_its_whole_batch(store, op, error):
    with pytest.raises(error):
        store.batch([PutOp(NS, "a", {}), op])
    assert store.search(()) == []


def test_text_stays_text(store):
    texts = [
        "a",
        "A",
        "ab",
        "a/",
        "a-",
        "a%",
        "a_",
        "%",
        "_",
        "*",
        "'",
        '"',
        "\\",
        "é",
        ":now",
        "{",
    ]
    for text in texts:
        store.put((text, "x"), text, {text: text, "a.b": text, "a": {"b": "other"}} | {text: text})
    for text in texts:
        assert keys(store.search((text,))) == [text]
        assert keys(store.search((), filter={text: text})) == [text]
        assert keys(store.search((), filter={"a.b": text})) == [text]
    assert store.list_namespaces(prefix=("a",)) == [("a", "x")]
    assert store.list_namespaces() == sorted((text, "x") for text in texts)


FIELDS = {
    "one": 1, "float": 1.0, "true": True, "ten": 10, "numeral": "5", "word": "x\0", "none": None,
    "list": [1, "a"], "dict": {"a": 1, "b": 2.5}, "date": date(2030, 1, 2),
}  # fmt: skip


def test_filters_mean_the_same_everywhere(store):
    store.batch([PutOp(NS, name, {"f": field}) for name, field in FIELDS.items()])
    store.put(NS, "absent", {})
    for wanted, expected in [
        (1, "one float"),
        (True, "true"),
        (None, "none absent"),
        ("x\0", "word"),
        ([1.0, "a"], "list"),
        ([1], ""),
        ({"a": 1}, "dict"),
        ({"0": 1}, ""),
        ({"b": {"$gt": 2}}, "dict"),
        ({"$eq": {"a": 1}}, ""),
        ({"$eq": {"b": 2.5, "a": 1}}, "dict"),
        ({"$ne": 1}, "true ten numeral word none list dict date absent"),
        ({"$gt": 1}, "ten numeral"),
        ({"$gt": "9"}, "ten"),
        ({"$lt": 2**70}, "one float ten numeral"),
        ({"$gte": 1, "$lt": 5}, "one float"),
        ({"$gt": date(2030, 1, 1), "$lte": "2030-12-31"}, "date"),
    ]:
        found = store.search(NS, filter={"f": wanted}, limit=99)
        assert keys(found) == sorted(expected.split()), wanted


def test_pages_cover_a_search_once(store):
    store.batch([PutOp(NS[: 1 + n % 2], str(n), {}) for n in range(25)])
    pages = [store.search(NS[:1], limit=4, offset=start) for start in range(0, 28, 4)]
    found = [int(item.key) for page in pages for item in page]
    oldest_first = [*range(0, 25, 2), *range(1, 25, 2)]
    assert found == (oldest_first if isinstance(store, InMemoryStore) else list(range(25))[::-1])


def test_answers_match_langgraph(store):
    rng, oracle = random.Random(7), OracleStore()

    def path(least, labels=("a", "ab", "b")):
        return tuple(rng.choices(labels, k=rng.randint(least, 3)))

    for _ in range(150):
        item = path(1), rng.choice("xyz"), {"n": rng.randint(0, 5), "d": {"t": rng.choice("pq")}}
        prefix, sign = path(0), rng.choice(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"])
        wanted = rng.choice([None, {"n": {sign: 3}}, {"d": {"t": "p"}, "n": 2}])
        listing = {
            "prefix": path(0, "ab*")[:2],
            "suffix": path(0, "ab*")[:1],
            "max_depth": rng.choice([None, 1, 2]),
            "offset": rng.randint(0, 1),
            "limit": 5,
        }
        answers = []
        for each in (store, oracle):
            each.put(*item)
            found = each.search(prefix, filter=wanted, limit=999)
            answers.append(
                ({(i.namespace, i.key): i.value for i in found}, each.list_namespaces(**listing))
            )
        assert answers[0] == answers[1]


def test_expired_items_are_never_returned(open_store, pass_minutes):
    store = open_store(ttl={"default_ttl": 10})
    store.put(NS, "brief", {})
    store.put(("kept",), "kept", {}, ttl=None)
    created = store.get(NS, "brief").created_at
    pass_minutes(11)
    assert store.get(NS, "brief") is None
    assert (keys(store.search(())), store.list_namespaces()) == (["kept"], [("kept",)])
    store.put(NS, "brief", {})
    assert store.get(NS, "brief").created_at > created
    pass_minutes(11)
    store.put(("kept",), "kept", {}, ttl=None)
    pass_minutes(-11)  # Revives whatever that write did not sweep.
    assert keys(store.search(())) == ["kept"]


def test_reading_refreshes_unless_told_not_to(store, pass_minutes):
    for key in ("got", "found", "peeked"):
        store.put(NS, key, {"key": key}, ttl=10)
    pass_minutes(6)
    store.get(NS, "got")
    store.search(NS, filter={"key": "found"})
    store.get(NS, "peeked", refresh_ttl=False)
    pass_minutes(6)
    assert keys(store.search(NS)) == ["found", "got"]


def test_overlapping_batches_each_apply_whole(store):
    def write(n):
        order = random.Random(n).sample(range(8), 8)
        store.batch([PutOp(NS, str(key), {"n": n}) for key in order])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(24)))
    assert len({item.value["n"] for item in store.search(NS)}) == 1


def test_a_subclass_needs_only_batch():
    class Echo(BaseStore):
        def batch(self, ops):
            return list(ops)

        async def abatch(self, ops):
            return list(ops)

    assert Echo().get(NS, 5) == GetOp(NS, "5", True)
    with pytest.raises(NotImplementedError, match="TTL"):
        Echo().put(NS, "k", {}, ttl=1)
