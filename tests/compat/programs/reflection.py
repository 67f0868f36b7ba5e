import asyncio
from typing import Annotated, List

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.graph import END, START, StateGraph, add_messages
from scripted import Scripted, show

generate = Scripted(replies=["Draft one", "Draft two", "Draft three"])
reflect = Scripted(replies=["Too short", "Better"])


async def generation_node(state: List[BaseMessage]):
    return await generate.ainvoke(state)


async def reflection_node(messages) -> List[BaseMessage]:
    swap = {"ai": HumanMessage, "human": AIMessage}
    res = await reflect.ainvoke([messages[0]] + [swap[m.type](m.content) for m in messages[1:]])
    return [HumanMessage(content=res.content)]


def should_continue(state):
    if len(state) > 5:
        return END
    return "reflect"


builder = StateGraph(Annotated[list, add_messages])
builder.add_node("generate", generation_node)
builder.add_node("reflect", reflection_node)
builder.add_edge(START, "generate")
builder.add_conditional_edges("generate", should_continue)
builder.add_edge("reflect", "generate")
graph = builder.compile()

if __name__ == "__main__":
    show(asyncio.run(graph.ainvoke(HumanMessage("Write an essay"))))
