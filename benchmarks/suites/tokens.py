"""The cost of a streamed token, which includes langchain-core's own, and of callbacks."""

from benchmarks.harness import Race, Side


def workloads(quick):
    alone = Side("the model alone", program="tokens:model_alone")
    races = []
    for suffix, asynchronous in (("", False), ("-async", True)):
        long = {"tokens": 1000, "asynchronous": asynchronous}
        short = {"tokens": 5, "turns": 50, "asynchronous": asynchronous}
        rivals = [Side("LangGraph"), alone]
        races += [
            Race(f"tokens{suffix}", "tokens:messages", long, rivals=rivals, per="tokens"),
            Race(f"short-replies{suffix}", "tokens:messages", short, per="turns"),
        ]
    return [
        *races,
        Race("token-events", "tokens:events", {"tokens": 1000}, per="tokens"),
        Race("short-reply-events", "tokens:events", {"tokens": 5, "turns": 50}, per="turns"),
        Race("callbacks", "tokens:called_back", {"steps": 200}, target=2, per="steps"),
    ]
