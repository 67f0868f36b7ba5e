"""Summarise each page in parallel with `Send`, then merge the summaries."""

import operator
from typing import Annotated, TypedDict

from scripted import Scripted

from stepgraph.graph import END, START, StateGraph
from stepgraph.types import Send

model = Scripted(replies=[lambda prompt: prompt[-1].text.split(".")[0]], repeat=True)


class State(TypedDict):
    pages: list[str]
    summaries: Annotated[list[str], operator.add]
    digest: str


class Page(TypedDict):
    text: str


def each_page(state: State):
    return [Send("summarise", {"text": text}) for text in state["pages"]]


def summarise(page: Page):
    return {"summaries": [model.invoke(page["text"]).text]}


def merge(state: State):
    return {"digest": "; ".join(state["summaries"])}  # in the order that they were sent


builder = StateGraph(State).add_sequence([summarise, merge])
builder.add_conditional_edges(START, each_page, ["summarise"]).add_edge("merge", END)
graph = builder.compile()

if __name__ == "__main__":
    pages = ["Sales rose. Mostly in May.", "Costs fell. Rent was cut.", "Staff grew. By two."]
    print(graph.invoke({"pages": pages})["digest"])
