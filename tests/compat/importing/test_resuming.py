"""A thread that LangGraph left halfway has the same history here, and ends the same way."""

import sqlite3
from contextlib import closing, contextmanager, suppress
from functools import partial

import pytest
from pydantic import ValidationError

from stepgraph.checkpoint.location import open_saver
from stepgraph.compat.importing import Outcome, import_database
from tests.compat.importing.programs import LOOSE, PROGRAMS, Loose, loose_state
from tests.compat.importing.support import Engine, history_of, langgraph_saver, on, plain, seen_in

THREAD = on("thread")


class Side:
    """One engine's run of a program."""

    def __init__(self, package, name, saver=None):
        self.engine = Engine(package)
        self.program = PROGRAMS[name](self.engine)
        graph = self.program.graph
        self.graph = graph.compile() if hasattr(graph, "compile") else graph
        self.graph.checkpointer = saver

    def make(self, calls, **options):
        self.engine.done.clear()
        invoke = partial(self.graph.invoke, **options)
        results = [c(self.graph, THREAD) if callable(c) else invoke(c, THREAD) for c in calls]
        return plain(results, with_ids=False), sorted(map(str, self.engine.done))

    def final_state(self):
        values = plain(self.graph.get_state(THREAD).values, with_ids=False)
        if isinstance(values, dict):  # The two agents' middleware keep different private keys.
            return {key: value for key, value in values.items() if not key.startswith("hitl_")}
        return values


def check(name, source, target, *, meanwhile=None, with_graph=False, **options):
    with langgraph_saver(source) as saver:
        theirs, ours = Side("langgraph", name, saver), Side("stepgraph", name)
        theirs.make(theirs.program.before, **options)
        copy = meanwhile(source) if meanwhile else source
        graphs = [ours.graph] if ours.program.needs_graph or with_graph else []
        report = import_database(copy, target, graphs=graphs)
        assert report.threads.not_carried == {}
        assert report.threads.outcomes == {Outcome.COPIED: 1}
        assert not report.remarks
        with open_saver(target, create=False) as ours.graph.checkpointer:
            if "error_handler" not in name:  # whose question LangGraph's snapshots leave out
                assert history_of(ours.graph, THREAD) == history_of(theirs.graph, THREAD)
                head = seen_in(theirs.graph.get_state(THREAD), with_ids=False)
                assert seen_in(ours.graph.get_state(THREAD), with_ids=False) == head
            assert ours.make(ours.program.after) == theirs.make(theirs.program.after)
            assert ours.final_state() == theirs.final_state()


@pytest.mark.parametrize("name", PROGRAMS)
def test_within_one_database(name, location):
    check(name, location, location)


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "forks"])
def test_stored_only_at_exit(name, tmp_path):
    check(name, str(tmp_path / "old.db"), tmp_path / "new.db", durability="exit")


def without_task_paths(source):
    with closing(sqlite3.connect(source)) as conn, closing(sqlite3.connect(source + "2")) as copy:
        conn.backup(copy)
        copy.execute("ALTER TABLE writes DROP COLUMN task_path")
    return source + "2"


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "question_in_a_nested_task"])
def test_stored_by_a_saver_that_kept_no_task_paths(name, tmp_path):
    source, target = str(tmp_path / "old.db"), tmp_path / "new.db"
    first_turn_of_an_entrypoint = name in ("question_in_a_task", "subgraph_in_a_task")
    check(
        name, source, target, meanwhile=without_task_paths, with_graph=first_turn_of_an_entrypoint
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("delta_key", "Key 'log' is a DeltaChannel"),
        ("command_with_an_update", "Command(update=...)"),
        ("question_in_a_task", "@entrypoint"),
    ],
)
def test_what_needs_the_graph_is_refused_without_it(name, reason, tmp_path):
    source, target = str(tmp_path / "old.db"), tmp_path / "new.db"
    with langgraph_saver(source) as saver:
        theirs = Side("langgraph", name, saver)
        theirs.make(theirs.program.before)
    report = import_database(without_task_paths(source), target)
    assert reason in report.threads.not_carried["thread"]
    assert "--graph" in report.threads.not_carried["thread"]
    with open_saver(target) as saver:
        assert saver.head("thread") == 0


def test_a_question_is_not_given_to_a_task_that_may_not_have_asked_it(tmp_path):
    source, name = str(tmp_path / "old.db"), "question_in_a_nested_task"
    with langgraph_saver(source) as saver:
        Side("langgraph", name, saver).make([0])
    graphs = [Side("stepgraph", name).graph]
    report = import_database(without_task_paths(source), tmp_path / "new.db", graphs=graphs)
    assert "which asked" in report.threads.not_carried["thread"]


