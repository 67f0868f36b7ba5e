"""The cost of the engine alone, with every check on."""

from benchmarks.harness import Race, Side


def workloads(quick):
    loop = {"steps": 1000}
    pocketflow = Side("PocketFlow", 1, package="pocketflow", program="pocketflow:loop")
    step = {"per": "steps"}
    return [
        Race("loop", "engine:loop", loop, rivals=[Side("LangGraph", 100), pocketflow], **step),
        Race("loop-async", "engine:loop_async", loop, target=80, **step),
        Race(
            "loop-async-plain-router",
            "engine:loop_async_with_plain_router",
            loop,
            target=80,
            **step,
        ),
        Race("chain-streamed", "engine:streamed_chain", {"nodes": 300}, target=60, per="nodes"),
        Race("wide-state", "engine:wide_state", {"steps": 200, "keys": 80}, target=50, **step),
        Race("one-call", "engine:one_call", target=40),
        Race("subgraph", "engine:subgraph_in_a_loop", {"calls": 100}, target=30, per="calls"),
        Race("pydantic", "engine:pydantic_state", {"steps": 500}, target=20, **step),
        Race("sends", "engine:fan_out", {"sends": 500}, target=10, per="sends"),
        Race(
            "sends-async",
            "engine:fan_out",
            {"sends": 500, "asynchronous": True},
            target=10,
            per="sends",
        ),
        Race("import", "engine:importing", target=10),
        Race("build", "engine:building", {"nodes": 100}, target=3),
        Race(
            "loop-with-langchain",
            "engine:loop_with_langchain",
            loop,
            target=100,
            isolated=True,
            **step,
        ),
    ]
