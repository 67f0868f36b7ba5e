from typing import List

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langgraph.graph import END, START, StateGraph
from scripted import Scripted
from typing_extensions import TypedDict

prompt = ChatPromptTemplate.from_template("{context} {question}")
rag_chain = prompt | Scripted(replies=["made up", "grounded"]) | StrOutputParser()


class GraphState(TypedDict):
    question: str
    generation: str
    documents: List[str]  # they are Documents, as in most programs that say this
    loop_step: int


def retrieve(state):
    return {"documents": [Document("local")], "question": state["question"]}


def web_search(state):
    documents = state.get("documents", [])
    documents.append(Document("from the web"))
    return {"documents": documents}


def generate(state):
    text = rag_chain.invoke({"context": state["documents"], "question": state["question"]})
    return {"generation": text, "loop_step": state.get("loop_step", 0) + 1}


def route_question(state):
    source = "web_search" if "today" in state["question"] else "vectorstore"
    if source == "web_search":
        return "web_search"
    elif source == "vectorstore":
        return "vectorstore"


def grade_generation(state):
    if state["generation"] == "grounded":
        return "useful"
    elif state["loop_step"] <= state.get("max_retries", 3):
        return "not useful"
    else:
        return "max retries"


workflow = StateGraph(GraphState)
workflow.add_node("web_search", web_search)
workflow.add_node("retrieve", retrieve)
workflow.add_node("generate", generate)
workflow.add_conditional_edges(
    START, route_question, {"web_search": "web_search", "vectorstore": "retrieve"}
)
workflow.add_edge("web_search", "generate")
workflow.add_edge("retrieve", "generate")
workflow.add_conditional_edges(
    "generate",
    grade_generation,
    {"not supported": "generate", "useful": END, "not useful": "web_search", "max retries": END},
)
app = workflow.compile()

if __name__ == "__main__":
    for output in app.stream({"question": "agent memory", "max_retries": 3}):
        for key, value in output.items():
            print(key, sorted(value.items()))
