"""Whatever is done to a thread, each of its checkpoints equals that of a full-copy model."""

import asyncio
import random
from collections import Counter
from contextlib import ExitStack, suppress
from copy import deepcopy

import pytest

from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.log.reading import Reader
from stepgraph.checkpoint.log.records import SNAPSHOT
from stepgraph.graph import START
from stepgraph.types import Command
from tests.properties.thread_model import ASKERS, FAILERS, Broken, Model, World, build
from tests.support.effort import cases

MOVES = 25


class Pair:
    """A real thread and the model, to which the same random things are done."""

    def __init__(self, seed, saver, reopen):
        self.random = random.Random(seed)
        self.saver, self.open = saver, reopen
        self.thread_id = f"thread {seed}"
        self.world, self.model = World(), Model()
        self.graph = build(saver, self.world)
        self.story = []

    @property
    def config(self):
        return {"configurable": {"thread_id": self.thread_id}}

    def move(self):
        moves = [self.turn]
        if self.model.head:
            moves += [self.go_on, self.replay, self.fork, self.edit, self.edit]
            moves += [self.reopen, self.reopen, self.prune, self.copy]
        if self.model.questions():
            moves += [self.answer] * 8
        move = self.random.choice(moves)
        self.story.append(move.__name__)
        move()
        self.compare()

    def turn(self, at=None):
        chance = self.random
        script = {
            "asks": {
                name: chance.randint(1, 2) for name in chance.sample(ASKERS, chance.randint(0, 3))
            },
            "scribbles": chance.sample(("first", "left", "last"), chance.randint(0, 2)),
            "spins": chance.choice([0, 1, 7]),
            "forgets": chance.random() < 0.2,
        }
        input = {"script": script, "log": [chance.choice(["hi", (1, 2.0), {3}, "\ud800"])]}
        if "doc" not in ((at or self.model.head).values if self.model.head else ()):
            input |= {"doc": {}, "scratch": []}
        durability = self.call(deepcopy(input), at)
        self.model.turn(input, at or self.model.head, durability)

    def fork(self):
        self.turn(self.earlier())

    def go_on(self):
        self.model.run(self.model.head, self.call(None))

    def replay(self):
        at = self.earlier()
        self.model.replay(at, self.call(None, at))

    def answer(self):
        asked = sorted(self.graph.get_state(self.config).interrupts, key=lambda q: q.value)
        chosen = self.random.sample(asked, self.random.randint(1, len(asked)))
        answers = {q: self.random.choice([None, False, "yes"]) for q in (q.value for q in chosen)}
        durability = self.call(Command(resume={q.id: answers[q.value] for q in chosen}), fail=False)
        self.model.head.progress.answers |= answers
        self.model.run(self.model.head, durability)

    def edit(self):
        at = self.random.choice([self.model.head, self.earlier()])
        if at.next == (START,):
            return
        as_node = self.random.choice([*at.by, *at.next])
        update = {"log": ["edit"], "page": "edited", "spins": at.values.get("spins", 0)}
        self.story.append((self.model.history.index(at), as_node))
        self.graph.update_state(at.config, deepcopy(update), as_node)
        self.model.edit(at, update, as_node)

    def reopen(self):
        self.saver = self.open()
        self.graph = build(self.saver, self.world)

    def prune(self):
        keep = self.random.choice([1, 2, 5, 12])
        self.story.append(keep)
        dropped = self.saver.prune([self.thread_id], keep_last=keep)
        assert dropped == len(self.model.history[:-keep])
        del self.model.history[:-keep]

    def copy(self):
        old, self.thread_id = self.thread_id, self.thread_id + "+"
        self.saver.copy_thread(old, self.thread_id)
        self.saver.delete_thread(old)

    def earlier(self):
        return self.random.choice(self.model.history)

    def call(self, input, at=None, *, fail=True):
        chance = self.random
        durability = chance.choice(["sync", "async", "exit"])
        failing = chance.choice(FAILERS) if fail and chance.random() < 0.25 else None
        self.world.failing = self.model.world.failing = failing
        config = at.config if at else self.config
        # On an event loop, a failure cancels its siblings at a moment that no model could tell.
        is_async = not failing and chance.random() < 0.3
        self.story.append((input, at and self.model.history.index(at), durability, failing))
        with suppress(Broken):
            if is_async:
                result = asyncio.run(self.graph.ainvoke(input, config, durability=durability))
            else:
                result = self.graph.invoke(input, config, durability=durability)
            vandalise(result)
        return durability

    def compare(self):
        model = self.model
        ran, self.world.ran = Counter(self.world.ran), []
        assert ran == model.take_runs()
        state = self.graph.get_state(self.config)
        assert (state.values, state.next) == model.shown()
        assert sorted(question.value for question in state.interrupts) == model.questions()
        vandalise(state.values)
        history = list(self.graph.get_state_history(self.config))[::-1]
        assert [(s.metadata["step"], s.metadata["source"], s.next) for s in history] == [
            (saved.step, saved.source, saved.next) for saved in model.history
        ]
        for snapshot, saved in zip(history, model.history, strict=True):
            assert snapshot.values == saved.values
            saved.config = snapshot.config
        saved = self.earlier()
        assert self.graph.get_state(saved.config).values == saved.values
        kept = {"configurable": {"thread_id": self.thread_id, "checkpoint_ns": "kept"}}
        assert self.graph.get_state(kept).values.get("visits", 0) == model.visits

    def snapshots(self):
        records = Reader(self.saver, self.thread_id).records("")
        return sum(record.parts[0] == SNAPSHOT for record in records)


def vandalise(values):
    """Nothing that a caller does to a result may change the thread."""
    for value in values.values():
        if isinstance(value, list | dict):
            value.clear()


@pytest.fixture
def reopen(saver, request, tmp_path):
    """Gives the same database through a saver that remembers nothing."""
    kind = request.node.callspec.params["saver"]
    with ExitStack() as opened:

        def reopen():
            if kind == "memory":
                saver.recent.clear()
                return saver
            opened.close()
            where = request.getfixturevalue("postgres_url") if kind == "postgres" else None
            return opened.enter_context(open_saver(where or tmp_path / "stepgraph.db"))

        yield reopen


def test_every_checkpoint_equals_the_model(saver, reopen):
    most_snapshots = 0
    for seed in range(cases(6 if saver.blocks else 25)):
        pair = Pair(f"{type(saver).__name__} {seed}", saver, reopen)
        try:
            for _ in range(MOVES):
                pair.move()
                most_snapshots = max(most_snapshots, pair.snapshots())
        except Exception as error:
            error.add_note("\n".join(map(ascii, [pair.thread_id, *pair.story])))
            raise
    assert most_snapshots > 2
