"""Retrieve, grade what came back, and rewrite the question until something relevant turns up."""

from typing import Literal, TypedDict

from pydantic import BaseModel
from scripted import Scripted, call

from stepgraph.graph import END, START, StateGraph

LIBRARY = ["Agents keep memory in a store.", "Recall is the share of relevant items found."]


class Grade(BaseModel):
    relevant: bool


grades = [call("Grade", relevant=False), call("Grade", relevant=True)]
grader = Scripted(replies=grades).with_structured_output(Grade)
rewriter = Scripted(replies=["agent memory"])
writer = Scripted(replies=[lambda prompt: f"From the library: {prompt[-1].text}"])


class Question(TypedDict):
    question: str


class Answer(TypedDict):
    answer: str


class State(Question, Answer):
    documents: list[str]


def retrieve(state: State):
    words = state["question"].lower().split()
    return {"documents": [text for text in LIBRARY if any(w in text.lower() for w in words)]}


def grade(state: State):
    prompts = {text: f"{state['question']}\n{text}" for text in state["documents"]}
    return {"documents": [text for text, ask in prompts.items() if grader.invoke(ask).relevant]}


def enough(state: State) -> Literal["generate", "rewrite"]:
    return "generate" if state["documents"] else "rewrite"


def rewrite(state: State):
    return {"question": rewriter.invoke(state["question"]).text}


def generate(state: State):
    return {"answer": writer.invoke(" ".join(state["documents"])).text}


builder = StateGraph(State, input_schema=Question, output_schema=Answer)
builder.add_sequence([retrieve, grade]).add_node(rewrite).add_node(generate)
builder.add_edge(START, "retrieve").add_conditional_edges("grade", enough)
builder.add_edge("rewrite", "retrieve").add_edge("generate", END)
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke({"question": "bot recall"}))
