"""What every back end promises."""

import inspect
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stepgraph._db import connect
from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.location import open_saver
from stepgraph.errors import StorageError, ThreadConflictError

A1, B2, A5, A6 = Row("", 1, b"\0one"), Row("sub", 2, b""), Row("", 5, b"five"), Row("", 6, b"six")


def test_an_unknown_thread_is_empty(saver):
    assert saver.head("t") == 0
    assert saver.read_back("t", "", None, 9) == saver.read_on("t", "", 0, 9) == []
    assert saver.namespaces("t") == saver.heads(None, 9) == []
    saver.erase("t")
    saver.erase("t", 0)
    saver.append("t", 0, [])
    saver.rewrite("t", 0, [], [("", 3)])
    assert saver.heads(None, 9) == []


def test_rows_are_read_in_both_directions(saver):
    saver.append("t", 0, [A1, B2])
    saver.append("t", 2, [A5, A6])
    assert saver.head("t") == 6
    assert saver.namespaces("t") == ["", "sub"]
    assert saver.read_back("t", "", None, 2) == [A6, A5]
    assert saver.read_back("t", "", 5, 9) == [A5, A1]
    assert saver.read_on("t", "", 1, 1) == [A5]
    assert saver.read_on("t", "sub", 0, 9) == [B2]
    assert saver.read_back("t", "", None, 0) == []


@pytest.mark.parametrize("stale", [0, 1, 3])
def test_a_stale_writer_changes_nothing(saver, stale):
    saver.append("t", 0, [A1, B2])
    with pytest.raises(ThreadConflictError):
        saver.append("t", stale, [A5])
    with pytest.raises(ThreadConflictError):
        saver.append("t", stale, [])
    with pytest.raises(ThreadConflictError):
        saver.rewrite("t", stale, [A1._replace(data=b"new")], [("sub", 9)])
    with pytest.raises(ThreadConflictError):
        saver.erase("t", stale)
    assert saver.read_on("t", "", 0, 9) + saver.read_on("t", "sub", 0, 9) == [A1, B2]


def test_a_rival_with_the_same_bytes_still_conflicts(saver):
    saver.append("t", 0, [A1])
    with pytest.raises(ThreadConflictError):
        saver.append("t", 0, [A1])


def test_an_erased_thread_cannot_be_continued(saver):
    saver.append("t", 0, [A1])
    saver.erase("t", 1)
    with pytest.raises(ThreadConflictError):
        saver.append("t", 1, [A5])
    saver.append("other", 0, [A6])
    assert saver.read_on("other", "", 0, 9) == [A6]


def test_rewriting_keeps_the_head(saver):
    saver.append("t", 0, [A1, A5, Row("sub", 7, b"last")])
    saver.rewrite("t", 7, [A5._replace(data=b"new")], [("", 5), ("sub", 8)])
    assert saver.read_on("t", "", 0, 9) == [Row("", 5, b"new")]
    assert (saver.head("t"), saver.namespaces("t")) == (7, [""])


def test_large_positions_rows_and_batches(saver):
    rows = [Row("", n, b"x") for n in range(1, 1000)] + [Row("", 2**63 - 1, bytes(3_000_000))]
    saver.append("t", 0, rows)
    assert saver.head("t") == 2**63 - 1
    assert saver.read_back("t", "", None, 2000) == rows[::-1]


def test_ids_are_only_text(saver):
    ids = [
        "",
        " ",
        "%",
        "_",
        "a",
        "A",
        "1",
        "01",
        "NULL",
        "'; --",
        '{"\\,}',
        ":ns",
        "$1",
        "é",
        "🙂",
    ]
    for name in ids:
        saver.append(name, 0, [Row(name, 1, name.encode())])
    for name in ids:
        assert saver.namespaces(name) == [name]
        assert saver.read_on(name, name, 0, 9) == [Row(name, 1, name.encode())]
    listed = saver.heads(None, 1)
    while page := saver.heads(listed[-1][0], 4):
        listed += page
    assert listed == [(name, 1) for name in sorted(ids)]


