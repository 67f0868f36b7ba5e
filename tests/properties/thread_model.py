"""One graph, written twice: for stepgraph, and as a model that copies all state at every step.

    START -> first -> left, right, inner, kept, unsaved -> spin (in a loop) -> last -> END

`inner`, `kept` and `unsaved` are subgraphs with checkpointer=None, True and False. The functions
below are the nodes of both. `script`, in the state, says what they do on this turn.
"""

import operator
import time
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from stepgraph.graph import END, START, StateGraph
from stepgraph.types import Overwrite, interrupt

SUBGRAPHS = {"inner": None, "kept": True, "unsaved": False}
FAN = ("left", "right", *SUBGRAPHS)
ASKERS = ("first", "left", "right", "inner.close", "kept.close", "unsaved.close", "last")
FAILERS = (*ASKERS, "inner.open", "kept.open", "spin")


class State(TypedDict):
    script: dict
    log: Annotated[list, operator.add]
    count: Annotated[int, operator.add]
    cards: Annotated[list, operator.add]
    doc: dict
    scratch: list
    spins: int
    page: str


class SubState(TypedDict):
    script: dict
    log: Annotated[list, operator.add]
    visits: Annotated[int, operator.add]


class Broken(Exception):
    pass


@dataclass
class World:
    """What is outside the state: the node that is to fail, and a count of those that ran."""

    failing: str | None = None
    ran: list = field(default_factory=list)


def work(name, state, world, ask):
    world.ran.append(name)
    script = state["script"]
    if name in script["scribbles"]:
        state["scratch"].append(name)  # and never returned
    if name == world.failing:
        raise Broken(name)
    entry = [name, *(ask(f"{name}?{n}") for n in range(script["asks"].get(name, 0)))]
    if name.endswith(".open"):
        return {"log": [[name, state["visits"]]], "visits": 1}
    if name.endswith(".close"):
        return {"log": [entry]}
    update = {"log": [entry], "count": 1}
    if name == "first":
        update["spins"] = script["spins"]
        if script["forgets"]:
            update["log"] = Overwrite([entry])
    elif name == "left":
        state["doc"].setdefault("seen", []).append(state["count"])
        update["doc"] = state["doc"]
    elif name == "right":
        state["cards"].append({"marks": 0})
        state["cards"][0]["marks"] += 1
        update["cards"] = state["cards"]
    elif name == "spin":
        update = {"spins": state["spins"] - 1, "page": f"{state['spins']:04}" * 600}
    return update


def after_spin(state):
    return "spin" if state["spins"] > 0 else "last"


def build(saver, world):
    def node(name):
        def run(state):
            time.sleep(0.0002 if name.endswith("close") else 0)  # so that siblings interleave
            return work(name, state, world, ask)

        return run

    def ask(question):
        return interrupt(question)

    def last(state):
        """Unlike the others, it can be seen to call `interrupt`."""
        return work("last", state, world, interrupt)

    builder = StateGraph(State)
    for name in ("first", "left", "right"):
        builder.add_node(name, node(name))
    for name, mode in SUBGRAPHS.items():
        steps = [(part, node(f"{name}.{part}")) for part in ("open", "close")]
        inner = StateGraph(SubState).add_sequence(steps).add_edge(START, "open")
        builder.add_node(name, inner.compile(checkpointer=mode))
    builder.add_node("spin", node("spin")).add_node(last)
    builder.add_edge(START, "first").add_edge("last", END)
    for name in FAN:
        builder.add_edge("first", name).add_edge(name, "spin")
    builder.add_conditional_edges("spin", after_spin)
    return builder.compile(checkpointer=saver)


def following(name, values):
    if name == "spin":
        return (after_spin(values),)
    return {START: ("first",), "first": FAN, "last": ()}.get(name, ("spin",))


def reduce(values, update):
    for key, write in update.items():
        if isinstance(write, Overwrite):
            values[key] = write.value
        elif key in ("log", "count", "cards"):
            values[key] = values[key] + write
        else:
            values[key] = write


class Asked(Exception):
    pass


@dataclass
class Progress:
    """How far the tasks of one step have come."""

    done: dict = field(default_factory=dict)
    opened: dict = field(default_factory=dict)
    """The writes of the subgraphs that are halfway."""
    answers: dict = field(default_factory=dict)
    asked: dict = field(default_factory=dict)


@dataclass(eq=False)
class Saved:
    values: dict
    next: tuple
    step: int
    source: str
    by: tuple
    visits: int
    """The state of `kept` when this was made."""
    input: dict | None = None
    progress: Progress = field(default_factory=Progress)
    config: dict | None = None
    """Its name in the real thread."""


