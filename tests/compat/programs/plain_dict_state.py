from langgraph.graph import END, StateGraph
from scripted import Scripted

llm = Scripted(replies=["question", "Paris"])


def classify(state: dict) -> dict:
    state["kind"] = llm.invoke(state["input"]).content
    return state


def answer(state):
    return {**state, "output": llm.invoke(state["input"]).content}


def greet(state):
    return {"output": "Hello"}


workflow = StateGraph(dict)
workflow.add_node("classify", classify)
workflow.add_node("answer", answer)
workflow.add_node("greet", greet)
workflow.set_entry_point("classify")
workflow.add_conditional_edges(
    "classify", lambda x: x["kind"], {"question": "answer", "greeting": "greet"}
)
workflow.add_edge("answer", END)
workflow.add_edge("greet", END)
app = workflow.compile()

if __name__ == "__main__":
    print(app.invoke({"input": "Capital of France?"}))
