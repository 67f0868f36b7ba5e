import json
import operator
from typing import Annotated, Sequence, TypedDict

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import END, StateGraph
from scripted import Scripted, call, show


@tool
def multiply(a: int, b: int):
    """Multiply."""
    return a * b


model = Scripted(replies=[call("multiply", a=3, b=4) + call("multiply", a=1, b=2), "12 and 2"])


class AgentState(TypedDict):
    messages: Annotated[Sequence[BaseMessage], operator.add]


class BasicToolNode:
    def __init__(self, tools):
        self.tools = {t.name: t for t in tools}

    def __call__(self, inputs: dict):
        outputs = []
        for c in inputs.get("messages", [])[-1].tool_calls:
            result = self.tools[c["name"]].invoke(c["args"])
            outputs.append(ToolMessage(json.dumps(result), name=c["name"], tool_call_id=c["id"]))
        return {"messages": outputs}


class Agent:
    def __init__(self, model, tools):
        self.model = model.bind_tools(tools)
        graph = StateGraph(AgentState)
        graph.add_node("llm", self.call_model)
        graph.add_node("action", BasicToolNode(tools))
        graph.add_conditional_edges("llm", self.exists_action, {True: "action", False: END})
        graph.add_edge("action", "llm")
        graph.set_entry_point("llm")
        self.graph = graph.compile()

    def exists_action(self, state: AgentState):
        return len(state["messages"][-1].tool_calls) > 0

    def call_model(self, state: AgentState, config):
        return {"messages": [self.model.invoke(state["messages"], config)]}


graph = Agent(model, [multiply]).graph

if __name__ == "__main__":
    show(graph.invoke({"messages": [HumanMessage("3*4 and 1*2")]})["messages"])
