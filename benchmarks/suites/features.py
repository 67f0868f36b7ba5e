"""Each feature, sync and async, at a usual size and at ten times that."""

from benchmarks.harness import Race

MODES = ("values", "updates", "custom", "tasks", "checkpoints", "debug", "messages")

# Name: the program, its usual size, and its other arguments.
FEATURES = {
    "get-state": ("get_state", 20, {}),
    "history": ("history", 20, {}),
    "fork": ("fork", 20, {}),
    "update-state": ("update_state", 5, {}),
    "interrupts": ("interrupts", 3, {}),
    "tasks-in-turn": ("tasks", 10, {"together": False}),
    "tasks-together": ("tasks", 10, {"together": True}),
    "batch": ("batch", 10, {}),
    "parallel": ("parallel", 4, {}),
    # Messages come last, since they import langchain-core.
    **{f"stream-{mode}": ("stream", 20, {"mode": mode}) for mode in MODES},
}


def workloads(quick):
    return [
        Race(
            f"{name}-{size}-async" if asynchronous else f"{name}-{size}",
            f"features:{program}",
            {"size": size, "asynchronous": asynchronous, **arguments},
            target=2,
        )
        for name, (program, usual, arguments) in FEATURES.items()
        for size in (usual, usual * 10)
        for asynchronous in (False, True)
    ]
