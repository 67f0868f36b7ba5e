"""Each saver beside LangGraph's matching one, with the same database settings."""

from benchmarks.harness import Database, Race, Side
from benchmarks.suites.scaling import itself

LOOP_TARGETS = {"memory": 30, "sqlite": 20, "postgres": 10}
ON_DISK = ("sqlite", "postgres")


def workloads(quick):
    # Chats come last, since they import langchain-core.
    return [*_loops(), *_heads(quick), *_chats(quick)]


def _loops():
    for program, suffix in ("storage:loop", ""), ("storage:loop_async", "-async"):
        for kind, target in LOOP_TARGETS.items():
            loop = {"database": Database(kind), "steps": 200}
            yield Race(f"loop-{kind}{suffix}", program, loop, target=target, per="steps")
            if kind in ON_DISK:
                name, loop = f"loop-{kind}-each-step{suffix}", loop | {"durability": "sync"}
                yield Race(name, program, loop, target=1.8, per="steps")


def _heads(quick):
    for kind in ON_DISK:
        thread = {"database": Database(kind), "steps": 10_000 if quick else 100_000}
        rivals = [itself("100 steps", steps=100)]
        yield Race(f"head-of-a-long-thread-{kind}", "storage:head", thread, rivals=rivals)


def _chats(quick):
    for kind in LOOP_TARGETS:
        on_disk = kind in ON_DISK
        # Of LangGraph's savers, only the one in memory can hold a TranscriptChannel.
        channels = ["DeltaChannel"] if on_disk else ["DeltaChannel", "TranscriptChannel"]
        opt_ins = [Side(channel, 1, arguments={"channel": channel}) for channel in channels]
        timed, weighed, long = (
            {"database": Database(kind), "turns": turns}
            for turns in (120, 200, 400 if quick else 2000)
        )
        rivals = [Side("LangGraph", 5 if on_disk else 2), *opt_ins]
        yield Race(f"chat-{kind}", "storage:chat", timed, rivals=rivals, per="turns")
        rivals = [Side("LangGraph", 100 if on_disk else 2), *opt_ins]
        yield Race(f"chat-size-{kind}", "storage:chat_size", weighed, rivals=rivals, weigh=True)
        rivals = [itself("200 turns", turns=200)]
        name = f"long-chat-size-{kind}"
        yield Race(name, "storage:chat_size", long, rivals=rivals, per="turns", weigh=True)
