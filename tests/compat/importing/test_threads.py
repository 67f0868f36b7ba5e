"""What an import reads, keeps, refuses and repeats."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy
import psycopg
import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import _TranscriptRef
from pydantic import SecretStr

from benchmarks.importing import measure
from stepgraph.checkpoint.codec import thaw
from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.log.reading import Reader
from stepgraph.checkpoint.log.writing import Log
from stepgraph.checkpoint.serde import encrypted
from stepgraph.compat.importing import Outcome, import_database
from stepgraph.compat.importing.source import open_source
from stepgraph.errors import StorageError, UnknownClassError
from tests.compat.importing.programs import Colour, asks, chain, writes
from tests.compat.importing.support import Engine, langgraph_saver, on

THEIRS, OURS = Engine("langgraph"), Engine("stepgraph")
KEY = b"0123456789abcdef"


@pytest.fixture
def target(tmp_path):
    return str(tmp_path / "target.db")


def approval(e, saver):
    return chain(e, a=writes(e, "a"), ask=asks(e, "q")).compile(checkpointer=saver)


def run_there(source, *threads, input=None, serde=None):
    with langgraph_saver(source, serde) as saver:
        for thread in threads:
            config = on(thread) if isinstance(thread, str) else thread
            approval(THEIRS, saver).invoke(input or {"note": "private words"}, config)


def run_here(target, thread, input, serde=None):
    with open_saver(target, serde=serde) as saver:
        return approval(OURS, saver).invoke(input, on(thread))


def state_here(target, thread):
    with open_saver(target) as saver:
        return approval(OURS, saver).get_state(on(thread))


def all_rows(target):
    with closing(sqlite3.connect(target)) as conn:
        return conn.execute("SELECT * FROM stepgraph_rows").fetchall()


def holding(e, saver, value=None):
    schema = TypedDict("Holder", {"value": Any})  # noqa: UP013
    return chain(e, schema, put=lambda state: {"value": value}).compile(checkpointer=saver)


def test_many_threads_are_equal_at_every_checkpoint_and_smaller(location, target):
    figures = measure(location, target, threads=12)
    assert figures.checkpoints > 150
    assert figures.resumed > 0
    assert figures.bytes_after < figures.bytes_before / 2


def test_from_sqlite_to_postgres(target, postgres_url):
    run_there(target, "t")
    assert import_database(target, postgres_url).complete
    assert run_here(postgres_url, "t", OURS.Command(resume="yes"))["log"] == ["a", "q=yes"]


def test_the_connection_to_the_source_cannot_write(location):
    run_there(location, "t")
    with closing(open_source(location)) as source, source.snapshot():  # noqa: SIM117
        with pytest.raises(StorageError, match=r"read-?only"):
            list(source.rows("DELETE FROM checkpoints RETURNING 1"))


def test_a_sqlite_source_keeps_its_bytes(tmp_path, target):
    source = tmp_path / "odd ?name#%.db"
    run_there(str(source), "t")
    before = source.read_bytes(), source.stat().st_mtime_ns
    assert import_database(source, target).threads.outcomes == {Outcome.COPIED: 1}
    assert (source.read_bytes(), source.stat().st_mtime_ns) == before


def test_a_role_that_may_only_select_is_enough(postgres_url, target):
    run_there(postgres_url, "t")
    role = f"reader_{postgres_url.rpartition('/')[2]}"
    with psycopg.connect(postgres_url, autocommit=True) as conn:
        conn.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'throwaway'")
        conn.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    url = f"postgresql://{role}:throwaway@{postgres_url.partition('@')[2]}"
    assert import_database(url, target).threads.outcomes == {Outcome.COPIED: 1}


def test_metadata_is_dropped_unless_it_is_named(location, target):
    run_there(location, on("t", api_key="sk-secret") | {"metadata": {"team": "blue"}})
    assert import_database(location, target).dropped_labels == {"api_key", "team"}
    assert state_here(target, "t").metadata == {"source": "loop", "step": 1, "parents": {}}
    assert import_database(location, target, keep_labels=["team"]).dropped_labels == {"api_key"}
    assert state_here(target, "t").metadata["team"] == "blue"
    assert b"blue" in repr(all_rows(target)).encode()
    assert b"sk-secret" not in repr(all_rows(target)).encode()


def test_a_stopped_import_goes_on_where_it_stopped(location):
    run_there(location, "a", "b", "c")

    def stop(kind, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_database(location, location, progress=stop)
    outcomes = import_database(location, location).threads.outcomes
    assert outcomes == {Outcome.UNCHANGED: 2, Outcome.COPIED: 1}


def test_a_thread_that_is_stopped_halfway_is_not_there_at_all(location, monkeypatch):
    def stop(*args):
        raise KeyboardInterrupt

    run_there(location, "t")
    with monkeypatch.context() as patch:
        patch.setattr("stepgraph.compat.importing.ledger.record", stop)
        with pytest.raises(KeyboardInterrupt):
            import_database(location, location)
    assert state_here(location, "t").values == {}
    assert import_database(location, location).threads.outcomes == {Outcome.COPIED: 1}


def test_a_rerun_follows_the_source_and_never_undoes_the_target(location):
    run_there(location, "there", "here", "both", "deleted")
    import_database(location, location)
    run_there(location, "there", "both", input=THEIRS.Command(resume="old"))
    for thread in ("here", "both"):
        run_here(location, thread, OURS.Command(resume="new"))
    with open_saver(location) as saver:
        saver.delete_thread("deleted")
    report = import_database(location, location)
    assert report.threads.outcomes == {Outcome.COPIED: 1, Outcome.MOVED_ON: 2}
    assert list(report.threads.not_carried) == ["both"]
    assert state_here(location, "there").values["log"] == ["a", "q=old"]
    assert state_here(location, "here").values["log"] == ["a", "q=new"]
    assert state_here(location, "both").values["log"] == ["a", "q=new"]
    assert state_here(location, "deleted").values == {}


def test_a_thread_of_the_same_id_is_not_overwritten(tmp_path, target):
    one, two = str(tmp_path / "one.db"), str(tmp_path / "two.db")
    run_there(one, "imported")
    run_there(two, "imported", "native")
    run_here(target, "native", {})
    import_database(one, target)
    before = all_rows(target)
    assert import_database(two, target).threads.not_carried.keys() == {"imported", "native"}
    assert all_rows(target) == before


def test_rows_that_do_not_read_back_are_not_kept(tmp_path, target, monkeypatch):
    source = str(tmp_path / "source.db")
    run_there(source, "t")
    step = Log.step
    monkeypatch.setattr(Log, "step", lambda log, checkpoint, *rest: step(log, checkpoint, {}))
    assert "did not read back" in import_database(source, target).threads.not_carried["t"]
    assert all_rows(target) == []


def test_an_encrypted_source_needs_its_key_and_stays_encrypted(location, target):
    run_there(location, "t", serde=EncryptedSerializer.from_pycryptodome_aes(key=KEY))
    assert "Set LANGGRAPH_AES_KEY" in import_database(location, target).threads.not_carried["t"]
    report = import_database(location, target, key=KEY[::-1])
    assert "cannot be decrypted" in report.threads.not_carried["t"]
    assert import_database(location, target, key=KEY).complete
    assert "private words" not in repr(all_rows(target))
    result = run_here(target, "t", OURS.Command(resume=1), encrypted.EncryptedSerializer(KEY))
    assert result == {"log": ["a", "q=1"], "note": "private words"}


class Tripwire:
    """Unpickling one leaves a file behind."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_what_cannot_be_carried_is_named_and_the_rest_is_copied(location, target, tmp_path):
    values = {
        "pickle": Tripwire(tmp_path / "unpickled"),
        "SecretStr": SecretStr("sk-secret"),
        "TranscriptChannel": _TranscriptRef("elsewhere", 3),
        "fine": numpy.arange(6).reshape(2, 3).T,
    }
    with langgraph_saver(location, JsonPlusSerializer(pickle_fallback=True)) as saver:
        for name, value in values.items():
            holding(THEIRS, saver, value).invoke({}, on(name))
    refused = import_database(location, target).threads.not_carried
    assert refused.keys() == values.keys() - {"fine"}
    assert all(name in reason for name, reason in refused.items())
    assert not (tmp_path / "unpickled").exists()
    with open_saver(target) as saver:
        assert [thread for thread, _ in saver.heads(None, 10)] == ["fine"]
        found = holding(OURS, saver).get_state(on("fine")).values["value"]
    assert found.tolist() == values["fine"].tolist()


