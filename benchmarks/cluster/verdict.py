"""What went wrong, judged from the threads' logs and the times at which attempts began."""

from collections import Counter
from typing import NamedTuple

STEPS = ("input", "fetch", "compute", "reply")
TAKEOVER_LIMIT = 10


class Attempt(NamedTuple):
    began: float
    pid: int
    thread_id: str
    run_id: str
    number: int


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

    A run was stranded at some time after its thread's previous attempt began. The fault since then
    of that attempt's worker is blamed, or else the first since then. If there was none, the run is
    listed under None, and timed from that attempt.
    """
    found, latest = {fault: [] for fault in faults}, {}
    for each in sorted(attempts):
        before = latest.get(each.thread_id)
        if before and before.run_id == each.run_id and before.number > each.number:
            continue  # noted late, by a worker that has just been thawed
        latest[each.thread_id] = each
        if each.number == 1:
            continue
        since = before.began if before else min(attempts).began
        between = sorted((f for f in faults if since <= f.time <= each.began), key=lambda f: f.time)
        own = [f for f in between if before and (f.pid, each.run_id) == (before.pid, before.run_id)]
        cause = next(iter(own + between), None)
        found.setdefault(cause, []).append(each.began - (cause.time if cause else since))
    return found
