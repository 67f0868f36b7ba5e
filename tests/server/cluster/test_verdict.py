"""The cluster check can fail."""

import pytest

from benchmarks.cluster.verdict import STEPS, Attempt, Fault, Verdict, judge_thread, takeovers


def log(*jobs):
    return [f"{job} {step}" for job in jobs for step in STEPS]


@pytest.mark.parametrize(
    ("marks", "answered", "flaws"),
    [
        (log(0, 1), {0, 1}, (0, 0, 0)),
        (log(1), {0, 1}, (1, 0, 0)),
        (log(0, 1)[:-1], {0, 1}, (1, 0, 0)),
        (log(0, 1), {0}, (1, 0, 0)),
        (log(0, 0, 1), {0, 1}, (0, 1, 0)),
        (log(1, 0), {0, 1}, (0, 0, 2)),
    ],
)
def test_flaws_are_counted(marks, answered, flaws):
    assert judge_thread(2, marks, answered) == flaws
    assert Verdict(2, *flaws, 9.9, 1).passed == (flaws == (0, 0, 0))


def test_a_takeover_is_timed_from_the_fault_that_caused_it():
    faults = crash, kill, later = [Fault("crash", 1), Fault("kill", 2, pid=7), Fault("later", 9)]
    attempts = [
        *(Attempt(0, 7, "t1", "a", 1), Attempt(12, 8, "t1", "a", 2)),
        *(Attempt(0, 8, "t2", "b", 1), Attempt(4, 8, "t2", "c", 2)),  # its first was never noted
        *(Attempt(20, 8, "t3", "d", 1), Attempt(24, 9, "t3", "d", 2)),
    ]
    assert takeovers(attempts, faults) == {kill: [10], crash: [3], later: [], None: [4]}
    assert not Verdict(4, 0, 0, 0, 10, 1).passed
