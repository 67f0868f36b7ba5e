"""The table, printed a row at a time, and the same figures as JSON."""

import json
import os
import platform
from importlib.metadata import version
from typing import NamedTuple

ROW = "{:46}{:>13}{:>13}  {:22}{:>9}{:>8}  {}"
SCALES = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(1e6, "MB"), (1e3, "kB"), (1, "B")],
}


class Result(NamedTuple):
    workload: str
    ours: float
    theirs: float | None = None
    rival: str = "LangGraph"
    target: float | None = None
    """The least ratio that will do."""
    unit: str = "s"
    """Less is better, but for a rate, such as "runs/s"."""
    per: str | None = None

    @property
    def ratio(self):
        """How many times better stepgraph is."""
        if self.theirs is None:
            return None
        return self.ours / self.theirs if self.unit.endswith("/s") else self.theirs / self.ours

    @property
    def met(self):
        return None if self.target is None or self.ratio is None else self.ratio >= self.target


class Report:
    def __init__(self, path, *, quick):
        self.results, self.missed, self.skipped, self.failed = [], [], [], []
        self._path = path
        self._setting = {
            **{package: version(package) for package in ("stepgraph", "langgraph")},
            "python": platform.python_version(),
            "platform": platform.platform(),
            "cores": os.cpu_count(),
            "quick": quick,
        }
        print(", ".join(f"{name} {value}" for name, value in self._setting.items()))

    def begin(self, suite):
        self._suite = suite
        print()
        _row(suite.upper(), "ours", "theirs", "against", "ratio", "target", "")

    def add(self, result):
        workload, ours, theirs, rival, target, unit, per = result
        _row(
            f"{workload}, per {per}" if per else workload,
            _figure(ours, unit),
            _figure(theirs, unit),
            "" if theirs is None else rival,
            "" if theirs is None else f"{result.ratio:.{2 if result.ratio < 10 else 1}f}x",
            "" if target is None else f"{target:g}x",
            {True: "met", False: "MISSED", None: ""}[result.met],
        )
        if result.met is False:
            self.missed.append(workload)
        derived = {"suite": self._suite, "ratio": result.ratio, "met": result.met}
        self.results.append(result._asdict() | derived)
        self._save()

    def skip(self, workload, reason):
        self.skipped.append(workload)
        print(f"{workload:46}skipped: {reason}", flush=True)

    def fail(self, workload, error):
        self.failed.append(workload)
        print(f"{workload:46}FAILED: {type(error).__name__}: {error}", flush=True)

    def finish(self):
        self._save()
        met = sum(result["met"] is True for result in self.results)
        print(
            f"\n{met} targets met, {len(self.missed)} missed;"
            f" {len(self.skipped)} workloads skipped, {len(self.failed)} failed"
        )

    def _save(self):
        if self._path:
            found = {"results": self.results, "skipped": self.skipped, "failed": self.failed}
            self._path.write_text(json.dumps(self._setting | found, indent=2) + "\n")


def _row(*cells):
    print(ROW.format(*cells).rstrip(), flush=True)


def _figure(value, unit):
    if value is None:
        return ""
    scales = SCALES.get(unit, [(1, unit)])
    size, name = next((scale for scale in scales if value >= scale[0]), scales[-1])
    value /= size
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {name}"
