"""A process is killed at a random moment. STEPGRAPH_KILLS=200 does that 200 times a database."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import ThreadConflictError
from tests.durability import victim

KILLS = int(os.environ.get("STEPGRAPH_KILLS", "8"))


@pytest.fixture
def kill(location):
    command = [sys.executable, victim.__file__, location]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, **pipes) as parent:

        def kill(thread_id, durability, diary, pieces, delay):
            """Start a job, and kill it `delay` after it has begun so many pieces."""
            diary.write_text("")
            print(thread_id, durability, diary, file=parent.stdin)
            child, deadline = int(parent.stdout.readline()), time.monotonic() + 30
            try:
                while len(diary.read_text().split()) < pieces:
                    assert time.monotonic() < deadline, "the job did not get that far"
                    time.sleep(0.0005)
                time.sleep(delay)
            finally:
                os.kill(child, signal.SIGKILL)
                parent.stdout.readline()
                print(file=parent.stdin)
            return diary.read_text().split()

        yield kill


def in_flight(begun):
    """The last piece of each lane, in the last step that was begun."""
    round, lane, _ = begun[-1].split(".")
    if lane == "whole":
        return {begun[-1]}
    pieces = [name.split(".") for name in begun]
    lanes = {piece[1]: piece for piece in pieces if piece[0] == round and piece[1] != "whole"}
    return {".".join(piece) for piece in lanes.values()}


def finish(saver, config, diary):
    graph = victim.build(saver, diary)
    try:
        return graph.invoke(None if graph.get_state(config).created_at else {"round": 0}, config)
    except ThreadConflictError:  # the server was still committing the dead process's last rows
        return None


def history(saver, config):
    return [(s.values, s.next) for s in victim.build(saver, len).get_state_history(config)]


def test_a_killed_run_resumes_to_the_right_state(location, kill, tmp_path):
    undisturbed, pieces, config = InMemorySaver(), [], {"configurable": {"thread_id": "t"}}
    expected = finish(undisturbed, config, pieces.append)
    steps = history(undisturbed, config)
    chance, repeats = random.Random(0), Counter()
    with open_saver(location) as saver:
        for number in range(KILLS):
            durability = ("sync", "async", "sync", "sync", "async", "sync", "sync", "exit")[
                number % 8
            ]
            moment = chance.randrange(1, len(pieces)), chance.uniform(0, 0.004)
            begun = kill(f"t{number}", durability, tmp_path / "diary", *moment)
            config, result = {"configurable": {"thread_id": f"t{number}"}}, None
            while result is None:
                resumed = []
                result = finish(saver, config, resumed.append)
            assert result == expected
            assert len(resumed) == len(set(resumed))
            assert {*begun, *resumed} == set(pieces)
            again = set(begun) & set(resumed)
            repeats[durability] += len(again)
            if durability == "sync":
                assert again <= in_flight(begun)
            if durability != "exit":
                assert without_cards(history(saver, config)) == without_cards(steps)
    print(f"{KILLS} kills; pieces that ran again: {dict(repeats)}")


def without_cards(steps):
    """A step that was cut short keeps the edits in place that its finished tasks had made."""
    return [({**values, "cards": None}, next) for values, next in steps]
