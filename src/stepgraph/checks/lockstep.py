"""Faults of timing: nodes that collide in one step, and a node that a fork fires twice.

From each fork, steps are played forward as the engine would take them. A play follows the edges
that are always taken, and at most one decision after the fork: two decisions may depend on each
other in ways that source does not show. So what a play finds can really happen.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import NamedTuple

from stepgraph import rules
from stepgraph.checks.findings import Finding
from stepgraph.checks.routes import Routes, Ways
from stepgraph.checks.source.reading import Target
from stepgraph.checks.writes import Write, writes_of
from stepgraph.errors import RuleError

_MOST_EFFORT = 300_000
"""The count of node runs after which no further play is started."""


class Start(NamedTuple):
    """A node that is to run in the next step."""

    node: str
    sent: bool = False
    repeated: bool = False


Group = tuple[Start, ...]


class Token(NamedTuple):
    history: int
    """The nodes that led here, as bits."""
    after: str
    sent: bool = False
    copies: int = 1


@dataclass
class Play:
    fork: str
    step: dict[str, Token] = field(default_factory=dict)
    deferred: dict[str, Token] = field(default_factory=dict)
    arrived: dict[int, dict[str, int]] = field(default_factory=dict)
    """For each join, the histories of the sources that have finished."""
    fired: dict[str, Token] = field(default_factory=dict)
    fired_bits: int = 0


def collisions(routes: Routes) -> Iterator[Finding]:
    return iter(Lockstep(routes).findings())


class Lockstep:
    def __init__(self, routes: Routes) -> None:
        self.routes, self.spec = routes, routes.spec
        self.bit = {name: 1 << index for index, name in enumerate(routes.nodes)}
        self.always: dict[str, Group] = {}
        self.choices: dict[str, list[Group]] = {}
        self.writes: dict[str, dict[str, Write]] = {}
        for name, ways in routes.nodes.items():
            self._learn(name, ways)
        self.joins: dict[str, list[tuple[int, int, str]]] = {}
        for index, (sources, target) in enumerate(sorted(self.spec.waiting_edges)):
            for source in set(sources) if target in self.spec.nodes else ():
                self.joins.setdefault(source, []).append((index, len(set(sources)), target))
        self.found: dict[tuple[str, ...], Finding] = {}
        self.effort = 0

    def findings(self) -> list[Finding]:
        forks = [
            (name, choice)
            for name in self.routes.nodes
            for choice in self.choices[name] or [()]
            if self._is_fork(name, self.always[name] + choice)
        ]
        for may_decide in (False, True):
            for name, choice in forks:
                play, token = Play(name), Token(self.bit[name], name)
                self._leave(play, name, token)
                self._schedule(play, play.step, choice, token)
                self._play(play, may_decide)
        return list(self.found.values())

    def _is_fork(self, name: str, group: Group) -> bool:
        ways_on = len(group) + len(self.joins.get(name, ()))
        return ways_on > 1 or any(start.repeated for start in group)

    def _learn(self, name: str, ways: Ways) -> None:
        always = tuple(Start(target) for target in ways.static if target in self.spec.nodes)
        choices: list[Group] = []
        hidden = ways.reading.opaque or bool(ways.handed) or any(o.unknown for o in ways.own)
        deciders = [([o.targets for o in ways.own + ways.handed], hidden)]
        for router in ways.routers:
            outcomes = router.reading.outcomes
            named = [[t._replace(name=router.node_for(t)) for t in o.targets] for o in outcomes]
            if unknown := any(outcome.unknown for outcome in outcomes):
                ends = (router.spec.ends or {}).values()
                choices += [(Start(to),) for to in ends if to in self.spec.nodes]
            deciders.append((named, unknown))
        for alternatives, open in deciders:
            groups = list(dict.fromkeys(g for one in alternatives for g in self._groups(one)))
            if len(groups) == 1 and not open:
                always += groups[0]
            else:
                choices += groups
        self.always[name], self.choices[name] = always, choices
        keys = self.spec.keys
        self.writes[name] = {
            k: w for k, w in writes_of(ways).items() if k in keys and keys[k].plain
        }

    def _groups(self, targets: list[Target]) -> list[Group]:
        """The targets that surely start together, alone and with each doubtful one."""
        starts = [
            (Start(t.name, t.sent, t.repeated), t.certain)
            for t in targets
            if t.name in self.spec.nodes
        ]
        sure = tuple(start for start, certain in starts if certain)
        return [sure, *((*sure, start) for start, certain in starts if not certain)]

    def _schedule(self, play: Play, step: dict[str, Token], group: Group, by: Token) -> None:
        for node, sent, repeated in group:
            if by.history & self.bit[node] and (play.fired or node != play.fork):
                continue  # a loop: its next round is played from the fork
            queue = play.deferred if self.spec.nodes[node].defer and not sent else step
            token = Token(by.history, by.after, sent, 2 if repeated else 1)
            if held := queue.get(node):
                copies = held.copies + token.copies if sent or held.sent else held.copies
                token = Token(held.history | by.history, held.after, sent or held.sent, copies)
            queue[node] = token

    def _play(self, play: Play, may_decide: bool) -> None:
        while self.effort < _MOST_EFFORT:
            if not play.step:
                play.step, play.deferred = play.deferred, {}
            self.effort += len(play.step) + 1
            self._check_writes(play.step)
            self._check_repeats(play)
            tokens = list(play.step.values())
            if not tokens or (
                len(tokens) == 1
                and not (play.fired_bits & ~tokens[0].history or play.deferred or play.arrived)
            ):
                return  # the branches have all met again
            finished = self._advance(play)
            for name, token in finished.items() if may_decide else ():
                for choice in filter(None, self.choices[name]):
                    if self.effort < _MOST_EFFORT:
                        other = self._copied(play)
                        self._schedule(other, other.step, choice, token)
                        self._play(other, False)

    def _copied(self, play: Play) -> Play:
        self.effort += len(play.fired) // 20
        arrived = {join: dict(sources) for join, sources in play.arrived.items()}
        step, deferred, fired = dict(play.step), dict(play.deferred), dict(play.fired)
        return replace(play, step=step, deferred=deferred, arrived=arrived, fired=fired)

    def _advance(self, play: Play) -> dict[str, Token]:
        """Take one step. Returns the token that each node passes on."""
        finished = {n: Token(token.history | self.bit[n], n) for n, token in play.step.items()}
        play.fired |= play.step
        play.step = {}
        for name, token in finished.items():
            play.fired_bits |= self.bit[name]
            self._leave(play, name, token)
        return finished

    def _leave(self, play: Play, name: str, token: Token) -> None:
        self._schedule(play, play.step, self.always[name], token)
        for join, size, target in self.joins.get(name, ()):
            arrived = play.arrived.setdefault(join, {})
            arrived[name] = token.history
            if len(arrived) == size:
                history = reduce(or_, play.arrived.pop(join).values())
                self._schedule(play, play.step, (Start(target),), Token(history, name))

    def _check_writes(self, step: dict[str, Token]) -> None:
        writers: dict[str, list[str]] = {}
        for name, token in step.items():
            for key, write in self.writes[name].items():
                writers.setdefault(key, []).append(name)
                if token.copies > 1 and write.always:
                    self.found.setdefault((key, name), _sent_twice(name, key, write))
        for key, names in writers.items():
            # Two that each write only sometimes may well be taking turns.
            sure = next((name for name in names if self.writes[name][key].always), None)
            if sure and len(names) > 1:
                names.sort(key=self.bit.__getitem__)
                last = next(name for name in reversed(names) if name != sure)
                if (key, last, "") not in self.found:
                    error = rules.concurrent_writes(key, names)
                    assert isinstance(error, RuleError)
                    self.found[key, last, ""] = Finding.of(error, self.writes[last][key].place)

    def _check_repeats(self, play: Play) -> None:
        for name, token in list(play.step.items()):
            first = play.fired.get(name)
            if first is None or name == play.fork:
                continue
            del play.step[name]  # what follows it would only repeat the finding
            if not (first.sent or token.sent) and first.after != token.after:
                self.found.setdefault((name,), self._fired_twice(name, first.after, token.after))

    def _fired_twice(self, name: str, first: str, second: str) -> Finding:
        return Finding.at(
            self.spec.edge_places.get((second, name)) or self.spec.nodes[name].place,
            "uneven-branches",
            f"Node '{name}' runs twice: once after '{first}', and again after '{second}', whose "
            "branch is longer.",
            f"To wait for both, use add_edge(['{first}', '{second}'], '{name}'), or add the node "
            "with defer=True.",
            name,
        )


def _sent_twice(node: str, key: str, write: Write) -> Finding:
    return Finding.at(
        write.place,
        "parallel-write",
        f"Node '{node}' is sent several inputs at once, and each of its runs writes '{key}', which "
        "can take only one value per step.",
        f"Give it a reducer, as in `{key}: Annotated[list, operator.add]`.",
        node,
        key,
    )