@pytest.mark.parametrize(
    "name", ["a\0b", "a\ud800", random.Random(0).randbytes(9000).hex()], ids=["nul", "half", "long"]
)
def test_an_odd_id_is_kept_exactly_or_refused(saver, name):
    try:
        saver.append(name, 0, [Row(name, 1, b"x")])
    except StorageError as error:
        refusal = str(error)
    else:
        assert (saver.heads(None, 9), saver.namespaces(name)) == ([(name, 1)], [name])
        assert saver.head("a") == 0
        return
    assert any(cause in refusal for cause in ("NUL", "surrogate", "shorter"))
    assert saver.heads(None, 9) == []


def add_turns(saver, name, count):
    for turn in range(count):
        while True:
            head = saver.head("t")
            try:
                saver.append("t", head, [Row("", head + 1, f"{name}:{turn}".encode())])
                break
            except ThreadConflictError:
                continue


def assert_no_turn_is_lost(saver, writers, count):
    stored = sorted(row.data.decode() for row in saver.read_on("t", "", 0, 10_000))
    assert stored == sorted(f"{name}:{turn}" for name in range(writers) for turn in range(count))


def test_racing_threads_lose_no_turn(saver):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: add_turns(saver, name, 20), range(4)))
    assert_no_turn_is_lost(saver, 4, 20)


RACER = """
import sys
from stepgraph._db import connect
from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.location import open_saver
from stepgraph.errors import ThreadConflictError
connect(sys.argv[1])
print(flush=True)
exec(sys.stdin.read())
with open_saver(sys.argv[1]) as saver:
    add_turns(saver, sys.argv[2], 25)
"""


def test_processes_that_start_together_lose_no_turn(location):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [
        subprocess.Popen([sys.executable, "-c", RACER, location, str(n)], **pipes) for n in range(4)
    ]
    for racer in racers:
        racer.stdout.readline()
        racer.stdout.close()
    for racer in racers:
        racer.stdin.write(inspect.getsource(add_turns))
        racer.stdin.close()
    assert [racer.wait(60) for racer in racers] == [0] * 4
    with open_saver(location) as saver:
        assert_no_turn_is_lost(saver, 4, 25)


def run_sql(location, sql):
    with closing(connect(location)) as db:
        return db.query(sql)


def test_a_newer_format_is_refused_by_name(location):
    with open_saver(location):
        run_sql(location, "UPDATE stepgraph_formats SET version = 2")
    with pytest.raises(StorageError, match=r"format 2.*Upgrade"), open_saver(location):
        pass


def test_langgraph_tables_call_for_an_import(location):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver

    theirs = PostgresSaver if "://" in location else SqliteSaver
    with theirs.from_conn_string(location) as saver:
        saver.setup()
    with pytest.raises(StorageError, match="stepgraph import SOURCE TARGET"), open_saver(location):
        pass
    with open_saver(location, beside_langgraph=True) as saver:
        saver.append("t", 0, [A1])
    with open_saver(location) as saver:
        assert saver.head("t") == 1
    assert run_sql(location, "SELECT count(*) FROM checkpoints") == [(0,)]


def test_an_application_keeps_its_own_tables(location):
    run_sql(location, "CREATE TABLE checkpoints AS SELECT 7 AS miles")
    with pytest.raises(StorageError, match="no stepgraph"), open_saver(location, create=False):
        pass
    with open_saver(location) as saver:
        saver.append("t", 0, [A1])
    assert run_sql(location, "SELECT miles FROM checkpoints") == [(7,)]


def test_a_serializer_that_would_be_ignored_is_refused(location):
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    refusal = pytest.raises(TypeError, match="EncryptedSerializer")
    with refusal, open_saver(location, serde=JsonPlusSerializer()):
        pass


def test_a_closed_saver_says_so(location):
    with open_saver(location) as saver:
        pass
    with pytest.raises(StorageError, match="closed"):
        saver.head("t")
