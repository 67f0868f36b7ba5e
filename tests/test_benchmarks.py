"""The harness compares like with like. No speed is asserted here."""

import pytest

from benchmarks.__main__ import SUITES, choose
from benchmarks.harness import Bench, Race, Result, Side


@pytest.fixture(scope="module")
def bench():
    with Bench(quick=True) as opened:
        yield opened


def test_a_race_gives_a_result_for_each_rival(bench):
    [result] = Race("loop", "engine:loop", {"steps": 3}, target=7).run(bench)
    assert (result.rival, result.target) == ("LangGraph", 7)
    assert result.ratio == result.theirs / result.ours


def test_unequal_results_fail_the_race(bench):
    shorter = Side("LangGraph", arguments={"steps": 2})
    with pytest.raises(AssertionError, match=r"stepgraph gave \{'count': 3\}"):
        list(Race("loop", "engine:loop", {"steps": 3}, rivals=[shorter]).run(bench))


@pytest.mark.parametrize("package", ["stepgraph", "langgraph"])
def test_each_side_runs_its_own_package(package, bench):
    # A chain of no nodes is refused by the builder, and the traceback says by whose.
    with (
        pytest.raises(ValueError, match=r"\w") as caught,
        bench.entered(package, "engine:building", {"nodes": 0}),
    ):
        pass
    assert f"{package}/graph/state.py" in str(caught.value.__cause__)


def test_more_is_better_only_for_a_rate():
    assert Result("time", ours=1, theirs=4, target=3).met
    assert not Result("rate", ours=1, theirs=4, target=3, unit="runs/s").met


def test_every_suite_loads_and_no_name_is_used_twice():
    chosen = choose([], quick=True)
    names = [workload.name for workloads in chosen.values() for workload in workloads]
    assert list(chosen) == list(SUITES)
    assert len(names) == len(set(names))
