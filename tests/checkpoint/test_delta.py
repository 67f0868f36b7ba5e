import copy
import random

import pytest

from stepgraph.checkpoint.codec import dumps, freeze, loads
from stepgraph.checkpoint.delta import (
    appended,
    appending,
    apply,
    apply_all,
    diff,
    replaced,
    replacing,
)
from stepgraph.errors import CorruptDataError

ATOMS = [None, 0, 1, 1.0, True, False, 0.0, -0.0, float("nan"), "", "a", "\ud800", b"a", 2**70]


def random_value(rng, depth=3):
    if not depth or rng.random() < 0.4:
        return rng.choice([*ATOMS, rng.randrange(50)])
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(7))]
    return rng.choice([list, list, tuple, lambda items: dict(enumerate(items))])(items)


def mutate(rng, value):
    if type(value) is dict:
        return {
            k: mutate(rng, v) if rng.random() < 0.3 else v
            for k, v in value.items()
            if rng.random() < 0.9
        }
    if type(value) is list:
        value = [mutate(rng, item) if rng.random() < 0.2 else item for item in value]
        start = rng.randint(0, len(value))
        value[start : start + rng.randrange(3)] = [random_value(rng, 2)] * rng.randrange(3)
        if rng.random() < 0.1:
            rng.shuffle(value)
        return [*value[rng.randrange(2) :], random_value(rng, 2)]
    return value + "x" if type(value) is str else random_value(rng, 2)


def test_any_history_replays_exactly_and_changes_no_input():
    rng = random.Random(0)
    for _ in range(600):
        value = random_value(rng)
        first = tree = freeze(value)
        deltas, trees = [], [(first, dumps(first))]
        for _ in range(8):
            value = mutate(rng, value)
            new = freeze(value)
            delta = diff(tree, new)
            assert (delta is None) == (dumps(tree) == dumps(new))
            if delta is not None:
                deltas.append(loads(dumps(delta)))
                tree = apply(tree, delta)
                trees.append((tree, dumps(tree)))
            assert dumps(tree) == dumps(new)
        stored = dumps(deltas)
        assert dumps(apply_all(first, deltas)) == dumps(tree)
        assert dumps(deltas) == stored
        assert all(dumps(tree) == data for tree, data in trees)


def test_equal_is_not_the_same():
    for i, a in enumerate(ATOMS):
        for j, b in enumerate(ATOMS):
            assert (diff(freeze([[a]]), loads(dumps(freeze([[b]])))) is None) == (i == j)


ROWS = [{"n": n, "text": f"row {n} " * 5} for n in range(500)]
TABLE = {f"key {n}": n % 3 for n in range(500)}
BITS = random.Random(0).choices([0, 1], k=2000)
PULSE = ([0] * 300 + [1]) * 5
CHANGES = {
    "append": (ROWS, [*ROWS, 1]),
    "text": ("a" * 999, "a" * 999 + "b"),
    "new key": (TABLE, {**TABLE, "z": 1}),
    "two keys": (TABLE, {**TABLE, "key 3": 9, "key 400": 9}),
    "lost key": (TABLE, {k: v for k, v in TABLE.items() if k != "key 7"} | {"z": 0}),
    "edit": (ROWS, [*ROWS[:9], {**ROWS[9], "n": -1}, *ROWS[10:], 1]),
    "removal": (ROWS, ROWS[:100] + ROWS[101:300] + ROWS[302:]),
    "window": (ROWS, [*ROWS[1:], 1]),
    "window under a heading": (ROWS, [ROWS[0], *ROWS[3:], 1, 2]),
    "window of repeats": (BITS, [*BITS[1:], 1]),
    "window of runs": (PULSE, [*PULSE[1:], 0]),
    "set": (set(range(0, 999, 2)), {*range(0, 999, 2), 501}),
    "moved window": ({"a": 1, "b": ROWS}, {"b": [*ROWS[1:], 1]}),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: {"a": [0, {"b": v}], "c": ROWS}])
def test_a_small_change_is_a_small_delta(name, wrap):
    old, new = (freeze(wrap(value)) for value in CHANGES[name])
    delta = diff(old, new)
    assert len(dumps(delta)) < 60
    assert apply(old, delta) == new


def test_shorthands():
    old = freeze([[1]])
    assert appended(diff(old, freeze([[1], 2]))) == [2]
    assert appended(diff(freeze([]), freeze([2]))) == [2]
    assert appended(diff("a", "ab")) is None
    assert apply(old, appending([2]))[1] is old[1]
    assert replaced(replacing(old))
    assert not replaced(appending([]))


def test_a_bad_delta_is_corrupt_data():
    rng, refused = random.Random(0), 0

    def junk(depth):
        if not depth or rng.random() < 0.3:
            return rng.choice([0, 1, 2, 3, -1, 99, None, "a", b"a", 1.5])
        return [rng.randrange(3), *(junk(depth - 1) for _ in range(rng.randrange(3)))]

    tree = freeze(["a", [1], {"k": b"v"}])
    before = copy.deepcopy(tree)
    for _ in range(5000):
        try:
            apply_all(tree, [junk(4), junk(4)])
        except CorruptDataError:
            refused += 1
    assert refused > 1000
    assert tree == before
