"""What a suite is made of.

A workload has a `name` and a `run(bench)` that yields `Result`s. `Race` is the usual one. `Custom`
wraps a function that takes its own measurements.
"""

from benchmarks.harness.bench import Bench, Database, UnavailableError
from benchmarks.harness.report import Report, Result
from benchmarks.harness.workloads import Custom, Race, Side

__all__ = ["Bench", "Custom", "Database", "Race", "Report", "Result", "Side", "UnavailableError"]
