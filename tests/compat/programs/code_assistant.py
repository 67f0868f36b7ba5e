from typing import List, TypedDict

from langgraph.graph import END, START, StateGraph
from scripted import Scripted

llm = Scripted(replies=["print(", "print(1)"])


class GraphState(TypedDict):
    error: str
    messages: List
    generation: str
    iterations: int
    score: float


def generate(state: GraphState) -> GraphState:
    state["generation"] = llm.invoke(state["messages"]).content
    state["messages"] += [("assistant", state["generation"])]
    state["iterations"] += 1
    return state


def code_check(state: GraphState) -> GraphState:
    try:
        compile(state["generation"], "<answer>", "exec")
    except SyntaxError:
        state["messages"].append(("user", "That failed"))
        return {**state, "error": "yes", "score": 0}
    return {**state, "error": None, "score": 1}


def decide_to_finish(state: GraphState):
    return "end" if not state["error"] or state["iterations"] == 3 else "generate"


workflow = StateGraph(GraphState)
workflow.add_node("generate", generate)
workflow.add_node("check_code", code_check)
workflow.add_edge(START, "generate")
workflow.add_edge("generate", "check_code")
workflow.add_conditional_edges("check_code", decide_to_finish, {"end": END, "generate": "generate"})
app = workflow.compile()

if __name__ == "__main__":
    print(app.invoke({"messages": [("user", "Print one")], "iterations": 0, "error": ""}))
