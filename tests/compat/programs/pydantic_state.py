from enum import Enum
from typing import Annotated, List, Optional

from langchain_core.messages import AnyMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph, add_messages
from pydantic import BaseModel, Field
from scripted import Scripted, show


class Queue(str, Enum):
    BILLING = "billing"
    TECH = "tech"


class Customer(BaseModel):
    name: str
    tier: int = 0


class Ticket(BaseModel):
    messages: Annotated[List[AnyMessage], add_messages] = Field(default_factory=list)
    customer: Customer
    queue: Optional[Queue] = None
    summary: str = None
    tags: List[str] = []


llm = Scripted(replies=["billing", "Refund sent"])


def classify(state: Ticket) -> Ticket:
    state.queue = Queue(llm.invoke(state.messages).content)
    state.tags.append("classified")
    state.summary = "pending"
    return state


def billing(state: Ticket):
    return {"messages": llm.invoke(state.messages), "summary": f"{state.customer.name}: refund"}


def tech(state: Ticket):
    return state.model_copy(update={"summary": "tech"})


builder = StateGraph(Ticket)
builder.add_node(classify).add_node(billing).add_node(tech)
builder.add_edge(START, "classify")
builder.add_conditional_edges(
    "classify", lambda s: s.queue, {Queue.BILLING: "billing", Queue.TECH: "tech"}
)
builder.add_edge("billing", END).add_edge("tech", END)
graph = builder.compile(InMemorySaver())

if __name__ == "__main__":
    result = graph.invoke(
        {"messages": [("user", "Charged twice")], "customer": {"name": "c-100"}},
        {"configurable": {"thread_id": "1"}},
    )
    ticket = Ticket(**result)
    show(ticket.messages)
    print(ticket.model_dump(exclude={"messages"}))
