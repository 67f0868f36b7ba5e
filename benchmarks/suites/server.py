"""The server, as `benchmarks.server` times it, beside the rivals that are installed."""

from benchmarks import server
from benchmarks.harness import Custom, Result


def workloads(quick):
    return [Custom("server", _race)]


def _race(bench):
    results = list(server.race(seconds=1 if bench.quick else 5))
    peers = [each for each in results if not each.server.startswith("stepgraph")]
    for ours in (each for each in results if each not in peers):
        name = f"{ours.server.removeprefix('stepgraph, ')}, {ours.workload}"
        alone = Result(f"{name}, alone", ours.median)
        busy = Result(f"{name}, {server.CLIENTS} clients", ours.rate, unit="runs/s")
        rivals = [peer for peer in peers if peer.workload == ours.workload]
        if not rivals:
            yield from (alone, busy)
        for rival in rivals:
            yield alone._replace(theirs=rival.median, rival=rival.server, target=2)
            yield busy._replace(theirs=rival.rate, rival=rival.server, target=3)
