from typing import Optional, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt


class Form(TypedDict):
    age: Optional[int]
    status: str


def ask_age(state: Form):
    prompt = "Age?"
    while True:
        answer = interrupt(prompt)
        try:
            return {"age": int(answer)}
        except ValueError:
            prompt = f"{answer} is not a number"


def confirm(state: Form) -> Command:
    if interrupt({"confirm": state["age"]}) == "yes":
        return Command(goto="save")
    return Command(goto=END, update={"status": "dropped"})


builder = StateGraph(Form)
builder.add_node(ask_age).add_node(confirm).add_node("save", lambda state: {"status": "saved"})
builder.add_edge(START, "ask_age").add_edge("ask_age", "confirm").add_edge("confirm", END)
graph = builder.compile(checkpointer=InMemorySaver())

if __name__ == "__main__":
    config = {"configurable": {"thread_id": "1"}}
    for message in (
        {"age": None},
        Command(resume="old"),
        Command(resume="30"),
        Command(resume="yes"),
    ):
        for chunk in graph.stream(message, config):
            print(chunk["__interrupt__"][0].value if "__interrupt__" in chunk else chunk)
