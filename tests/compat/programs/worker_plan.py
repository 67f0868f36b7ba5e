"""A plan with variables, run by nodes that edit the state in place and return all of it."""

import operator
import re
from typing import Annotated, Any, Dict, List, Literal, Tuple, TypedDict

from langgraph.errors import GraphRecursionError
from langgraph.graph import END, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import Send


class Plan(TypedDict):
    task: str
    steps: List[Tuple[str, str]]
    results: Dict[str, Any]
    score: float
    status: Literal["open", "done"]
    remaining: RemainingSteps
    checks: Annotated[set, operator.or_]


def plan(state: Plan) -> Plan:
    state["steps"] = re.findall(r"(#\d) = (\w+)", state["task"])
    state["results"], state["score"], state["status"] = {}, 0, "open"
    return state


def work(state: Plan) -> Plan:
    name, word = state["steps"][len(state["results"])]
    state["results"][name] = word.upper()
    state["score"] += 0.5
    return state


def route(state: Plan):
    if len(state["results"]) < len(state["steps"]):
        return "work" if state["remaining"] > 2 else END
    return [Send("check", {**state, "name": name}) for name in state["results"]]


def check(state):
    return {"checks": {state["name"]}}


def solve(state: Plan) -> Plan:
    solved = state.copy()
    solved.update(status="done")
    return solved


builder = StateGraph(Plan)
for node in (plan, work, check, solve):
    builder.add_node(node.__name__, node)
builder.set_entry_point("plan").add_edge("plan", "work").add_conditional_edges("work", route)
graph = builder.add_edge("check", "solve").set_finish_point("solve").compile()

if __name__ == "__main__":
    for limit in (25, 4, 1):
        try:
            result = graph.invoke({"task": "#1 = a, #2 = b, #3 = c"}, {"recursion_limit": limit})
            print(result["results"], result["score"], result["status"], sorted(result["checks"]))
        except GraphRecursionError:
            print("out of steps")
