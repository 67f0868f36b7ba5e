"""The chart on the benchmarks page, from the results that `--json` saved.

python -m benchmarks.chart results.json > docs/images/speed.svg
"""

import json
import sys
from html import escape
from pathlib import Path

LABELS = {
    "loop": "node and router in a loop",
    "loop-async": "the same, async",
    "chain-streamed": "chain of 300 nodes, streamed",
    "wide-state": "state with 80 keys",
    "one-call": "one two-node call",
    "subgraph": "subgraph in a loop",
    "sends": "500 Sends",
    "pydantic": "Pydantic state",
    "loop-memory": "loop, saved in memory",
    "loop-sqlite": "loop, saved in SQLite",
    "loop-postgres": "loop, saved in Postgres",
    "chat-sqlite": "120-turn chat in SQLite",
    "import": "import",
    "build": "build 100 nodes",
    "agent-300": "agent with 300 tool calls",
    "agent-30": "agent with 30 tool calls",
}
LEFT, LONGEST, TOP, ROW = 220, 440, 44, 24


def chart(results):
    ratios = {r["workload"]: r["ratio"] for r in results if r["rival"] == "LangGraph"}
    scale = LONGEST / max(ratios[name] for name in LABELS)
    width, height = LEFT + LONGEST + 60, TOP + ROW * len(LABELS) + 8
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
    yield ' font-family="sans-serif" font-size="13" fill="#1f2328">'
    yield f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>'
    yield f'<text x="{LEFT}" y="26" font-weight="bold">Times faster than LangGraph</text>'
    for row, (name, label) in enumerate(LABELS.items()):
        y, ratio = TOP + row * ROW, ratios[name]
        length, figure = round(ratio * scale), f"{ratio:.{0 if ratio >= 10 else 1}f}x"
        yield f'<text x="{LEFT - 10}" y="{y + 13}" text-anchor="end">{escape(label)}</text>'
        yield f'<rect x="{LEFT}" y="{y}" width="{length}" height="17" fill="#5b4bd6"/>'
        yield f'<text x="{LEFT + length + 6}" y="{y + 13}">{figure}</text>'
    yield "</svg>"


if __name__ == "__main__":
    print(*chart(json.loads(Path(sys.argv[1]).read_text())["results"]), sep="\n")
