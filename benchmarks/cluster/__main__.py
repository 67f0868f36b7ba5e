"""Start Postgres, Temporal, servers and workers on loopback, and put them under load."""

import argparse
import sys
import warnings

from benchmarks.cluster.check import check
from benchmarks.cluster.measures import costs, scaling
from tests.support.postgres import NotInstalledError


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--short", action="store_true", help="check 200 runs in place of 1,000")
    add("--scaling", action="store_true", help="no faults: race three workers against one")
    add("--costs", action="store_true", help="no faults: count writes and Temporal actions")
    chosen = parser.parse_args()
    warnings.filterwarnings("ignore", "Request failed, attempting reconnect|Reconnecting without")
    try:
        passed = scaling() if chosen.scaling else costs() if chosen.costs else check(chosen.short)
    except NotInstalledError as error:
        sys.exit(str(error))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