class Model:
    def __init__(self):
        self.history = []
        self.visits = 0
        self.failed = False
        """Whether a task of the current step has failed."""
        self.world = World()

    @property
    def head(self):
        return self.history[-1] if self.history else None

    def shown(self):
        """The values and `next` of the latest state, which count the tasks that have finished."""
        values, done = deepcopy(self.head.values), self.head.progress.done
        for name in self.head.next:
            reduce(values, done.get(name, {}))
        return values, tuple(name for name in self.head.next if name not in done)

    def questions(self):
        return sorted(self.head.progress.asked.values()) if self.head else []

    def go_back(self, saved):
        if saved is not self.head:
            self.visits = saved.visits

    def turn(self, input, at, durability):
        if at:
            self.go_back(at)
        values = deepcopy(at.values) if at else {"log": [], "count": 0, "cards": []}
        step, by = (at.step + 1, at.by) if at else (-1, ())
        self.run(Saved(values, (START,), step, "input", by, self.visits, input), durability)

    def replay(self, at, durability):
        if at is not self.head or (at.next and at.source not in ("update", "fork")):
            self.visits = at.visits
            values = deepcopy(at.values)
            fork = Saved(values, at.next, at.step + 1, "fork", at.by, self.visits, at.input)
            self.history.append(fork)
        self.run(self.head, durability)

    def edit(self, at, update, as_node):
        """An edit as the node that has just run amends its step. Any other takes the next."""
        progress = at.progress if at is self.head else Progress()
        self.go_back(at)
        values = deepcopy(at.values)
        amends = as_node in at.by and as_node not in at.next
        goes_on = amends and following(as_node, values) == at.next
        finished = [n for n in at.next if n in progress.done and n != as_node and not goes_on]
        for name in finished:
            reduce(values, deepcopy(progress.done[name]))
        reduce(values, deepcopy(update))
        due = {due for name in (*finished, as_node) for due in following(name, values)}
        next = tuple(name for name in ("first", *FAN, "spin", "last") if name in due)
        saved = Saved(values, next, at.step + 1, "update", (as_node,), self.visits)
        if goes_on:
            saved.progress = deepcopy(progress)
        self.history.append(saved)

    def run(self, saved, durability):
        live, made = deepcopy(saved.values), [] if saved is self.head else [saved]
        # A change that no node returned is stored before `last`, and when the run stops.
        scratch, exact = deepcopy(live.get("scratch")), saved
        while saved.next:
            done, self.failed = len(saved.progress.done), False
            if not self._run_tasks(saved, live):
                undone = saved is exact or (self.failed and durability != "exit")
                if undone and len(saved.progress.done) == done:
                    live["scratch"] = scratch  # the tasks that changed it will run again
                break
            for name in saved.next:
                reduce(live, deepcopy(saved.progress.done[name]))
            next = following(saved.next[0], live)
            if saved.next == (START,) or next == ("last",):
                scratch = deepcopy(live.get("scratch"))
            values = deepcopy({**live, "scratch": scratch})
            saved = Saved(values, next, saved.step + 1, "loop", saved.next, self.visits)
            made.append(saved)
            exact = saved if next == ("last",) else exact
        saved.values = live
        self.history += made[-1:] if durability == "exit" else made

    def _run_tasks(self, saved, live):
        progress = saved.progress
        for name in saved.next:
            if name in progress.done:
                continue
            try:
                update = saved.input if name == START else self._task(name, live, progress)
            except Broken:
                self.failed = True
                continue
            except Asked as question:
                progress.asked[name] = question.args[0]
                continue
            progress.asked.pop(name, None)
            if update.get("cards", ()) is live["cards"]:
                del update["cards"]
            progress.done[name] = deepcopy(update)
        return len(progress.done) == len(saved.next)

    def _task(self, name, live, progress):
        def ask(question):
            if question not in progress.answers:
                raise Asked(question)
            return progress.answers[question]

        if name not in SUBGRAPHS:
            return work(name, live, self.world, ask)
        state = {"script": live["script"], "visits": self.visits if name == "kept" else 0}
        if name not in progress.opened or name == "unsaved":
            progress.opened[name] = work(f"{name}.open", state, self.world, ask)["log"]
            self.visits += name == "kept"
        return {"log": progress.opened[name] + work(f"{name}.close", state, self.world, ask)["log"]}

    def take_runs(self):
        ran, self.world.ran = Counter(self.world.ran), []
        return ran
