"""Ask Larkspur a question. With none, it shows a short tour."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from stepgraph import Command, InMemorySaver
from stepgraph.checkpoint.sqlite import SqliteSaver

from .database import Database
from .graph import Context, builder

TOUR = [
    ("c-100", "en", "Why was I charged this month?"),
    ("c-100", "en", "The app crashes when I open it"),
    ("c-300", "en", "The app crashes when I open it"),
    ("c-200", "es", "¿Cómo cambio mi contraseña?"),
    ("c-100", "en", "Who won the World Cup?"),
    ("c-100", "en", "What did I ask earlier?"),
    ("c-100", "en", "Please refund invoice 1001"),
]

YOUR_TURN = """\
Ask your own question. Conversations are kept in .larkspur/, so a refund can wait for days:
  make demo Q="How do I export my data?"
  make demo Q="Refund invoice 1001"
  make demo ARGS=--approve
  make demo ARGS=--help"""


def config_for(customer_id, language, conversation="main"):
    # The customer is part of the thread's id, so nobody can continue another's conversation.
    return {"configurable": {"thread_id": f"{customer_id}/{conversation}", "language": language}}


def send(desk, message, config, context):
    """Prints the answer, or the question that the run has paused on."""
    result = desk.invoke(message, config, context=context, version="v2")
    if result.interrupts:
        print(f"  Waiting for approval: {result.interrupts[0].value}")
    else:
        print("  {text}\n  (route: {route}; source: {source})".format(**result.value["answer"]))
    return result


def tour():
    desk = builder.compile(checkpointer=InMemorySaver())
    with closing(Database()) as db:
        for customer_id, language, question in TOUR:
            config, context = config_for(customer_id, language), Context(customer_id, db)
            print(f"{customer_id} ({db.account(customer_id)['plan']}): {question}")
            if send(desk, {"question": question}, config, context).interrupts:
                print("The desk's operator approves.")
                send(desk, Command(resume=True), config, context)
            print()
    print(YOUR_TURN)


def converse(args):
    args.data.mkdir(parents=True, exist_ok=True)
    with (
        closing(Database(args.data / "desk.db")) as db,
        SqliteSaver.from_conn_string(str(args.data / "conversations.db")) as saver,
    ):
        if args.customer not in db.customers():
            sys.exit(f"There is no customer {args.customer}. Try {', '.join(db.customers())}.")
        desk = builder.compile(checkpointer=saver)
        config = config_for(args.customer, args.language, args.conversation)
        context = Context(args.customer, db)
        waiting = desk.get_state(config).interrupts

        if args.approved is not None:
            if not waiting:
                sys.exit("No refund is waiting in this conversation.")
            send(desk, Command(resume=args.approved), config, context)
        elif waiting:
            # A new question would drop the open one.
            sys.exit(f"First --approve or --decline this: {waiting[0].value}")
        elif send(desk, {"question": " ".join(args.question)}, config, context).interrupts:
            print("  Run again with --approve or --decline.")


def main():
    parser = argparse.ArgumentParser(prog="python -m examples.larkspur", description=__doc__)
    one_of = parser.add_mutually_exclusive_group()
    one_of.add_argument("question", nargs="*", default=[])
    for flag, approved in ("--approve", True), ("--decline", False):
        one_of.add_argument(
            flag, dest="approved", action="store_const", const=approved, help="a waiting refund"
        )
    parser.add_argument("--customer", default="c-100", help="c-100 (default), c-200 or c-300")
    parser.add_argument("--language", default="en", help="en (default), es, fr or de")
    parser.add_argument("--conversation", default="main", help="any name; default: main")
    parser.add_argument("--data", type=Path, default=".larkspur", help="default: .larkspur")
    args = parser.parse_args()
    if args.question or args.approved is not None:
        converse(args)
    else:
        tour()


if __name__ == "__main__":
    main()
