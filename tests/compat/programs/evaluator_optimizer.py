from __future__ import annotations

from typing import Literal, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.managed import RemainingSteps
from pydantic import BaseModel
from scripted import Scripted, call


class Feedback(BaseModel):
    grade: Literal["funny", "not funny"]


writer = Scripted(replies=["A joke"], repeat=True)
evaluator = Scripted(
    replies=[call("Feedback", grade="not funny")], repeat=True
).with_structured_output(Feedback)


class State(TypedDict, total=False):
    joke: str
    grade: Literal["funny", "not funny"]
    tries: int
    remaining_steps: RemainingSteps


def generator(state: State) -> State:
    return State(joke=writer.invoke("Joke").content, tries=state.get("tries", 0) + 1)


def judge(state: State) -> State:
    return {**state, "grade": evaluator.invoke(state["joke"]).grade}


def route_joke(state: State) -> str:
    if state["remaining_steps"] <= 3:
        return "Accepted"
    if state["grade"] == "funny":
        return "Accepted"
    elif state["grade"] == "not funny":
        return "Rejected"


builder = StateGraph(State)
builder.add_sequence([generator, judge])
builder.add_edge(START, "generator")
builder.add_conditional_edges("judge", route_joke, {"Accepted": END, "Rejected": "generator"})
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke({}, {"recursion_limit": 9}))
