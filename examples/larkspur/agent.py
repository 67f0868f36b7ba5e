"""Larkspur with a model: python -m examples.larkspur.agent MODEL "Why was I charged?"

The model chooses the tools, but not whose account they read: that is in the run's context.
"""

import argparse
import sys
from contextlib import closing

from langchain_core.tools import tool

from stepgraph import Command, InMemorySaver, interrupt
from stepgraph.agents import create_agent
from stepgraph.agents.middleware import ModelCallLimitMiddleware
from stepgraph.prebuilt import ToolRuntime

from .database import Database
from .graph import APPROVAL_ABOVE, Context

PROMPT = "You are Larkspur's support desk. Answer briefly, and only from what your tools say."


@tool
def account(runtime: ToolRuntime[Context]) -> dict:
    """The customer's plan, and its monthly price in dollars."""
    row = runtime.context.db.account(runtime.context.customer_id)
    # Not the whole row: whatever a model is told, it may repeat.
    return {"plan": row["plan"], "price": row["price"]}


@tool
def invoices(runtime: ToolRuntime[Context]) -> list[dict]:
    """The customer's invoices."""
    return runtime.context.db.invoices(runtime.context.customer_id)


@tool
def help_article(question: str, runtime: ToolRuntime[Context]) -> str:
    """The help article that answers a question about the product."""
    db = runtime.context.db
    topic = db.topic_of(question)
    return db.phrase(topic["name"] if topic and topic["route"] == "help" else "topics", "en")


@tool
def refund(invoice_id: str, runtime: ToolRuntime[Context]) -> str:
    """Refund a paid invoice, such as INV-1234. Use it only if the customer asks for that."""
    db = runtime.context.db
    own = {each["id"]: each for each in db.invoices(runtime.context.customer_id)}
    invoice = own.get(invoice_id)
    if invoice is None or invoice["status"] != "paid":
        return f"This customer has no paid invoice {invoice_id}."
    question = f"Refund ${invoice['amount']:,} for invoice {invoice_id}?"
    if invoice["amount"] > APPROVAL_ABOVE and not interrupt(question, response_schema=bool):
        return "The desk declined the refund."
    return "Refunded." if db.refund(invoice_id) else "It was refunded already."


def build(model, checkpointer=None):
    return create_agent(
        model,
        [account, invoices, help_article, refund],
        system_prompt=PROMPT,
        middleware=[ModelCallLimitMiddleware(run_limit=6)],
        context_schema=Context,
        checkpointer=checkpointer,
        name="larkspur",
    )


def converse(agent, question, context, approve):
    """Prints the reply as it is written. `approve` is asked about each large refund."""
    config = {"configurable": {"thread_id": context.customer_id}}
    message = {"messages": [question]}
    while True:
        for piece, _ in agent.stream(message, config, context=context, stream_mode="messages"):
            print(f"[{piece.name}] " if piece.type == "tool" else piece.text, end="", flush=True)
        if not (waiting := agent.get_state(config).interrupts):
            return print()
        message = Command(resume={each.id: approve(each.value) for each in waiting})


def ask_operator(question):
    print(f"\n{question} [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def main():
    parser = argparse.ArgumentParser(prog="python -m examples.larkspur.agent")
    parser.add_argument("model", help="provider:name, such as ollama:qwen3")
    parser.add_argument("question", nargs="+")
    parser.add_argument("--customer", default="c-100", help="c-100 (default), c-200 or c-300")
    args = parser.parse_args()
    try:
        agent = build(args.model, InMemorySaver())
    except Exception as error:  # such as a missing package or API key
        sys.exit(str(error))
    with closing(Database()) as db:
        if args.customer not in db.customers():
            sys.exit(f"There is no customer {args.customer}. Try {', '.join(db.customers())}.")
        converse(agent, " ".join(args.question), Context(args.customer, db), ask_operator)


if __name__ == "__main__":
    main()