def test_a_class_that_the_bytes_name_is_not_imported(tmp_path, target, monkeypatch):
    source = str(tmp_path / "source.db")
    code = "import dataclasses\n@dataclasses.dataclass\nclass Parcel:\n    grams: int\n"
    (tmp_path / "parcels.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with langgraph_saver(source) as saver:
        holding(THEIRS, saver, __import__("parcels").Parcel(5)).invoke({}, on("t"))
    del sys.modules["parcels"]
    assert import_database(source, target).classes == {"parcels.Parcel"}
    with open_saver(target) as saver:
        with pytest.raises(UnknownClassError, match=r"parcels\.Parcel"):
            holding(OURS, saver).get_state(on("t"))
        tree = Reader(saver, "t").latest("").image["value"]
    assert thaw(tree, lenient=True) == {"__class__": "parcels.Parcel", "grams": 5}
    assert "parcels" not in sys.modules


def test_classes_are_found_by_the_short_names_that_langgraph_stores(tmp_path, target):
    from dataclasses import dataclass, field

    @dataclass
    class Local:
        colour: Colour
        twice: int = field(init=False, default=0)

    schema = TypedDict("Holder", {"value": Local})  # noqa: UP013
    value, source = Local(Colour.PAIR), str(tmp_path / "source.db")
    value.twice = 2
    with langgraph_saver(source) as saver:
        holding(THEIRS, saver, value).invoke({}, on("t"))
    import_database(source, target)
    with open_saver(target) as saver:
        graph = chain(OURS, schema, put=lambda state: None).compile(checkpointer=saver)
        assert graph.get_state(on("t")).values == {"value": value}


def test_a_transcript_key_that_was_a_delta_key_is_never_empty(location, target):
    def chat(e, channel, saver=None):
        schema = TypedDict("Chat", {"messages": Annotated[list, channel]})  # noqa: UP013
        return chain(e, schema, idle=lambda state: None).compile(checkpointer=saver)

    said = [HumanMessage("one", id="1"), HumanMessage("two", id="2")]
    with langgraph_saver(location) as saver:
        delta = THEIRS.DeltaChannel(lambda held, batches: [*held, *sum(batches, [])])  # noqa: RUF017
        for message in said:
            chat(THEIRS, delta, saver).invoke({"messages": [message]}, on("t"))
    assert "--graph" in import_database(location, target).threads.not_carried["t"]
    assert import_database(location, target, graphs=[chat(OURS, OURS.TranscriptChannel)]).complete
    with open_saver(target) as saver:
        assert (
            chat(OURS, OURS.TranscriptChannel, saver).get_state(on("t")).values["messages"] == said
        )


def test_a_damaged_thread_does_not_stop_the_others(tmp_path, target):
    source = str(tmp_path / "source.db")
    run_there(source, "cut", "fine")
    with closing(sqlite3.connect(source)) as conn, conn:
        conn.execute(
            "UPDATE checkpoints SET checkpoint = substr(checkpoint, 1, 40) WHERE thread_id = 'cut'"
        )
    report = import_database(source, target)
    assert "damaged" in report.threads.not_carried["cut"]
    assert report.threads.outcomes == {Outcome.COPIED: 1}
