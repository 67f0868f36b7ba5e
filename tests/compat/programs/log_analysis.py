from operator import add
from typing import Annotated, Dict, List, Optional, TypedDict

from langgraph.graph import END, START, StateGraph


class Log(TypedDict):
    id: str
    grade: Optional[int]


class FailureState(TypedDict):
    cleaned: List[Log]
    failures: List[Log]
    failure_report: str
    processed: List[str]


class FailureOutput(TypedDict):
    failure_report: str
    processed: List[str]


class QuestionState(TypedDict):
    cleaned: List[Log]
    question_report: str
    processed: List[str]


class QuestionOutput(TypedDict):
    question_report: str
    processed: List[str]


class EntryState(TypedDict):
    raw: List[Dict]
    cleaned: List[Log]
    failure_report: str
    question_report: str
    processed: Annotated[List[int], add]  # they are strings


def get_failures(state):
    return {"failures": [log for log in state["cleaned"] if "grade" in log]}


def report_failures(state):
    return {"failure_report": "poor", "processed": [f"fa-{x['id']}" for x in state["failures"]]}


def report_questions(state):
    return {"question_report": "varied", "processed": [f"qs-{x['id']}" for x in state["cleaned"]]}


failures = (
    StateGraph(FailureState, output_schema=FailureOutput)
    .add_sequence([get_failures, report_failures])
    .add_edge(START, "get_failures")
)
questions = (
    StateGraph(QuestionState, output_schema=QuestionOutput)
    .add_node(report_questions)
    .add_edge(START, "report_questions")
)

entry = StateGraph(EntryState)
entry.add_node("clean", lambda state: {"cleaned": state["raw"]})
entry.add_node("failures", failures.compile())
entry.add_node("questions", questions.compile())
entry.add_edge(START, "clean")
for name in ("failures", "questions"):
    entry.add_edge("clean", name)
    entry.add_edge(name, END)
graph = entry.compile()

if __name__ == "__main__":
    print(graph.invoke({"raw": [Log(id="1"), Log(id="2", grade=0)]}))
