"""What is particular to SQLite: connections, files and disks."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import aiosqlite
import pytest

from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.sqlite import SqliteSaver
from stepgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from stepgraph.errors import CorruptDataError, StorageError

ONE, TWO = Row("", 1, b"one"), Row("", 2, b"two")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my threads #1?.db"


def stored(path):
    with open_saver(path, create=False) as saver:
        return saver.read_on("t", "", 0, 10**6)


def test_a_connection_serves_any_thread_and_leaves_one_whole_file(path):
    with closing(sqlite3.connect(path)) as conn, ThreadPoolExecutor(1) as other:
        saver = SqliteSaver(conn)
        other.submit(saver.append, "t", 0, [ONE]).result()
    assert os.listdir(path.parent) == [path.name]
    assert stored(path) == [ONE]


def test_a_connection_to_memory_is_shared_whatever_its_row_factory():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as conn:
        conn.row_factory = lambda cursor, row: {"row": row}
        SqliteSaver(conn).append("t", 0, [ONE, TWO])
        assert SqliteSaver(conn).read_back("t", "", None, 9) == [TWO, ONE]


def test_the_owners_transaction_is_never_committed():
    with closing(sqlite3.connect(":memory:")) as conn:
        saver = SqliteSaver(conn)
        saver.setup()
        conn.execute("CREATE TABLE mine (n)")
        conn.execute("INSERT INTO mine VALUES (1)")
        with pytest.raises(StorageError, match="transaction open"):
            saver.append("t", 0, [ONE])
        conn.rollback()
        assert conn.execute("SELECT * FROM mine").fetchall() == []


async def test_async_ways_in(path):
    async with aiosqlite.connect(path) as conn:
        saver = AsyncSqliteSaver(conn)
        await saver.setup()
        saver.append("t", 0, [ONE])
    async with AsyncSqliteSaver.from_conn_string(str(path)) as saver:
        saver.append("t", 1, [TWO])
    assert stored(path) == [ONE, TWO]


@pytest.mark.parametrize("level", [None, 1, 3])
def test_the_sync_setting_is_the_owners(path, level):
    with closing(sqlite3.connect(path)) as conn:
        if level is not None:
            conn.execute(f"PRAGMA synchronous = {level}")
        expected = conn.execute("PRAGMA synchronous").fetchall()
        assert SqliteSaver(conn)._db.query("PRAGMA synchronous") == expected


def test_many_rows_take_one_statement_or_as_few_as_fit():
    with closing(sqlite3.connect(":memory:")) as conn:
        saver, seen = SqliteSaver(conn), []
        rows = [Row("", n, b"x") for n in range(1, 201)]
        conn.set_trace_callback(seen.append)
        saver.append("one", 0, rows)
        assert sum(sql.startswith("INSERT INTO stepgraph_rows") for sql in seen) == 1
        conn.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 30)
        saver.append("t", 0, rows)
        assert saver.read_on("t", "", 0, 999) == rows


def test_a_file_that_is_no_database_is_left_alone(path):
    text = b"name,miles\n" * 500
    path.write_bytes(text)
    with closing(sqlite3.connect(path)) as conn:
        for source in (path, conn):
            with pytest.raises(StorageError, match=r"not a database.*Check the path"):
                SqliteSaver(source).append("t", 0, [ONE])
    assert (path.read_bytes(), os.listdir(path.parent)) == (text, [path.name])


def test_a_truncated_file_is_reported_and_left_alone(path):
    with open_saver(path) as saver:
        saver.append("t", 0, [Row("", n, bytes(1000)) for n in range(1, 100)])
    os.truncate(path, path.stat().st_size // 2)
    before = path.read_bytes()
    with pytest.raises(CorruptDataError, match="backup"):
        stored(path)
    assert path.read_bytes() == before


def test_a_full_database_keeps_what_it_had(path):
    with open_saver(path) as saver:
        saver.append("t", 0, [ONE])
        saver._db.query("PRAGMA max_page_count = 20")
        with pytest.raises(StorageError, match=r"full.*Nothing was written"):
            saver.append("t", 1, [TWO, Row("", 3, bytes(1_000_000))])
        saver.append("t", 1, [TWO])
    assert stored(path) == [ONE, TWO]


FILL_THE_DISK = """
import resource, sys
from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.sqlite import SqliteSaver
from stepgraph.errors import StorageError
saver = SqliteSaver(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
try:
    for head in range(1000):
        saver.append("t", head, [Row("", head + 1, bytes(9000))])
except StorageError as error:
    print(head, error)
"""


def test_a_write_that_the_system_refuses_loses_no_earlier_one(path):
    said = subprocess.check_output([sys.executable, "-c", FILL_THE_DISK, path], text=True)
    assert "space" in said
    assert 0 < len(stored(path)) == int(said.split()[0])


def test_erased_rows_leave_no_trace_in_the_files(path):
    with open_saver(path) as saver:
        saver.append("t", 0, [Row("", 1, b"a private remark")])
        saver.erase("t")
        assert not any(b"private" in file.read_bytes() for file in path.parent.iterdir())


def test_a_mistaken_location_is_named_and_creates_nothing(path):
    for location, cause in [
        ("sqlite:///threads.db", "plain path"),
        ("", "empty"),
        (path / "no" / "folder.db", "path exists"),
    ]:
        with pytest.raises(StorageError, match=cause), open_saver(location):
            pass
    with pytest.raises(StorageError, match="path exists"), open_saver(path, create=False):
        pass
    assert os.listdir(path.parent) == []


OUTLIVE_THE_PARENT = """
import os, sys
from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.sqlite import SqliteSaver
saver = SqliteSaver(sys.argv[1])
saver.append("t", 0, [Row("", 1, b"one")])
parent_gone, parent_alive = os.pipe()
if os.fork():
    saver.close()
else:
    os.close(parent_alive)
    os.read(parent_gone, 1)
    saver.append("t", 1, [Row("", 2, b"two")])
os._exit(0)
"""


def test_a_forked_worker_loses_nothing_when_its_parent_closes(path):
    subprocess.check_output([sys.executable, "-c", OUTLIVE_THE_PARENT, path])
    assert stored(path) == [ONE, TWO]
