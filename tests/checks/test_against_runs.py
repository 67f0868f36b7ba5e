"""On graphs with no decisions, a timing fault is reported just when a run shows it."""

import random
from collections import Counter

from stepgraph.checks import check
from stepgraph.errors import RuleError
from tests.support.shapes import build


def random_graph(rng, runs):
    def node(name, writes):
        def run(state):
            runs[name] += 1
            return {"answer": name} if writes else None

        return run, {"defer": rng.random() < 0.15}

    names = [f"n{index}" for index in range(rng.randint(3, 7))]
    edges = ["START>n0"]
    for index, name in enumerate(names[1:], 1):
        sources = rng.sample(names[:index], min(index, rng.choice([1, 1, 2])))
        joined = len(sources) > 1 and rng.random() < 0.4
        edges += [f"{'+'.join(sources)}>{name}"] if joined else [f"{s}>{name}" for s in sources]
    return build(" ".join(edges), **{name: node(name, rng.random() < 0.4) for name in names})


def test_findings_match_what_a_run_does():
    seen = Counter()
    for seed in range(400):
        runs = Counter()
        builder = random_graph(random.Random(seed), runs)
        found = {finding.rule for finding in check(builder)}
        try:
            builder.compile().invoke({})
            happened = "uneven-branches" if max(runs.values()) > 1 else None
        except RuleError as error:
            happened = error.rule
        seen[happened] += 1
        assert bool(found) == bool(happened), seed
        assert happened != "uneven-branches" or found == {happened}, seed
    assert min(seen[kind] for kind in (None, "parallel-write", "uneven-branches")) > 20