@pytest.mark.parametrize(
    "name", ["one_question", "finished_siblings", "subgraph", "nested_subgraphs"]
)
def test_an_old_checkpoint_id_and_question_id_take_another_answer(name, tmp_path):
    source = str(tmp_path / "app.db")
    with langgraph_saver(source) as saver:
        theirs, ours = Side("langgraph", name, saver), Side("stepgraph", name)
        theirs.make(theirs.program.before[:1])
        paused = theirs.graph.get_state(THREAD)
        wanted = theirs.make([theirs.engine.Command(resume="original")])
    import_database(source, source)
    with open_saver(source) as ours.graph.checkpointer:
        answer = ours.engine.Command(resume={paused.interrupts[0].id: "other"})
        found = ours.make([lambda graph, _: graph.invoke(answer, paused.config)])
    assert repr(found) == repr(wanted).replace("original", "other")


@contextmanager
def imported(name, tmp_path, calls=None):
    source = str(tmp_path / "app.db")
    with langgraph_saver(source) as saver, open_saver(source, beside_langgraph=True) as new:
        theirs, ours = Side("langgraph", name, saver), Side("stepgraph", name, new)
        theirs.make(calls(theirs.engine) if calls else theirs.program.before)
        yield theirs, ours, import_database(source, source)


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["nested_subgraphs", "several_tool_calls", "tasks_in_a_node"])
async def test_a_pruned_import_resumes_on_an_event_loop(name, tmp_path):
    with imported(name, tmp_path) as (theirs, ours, _):
        ours.graph.checkpointer.prune(["thread"])
        result = await ours.graph.ainvoke(*ours.program.after, THREAD)
        assert ([plain(result, with_ids=False)], ours.engine.done) == theirs.make(
            theirs.program.after
        )


def test_a_finished_subgraph_is_replayed_from_its_middle(tmp_path):
    def calls(e):
        return [{}, e.Command(resume="old")]

    with imported("subgraph", tmp_path, calls) as (_, ours, _):
        outer = next(s for s in ours.graph.get_state_history(THREAD) if s.next == ("inner",))
        inner = next(
            s for s in ours.graph.get_state_history(outer.tasks[0].state) if s.next == ("ask",)
        )
        assert ours.graph.invoke(None, inner.config)["__interrupt__"][0].value == "q"
        result = ours.graph.invoke(ours.engine.Command(resume="new"), THREAD)
    assert [message.text for message in result["messages"]] == ["first", "one", "new"]
    assert ours.engine.done == []


def test_an_update_that_cannot_be_shown_without_the_graph_is_remarked_on(tmp_path):
    def calls(e):
        return [{}, e.Command(resume="1", update={"log": ["update"]})]

    with imported("earlier_command_with_an_update", tmp_path, calls) as (theirs, ours, report):
        assert list(report.remarks.values()) == [["thread"]]
        assert history_of(ours.graph, THREAD) != history_of(theirs.graph, THREAD)
        place = tmp_path / "app.db"
        assert import_database(place, place).threads.outcomes == {Outcome.UNCHANGED: 1}
        assert not import_database(place, place, graphs=[ours.graph]).remarks
        assert history_of(ours.graph, THREAD) == history_of(theirs.graph, THREAD)
        assert import_database(place, place).threads.outcomes == {Outcome.UNCHANGED: 1}


@contextmanager
def loose_thread(folder, engine, **changes):
    location, langgraph = str(folder / "app.db"), Engine("langgraph")
    with langgraph_saver(location) as saver:
        theirs = loose_state(langgraph).compile(checkpointer=saver, interrupt_before=["ask"])
        with suppress(ValidationError):  # which LangGraph raises after it has stored the value
            theirs.invoke(LOOSE | changes, THREAD)
    import_database(location, location)
    with open_saver(location) as saver:
        yield loose_state(engine).compile(checkpointer=saver)


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("start", ["resume", "new turn", "edit", "replay"])
def test_pydantic_state_is_validated_once_after_an_import(start, durability, tmp_path):
    with loose_thread(tmp_path, engine := Engine("stepgraph")) as graph:
        config = graph.get_state(THREAD).config if start == "replay" else THREAD
        if start == "edit":
            graph.update_state(THREAD, {"count": 5})
        graph.invoke({"count": 5} if start == "new turn" else None, config, durability=durability)
        for answer in "ab":
            graph.invoke(engine.Command(resume=answer), THREAD, durability=durability)
    assert engine.done == [repr(Loose(**LOOSE))] * 3


def test_an_imported_value_that_the_state_refuses_can_be_mended(tmp_path):
    with loose_thread(tmp_path, engine := Engine("stepgraph"), count="five") as graph:
        graph.update_state(THREAD, {"count": 5})
        graph.invoke(None, THREAD)
    assert engine.done == [repr(Loose(**LOOSE))]
