"""Costs that must not grow. stepgraph on a large job races itself on a small one."""

from benchmarks.harness import Race, Side

FLAT = 0.67
"""A cost counts as flat if it grows by less than half."""


def itself(label, **arguments):
    return Side(f"ours, {label}", FLAT, package="stepgraph", arguments=arguments)


def workloads(quick):
    steps = 100_000 if quick else 1_000_000
    return [
        Race(
            "10000-nodes",
            "engine:ring",
            {"nodes": 10_000, "steps": 10_000},
            rivals=[itself(f"{nodes} nodes", nodes=nodes) for nodes in (10, 100, 1000)],
            per="steps",
        ),
        *(
            Race(
                "10000-sends-async" if asynchronous else "10000-sends",
                "engine:fan_out",
                {"sends": 10_000, "asynchronous": asynchronous},
                rivals=[itself(f"{sends} sends", sends=sends) for sends in (100, 1000)],
                per="sends",
            )
            for asynchronous in (False, True)
        ),
        Race(
            "peak-memory-of-a-long-run",
            "engine:peak_memory",
            {"steps": steps},
            rivals=[itself(f"{steps // 1000} steps", steps=steps // 1000)],
            weigh=True,
        ),
    ]
