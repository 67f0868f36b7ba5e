"""Plan some steps, carry out the first with an agent, and plan again until there is an answer."""

import operator
from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel
from scripted import Scripted, call

from stepgraph.graph import END, START, StateGraph
from stepgraph.prebuilt import create_react_agent
from stepgraph.types import Command


class Plan(BaseModel):
    steps: list[str] = []
    answer: str = ""


def search(query: str) -> str:
    """Search the web."""
    return {"winner": "Sinner", "home": "San Candido"}[query]


def quote(prompt):
    return prompt[-1].text


plans = [
    call("Plan", steps=["Find the winner", "Find their home"]),
    call("Plan", steps=["Find Sinner's home"]),
    call("Plan", answer="San Candido"),
]
planner = Scripted(replies=plans).with_structured_output(Plan)
moves = [call("search", query="winner"), quote, call("search", query="home"), quote]
worker = create_react_agent(Scripted(replies=moves), [search])


class State(TypedDict):
    goal: str
    steps: list[str]
    done: Annotated[list[tuple[str, str]], operator.add]
    answer: str


def plan(state: State) -> Command[Literal["execute", "__end__"]]:
    latest = planner.invoke(f"{state['goal']}\nDone so far: {state['done']}")
    if latest.answer:
        return Command(goto=END, update={"answer": latest.answer})
    return Command(goto="execute", update={"steps": latest.steps})


def execute(state: State):
    step = state["steps"][0]
    return {"done": [(step, worker.invoke({"messages": step})["messages"][-1].text)]}


builder = StateGraph(State).add_node(plan).add_node(execute)
graph = builder.add_edge(START, "plan").add_edge("execute", "plan").compile()

if __name__ == "__main__":
    for update in graph.stream({"goal": "Where is the Open's winner from?"}):
        print(update)
