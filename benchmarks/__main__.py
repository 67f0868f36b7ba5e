"""Race stepgraph against LangGraph on identical programs."""

import argparse
import pkgutil
import sys
import traceback
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.harness import Bench, Report, UnavailableError

# A suite is a function from `quick` to a list of workloads: see `benchmarks.harness`.
SUITES = {
    "engine": "benchmarks.suites.engine:workloads",
    "scaling": "benchmarks.suites.scaling:workloads",
    "storage": "benchmarks.suites.storage:workloads",
    "features": "benchmarks.suites.features:workloads",
    "store": "benchmarks.suites.store:workloads",
    "tokens": "benchmarks.suites.tokens:workloads",
    "agents": "benchmarks.suites.agents:workloads",
    "drawing": "benchmarks.suites.drawing:workloads",
    "server": "benchmarks.suites.server:workloads",
    "inspector": "benchmarks.suites.inspector:workloads",
}


def parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="SUITE|WORKLOAD", help=f"{', '.join(SUITES)}, or a pattern")
    add("--quick", action="store_true", help="fewer rounds, and the longest workloads cut down")
    add("--json", type=Path, metavar="FILE", help="also save the results")
    add("--list", action="store_true", help="name the workloads, and run none")
    add("--profile", action="store_true", help="profile stepgraph's side of each race")
    add("--strict", action="store_true", help="exit with 1 if a target is missed")
    return parser


def choose(names, quick):
    """The workloads that the names pick, by suite."""
    unused = set(names)
    chosen = {}
    for suite in names if names and unused <= set(SUITES) else SUITES:
        for workload in pkgutil.resolve_name(SUITES[suite])(quick):
            matching = {name for name in names if name == suite or fnmatchcase(workload.name, name)}
            if matching or not names:
                chosen.setdefault(suite, []).append(workload)
                unused -= matching
    if unused:
        parser().error(f"nothing is called {', '.join(sorted(unused))}; --list gives the names")
    return chosen


def main():
    args = parser().parse_args()
    chosen = choose(args.names, args.quick)
    if args.list:
        for suite, workloads in chosen.items():
            print(suite, *(workload.name for workload in workloads), sep="\n  ")
        return 0
    report = Report(args.json, quick=args.quick)
    for suite, workloads in chosen.items():
        report.begin(suite)
        with Bench(quick=args.quick, profile=args.profile) as bench:
            for workload in workloads:
                try:
                    for result in workload.run(bench):
                        report.add(result)
                except UnavailableError as reason:
                    report.skip(workload.name, reason)
                except Exception as error:
                    traceback.print_exc()
                    report.fail(workload.name, error)
    report.finish()
    return int(bool(report.failed or (args.strict and report.missed)))


if __name__ == "__main__":
    sys.exit(main())
