"""`create_agent` beside langchain's, and beside calling the model and the tool by hand."""

from benchmarks.harness import Race, Side
from benchmarks.suites.scaling import itself


def workloads(quick):
    sizes = (30, 100 if quick else 300)
    langchain, by_hand = Side("LangGraph", 3), Side("by hand", program="agents:direct")
    for calls in sizes:
        size, rivals = {"calls": calls}, [langchain, by_hand]
        yield Race(f"agent-{calls}", "agents:loop", size, rivals=rivals, per="calls")
        rivals = [langchain, Side("by hand", program="agents:direct_async")]
        yield Race(f"agent-{calls}-async", "agents:loop_async", size, rivals=rivals, per="calls")
    yield Race("agent-parallel", "agents:loop", {"calls": 60, "width": 6}, target=2, per="calls")
    yield Race("agent-middleware", "agents:with_middleware", {"calls": 30}, target=3, per="calls")
    rivals = [Side("LangGraph"), itself("30 calls", calls=30)]
    yield Race(
        "agent-size", "agents:size", {"calls": sizes[1]}, rivals=rivals, per="calls", weigh=True
    )
    rivals = [Side("LangGraph"), Side("the model alone", program="agents:tokens_direct")]
    yield Race("agent-tokens", "agents:tokens", {"tokens": 1000}, rivals=rivals, per="tokens")
