import sqlite3
from typing import Literal

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from scripted import Scripted, call, show

db = sqlite3.connect(":memory:", check_same_thread=False)
db.executescript("create table artist(name); insert into artist values ('Abba'), ('Blur')")
llm = Scripted(
    replies=[
        call("run_query", query="select * from artists"),
        call("run_query", query="select count(*) from artist"),
        "Two artists",
    ]
)


@tool
def run_query(query: str) -> str:
    """Run SQL."""
    return str(db.execute(query).fetchall())


def handle_tool_error(state) -> dict:
    calls = state["messages"][-1].tool_calls
    return {
        "messages": [ToolMessage(f"Error: {state['error']}", tool_call_id=c["id"]) for c in calls]
    }


def with_fallback(tools):
    return ToolNode(tools).with_fallbacks(
        [RunnableLambda(handle_tool_error)], exception_key="error"
    )


def first_tool_call(state: MessagesState) -> dict[str, list[AIMessage]]:
    return {
        "messages": [
            AIMessage("", tool_calls=call("run_query", query="select name from sqlite_master"))
        ]
    }


def should_continue(state: MessagesState) -> Literal[END, "execute"]:
    return "execute" if getattr(state["messages"][-1], "tool_calls", None) else END


workflow = StateGraph(MessagesState)
workflow.add_node(first_tool_call)
workflow.add_node("execute", with_fallback([run_query]))
workflow.add_node("query_gen", lambda state: {"messages": [llm.invoke(state["messages"])]})
workflow.add_edge(START, "first_tool_call")
workflow.add_edge("first_tool_call", "execute")
workflow.add_edge("execute", "query_gen")
workflow.add_conditional_edges("query_gen", should_continue)
app = workflow.compile()

if __name__ == "__main__":
    show(app.invoke({"messages": [("user", "How many artists?")]})["messages"])
