"""The support desk: a question goes in, and an answer comes out. All else stays private."""

import operator
import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypedDict

from stepgraph import START, Command, Overwrite, Runtime, StateGraph, get_config, interrupt

from .database import Database

APPROVAL_ABOVE = 100
"""Dollars. A larger refund waits until someone approves it."""

# Money moves only on a plain request, never on "was it refunded?" or "do not refund it".
REFUND_REQUEST = re.compile(
    r"\W*(?:(?:please|can you|could you|i want|i need|i would like|i.d like)\W+)*(?:a )?"
    r"(?:refund|reembolsar|rembourser|erstatte)"
    r"(?:\W+(?:me|my|for|of|the|invoice|factura|facture|rechnung))*"
    r"\W+(?:inv-?)?(\d+)(?:\W+please)?\W*",
    re.IGNORECASE,
)

Route = Literal["billing", "refund", "help", "escalate", "recall", "fallback"]


@dataclass
class Context:
    """Given with each call and never stored, so it can hold a live client."""

    customer_id: str
    db: Database = field(default_factory=Database)


class Answer(TypedDict):
    route: Route
    source: str
    text: str


class Input(TypedDict):
    question: str


class Output(TypedDict):
    answer: Answer


class Turn(TypedDict):
    question: str
    topic: str | None


class Note(TypedDict):
    finding: str
    facts: dict[str, Any]


class State(Input, Output):
    route: Route
    reason: str
    notes: Annotated[list[Note], operator.add]
    calls: Annotated[int, operator.add]
    history: Annotated[list[Turn], operator.add]


def classify(
    state: State, runtime: Runtime[Context]
) -> Command[
    Literal["check_account", "check_payments", "refund", "help", "escalate", "recall", "fallback"]
]:
    db, question = runtime.context.db, state["question"]
    plan = db.account(runtime.context.customer_id)["plan"]
    topic = db.topic_of(question)
    last_topic = state["history"][-1]["topic"] if state["history"] else None

    if topic is None:
        route, reason = "fallback", "no topic matches"
    elif topic["is_fault"] and plan == "Enterprise":
        route, reason = "escalate", "the Enterprise plan sends faults to an engineer"
    elif topic["is_fault"] and topic["name"] == last_topic:
        route, reason = "escalate", f"the article on {last_topic} did not help"
    else:
        route, reason = topic["route"], f"about {topic['name']}, on the {plan} plan"

    return Command(
        update={
            "route": route,
            "reason": reason,
            "notes": Overwrite([]),  # Those of the last turn are out of date.
            "history": [Turn(question=question, topic=topic and topic["name"])],
            "calls": 1,
        },
        goto=["check_account", "check_payments"] if route == "billing" else route,
    )


def check_account(state: State, runtime: Runtime[Context]):
    account = runtime.context.db.account(runtime.context.customer_id)
    return {"notes": [Note(finding="account", facts=account)], "calls": 1}


def check_payments(state: State, runtime: Runtime[Context]):
    invoices = runtime.context.db.invoices(runtime.context.customer_id)
    return {"notes": [Note(finding=each["status"], facts=each) for each in invoices], "calls": 1}


def billing(state: State, runtime: Runtime[Context]):
    sentences = [say(runtime, note["finding"], **note["facts"]) for note in state["notes"]]
    return answer(state, "account and invoices", *sentences)


def refund(state: State, runtime: Runtime[Context]):
    db = runtime.context.db
    invoices = {each["id"]: each for each in db.invoices(runtime.context.customer_id)}
    request = REFUND_REQUEST.fullmatch(state["question"])
    invoice = invoices.get(f"INV-{request[1]}") if request else None
    if invoice is None:
        statuses = [say(runtime, each["status"], **each) for each in invoices.values()]
        return answer(state, "refund policy", say(runtime, "refunds"), *statuses)

    # On a resume the node starts again, so nothing is changed until after the question.
    if invoice["status"] == "paid" and invoice["amount"] > APPROVAL_ABOVE:
        question = f"Refund ${invoice['amount']:,} for invoice {invoice['id']}?"
        approved = interrupt(question, response_schema=bool)
    else:
        approved = True

    if not approved:
        outcome = "refund_declined"
    else:
        outcome = "refund_made" if db.refund(invoice["id"]) else "nothing_to_refund"
    return answer(state, f"invoice {invoice['id']}", say(runtime, outcome, **invoice))


def help_article(state: State, runtime: Runtime[Context]):
    topic = state["history"][-1]["topic"]
    return answer(state, f"article {topic}", say(runtime, topic))


def escalate(state: State, runtime: Runtime[Context]):
    db, customer_id = runtime.context.db, runtime.context.customer_id
    ticket = db.open_ticket(customer_id, state["question"])
    text = say(runtime, "escalated", ticket=ticket, **db.account(customer_id))
    return answer(state, f"ticket {ticket}", text)


def recall(state: State, runtime: Runtime[Context]):
    earlier = [turn["question"] for turn in state["history"][:-1] if turn["topic"] != "recall"]
    questions = ", ".join(f"“{question}”" for question in earlier[-3:])
    text = say(runtime, "recalled" if earlier else "nothing_asked", questions=questions)
    return answer(state, "this conversation", text)


def fallback(state: State, runtime: Runtime[Context]):
    opening = say(runtime, "off_topic" if state["question"].strip() else "empty")
    return answer(state, "list of topics", opening, say(runtime, "topics"))


def say(runtime: Runtime[Context], phrase: str, /, **facts: Any) -> str:
    language = get_config()["configurable"].get("language") or "en"
    return runtime.context.db.phrase(phrase, language).format(**facts)


def answer(state: State, source: str, *sentences: str):
    reply = Answer(route=state["route"], source=source, text=" ".join(sentences))
    return {"answer": reply, "calls": 1}


builder = StateGraph(State, context_schema=Context, input_schema=Input, output_schema=Output)
for node in classify, check_account, check_payments, billing, refund, escalate, recall, fallback:
    builder.add_node(node)
builder.add_node("help", help_article)
builder.add_edge(START, "classify")
builder.add_edge(["check_account", "check_payments"], "billing")

graph = builder.compile(name="larkspur")
