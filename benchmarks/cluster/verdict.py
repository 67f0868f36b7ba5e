"""What went wrong, judged from the threads' logs and the times at which attempts began."""

from collections import Counter
from typing import NamedTuple

STEPS = ("input", "fetch", "compute", "reply")
TAKEOVER_LIMIT = 10


class Fault(NamedTuple):
    what: str
    time: float
    pid: int | None = None
    """The worker that it put out of action."""


class Verdict(NamedTuple):
    runs: int
    lost: int
    twice: int
    disordered: int
    slowest_takeover: float
    rate: float

    @property
    def passed(self):
        flawless = not (self.lost or self.twice or self.disordered)
        return flawless and self.slowest_takeover < TAKEOVER_LIMIT

    def __str__(self):
        return (
            f"{self.runs} runs: {self.lost} lost, {self.twice} applied twice, "
            f"{self.disordered} out of order, slowest takeover {self.slowest_takeover:.1f} s, "
            f"{self.rate:.1f} runs/s"
        )


def judge_thread(jobs, log, answered):
    """How many of a thread's runs were lost, applied twice and out of order.

    Its `jobs` were sent in order, and its clients got the right answer for those in `answered`.
    """
    marks = [(int(job), STEPS.index(step)) for job, step in map(str.split, log)]
    counts = Counter(marks)
    lost = {job for job in range(jobs) for step in range(len(STEPS)) if not counts[job, step]}
    twice = {job for (job, _), count in counts.items() if count > 1}
    firsts = list(counts)
    disordered = {got[0] for got, due in zip(firsts, sorted(firsts), strict=True) if got != due}
    return len(lost | (set(range(jobs)) - set(answered))), len(twice), len(disordered)


def takeovers(attempts, faults):
    """For each fault, the seconds from it to each later attempt that it made necessary.

    That is the fault of the worker that had the attempt before, or failing that the latest one.
    """
    holders = {(each.run_id, each.number): each for each in attempts}
    found = {fault: [] for fault in faults}
    for each in attempts:
        earlier = [fault for fault in faults if fault.time <= each.began]
        if each.number > 1 and earlier:
            before = holders.get((each.run_id, each.number - 1))
            own = [f for f in earlier if before and f.pid == before.pid and f.time >= before.began]
            of_workers = [f for f in earlier if f.pid and not before]
            cause = (own or of_workers or earlier)[-1]
            found[cause].append(each.began - cause.time)
    return found
