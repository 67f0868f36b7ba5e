import subprocess
import sys
from contextlib import closing
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.larkspur.database import Database
from examples.larkspur.graph import Context, Route, builder, graph
from stepgraph import Command, InMemorySaver
from tests.support.command import stepgraph

ROOT = Path(__file__).parents[2]
THREAD = {"configurable": {"thread_id": "one"}}
ROUTES = {
    "billing": ("Why was I charged twice?", "Team plan, at $240 a month. INV-1001 ($240) is paid."),
    "refund": ("Please refund invoice 1002", "refunded $35"),
    "help": ("I forgot my password", "Forgot password"),
    "escalate": ("Let me talk to a human", "ticket 1"),
    "recall": ("What did I ask earlier?", "not asked anything"),
    "fallback": ("Who won the World Cup?", "I can help with"),
}


@pytest.fixture
def db():
    with closing(Database()) as opened:
        yield opened


@pytest.fixture
def desk():
    return builder.compile(checkpointer=InMemorySaver())


def ask(db, question, customer="c-100", *, desk=graph, **configurable):
    config = {"configurable": THREAD["configurable"] | configurable}
    return desk.invoke({"question": question}, config, context=Context(customer, db))["answer"]


def refunded(db):
    return [row["id"] for row in db.query("SELECT id FROM invoices WHERE status = 'refunded'")]


@pytest.mark.parametrize("route", get_args(Route))
def test_one_question_per_route(route, db):
    question, expected = ROUTES[route]
    answer = ask(db, question)
    assert set(answer) == {"route", "source", "text"}
    assert answer["route"] == route
    assert expected in answer["text"]


@pytest.mark.parametrize(
    ("question", "source"),
    [
        ("How much does the Enterprise plan cost?", "article prices"),
        ("How much do I owe?", "account and invoices"),
        ("My payment failed", "account and invoices"),
        ("Hi, can you help me with my bill?", "account and invoices"),
        ("I can't log in", "article signing_in"),
        ("HOW DO I CANCEL MY PLAN", "article cancelling"),
        ("The site is down", "article faults"),
        ("I want my money back", "refund policy"),
        ("Can I ask how to export my data?", "article exporting"),
        ("Wie kann ich kündigen?", "article cancelling"),
        ("hello", "article welcome"),
    ],
)
def test_everyday_wordings(question, source, db):
    assert ask(db, question)["source"] == source


def test_the_plan_decides_who_handles_a_fault(db):
    assert ask(db, "The app crashes", "c-200")["route"] == "help"
    assert "within 2 hours" in ask(db, "The app crashes", "c-300")["text"]
    assert db.query("SELECT customer_id FROM tickets") == [{"customer_id": "c-300"}]


@pytest.mark.parametrize(
    "question",
    ["", " \n", "?!", "🙂", '" OR NOT NEAR(*', "{text}", pytest.param("x " * 9999, id="long")],
)
def test_an_empty_or_odd_question_gets_the_list_of_topics(question, db):
    text = ask(db, question)["text"]
    assert "I can help with" in text
    assert ("empty" in text) == (not question.strip())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text(st.characters()), st.sampled_from(["", "human ", "refund "]), st.text(max_size=5))
def test_any_text_gets_an_answer(text, opening, language):
    with closing(Database()) as db:
        assert ask(db, opening + text, language=language)["text"]


@pytest.mark.parametrize(
    ("language", "opening"),
    [
        ("es", "Tiene el plan"),
        ("Spanish", "Tiene el plan"),
        ("fr-CA", "Vous avez"),
        ("de_DE", "Sie nutzen"),
        ("tlh", "You are on"),
        (None, "You are on"),
    ],
)
def test_the_language_comes_from_config(language, opening, db):
    assert ask(db, "What do I owe?", language=language)["text"].startswith(opening)


def test_every_phrase_is_in_every_language_with_the_same_blanks(db):
    for row in db.query("SELECT DISTINCT name FROM phrases"):
        texts = {db.phrase(row["name"], code) for code in ("en", "es", "fr", "de")}
        blanks = {frozenset(part[1] for part in Formatter().parse(t) if part[1]) for t in texts}
        assert (len(texts), len(blanks)) == (4, 1), row


def test_the_billing_checks_share_a_step_and_a_list(db, desk):
    ask(db, "What do I owe?", "c-200", desk=desk)
    assert ("check_account", "check_payments") in [s.next for s in desk.get_state_history(THREAD)]
    state = desk.get_state(THREAD).values
    assert [note["finding"] for note in state["notes"]] == ["account", "paid", "failed"]
    assert (state["calls"], state["reason"]) == (4, "about bills, on the Starter plan")


def test_private_keys_stay_private(db, desk):
    question, context = {"question": "What do I owe?"}, Context("c-200", db)
    result = desk.invoke(question, THREAD, context=context)
    parts = list(desk.stream(question, THREAD, context=context, stream_mode=["values", "updates"]))
    assert list(result) == ["answer"]
    assert ("updates", {"billing": result}) in parts
    for private in "reason", "notes", "calls", "history", "watchlist":
        assert private in str(desk.get_state(THREAD).values)
        assert private not in str((result, parts))


def test_a_caller_cannot_set_a_private_key(db, desk):
    forged = {"question": "What did I ask?", "history": [{"question": "x", "topic": None}]}
    result = desk.invoke(forged | {"calls": 50}, THREAD, context=Context("c-100", db))
    assert "not asked anything" in result["answer"]["text"]
    assert desk.get_state(THREAD).values["calls"] == 2


def test_a_conversation_is_remembered(db, desk):
    assert ask(db, "My bill?", desk=desk) == ask(db, "My bill?", desk=desk)
    assert ask(db, "The app crashes", desk=desk)["route"] == "help"
    assert ask(db, "It still crashes", desk=desk)["route"] == "escalate"
    assert "It still crashes" in ask(db, "What did I ask?", desk=desk)["text"]
    assert "not asked" in ask(db, "What did I ask?", desk=desk, thread_id="two")["text"]


@pytest.mark.parametrize(
    "question",
    [
        "What is your refund policy?",
        "Do not refund invoice 1002",
        "Was invoice 1002 refunded?",
        "Refund invoice 1002? No, keep it.",
        "Refund invoice 2001",  # another customer's
        "Refund invoice 1003",  # unpaid
    ],
)
def test_money_moves_only_on_a_plain_request_for_a_paid_invoice(question, db):
    assert ask(db, question)["route"] == "refund"
    assert refunded(db) == []


def test_an_invoice_is_refunded_once(db):
    assert "We have refunded" in ask(db, "I'd like a refund for INV-1002, please.")["text"]
    assert "nothing to return" in ask(db, "refund 1002")["text"]


@pytest.mark.parametrize("approved", [True, False])
def test_a_large_refund_waits_for_approval(approved, db, desk):
    context = Context("c-100", db)
    paused = desk.invoke({"question": "Refund invoice 1001"}, THREAD, context=context)
    assert [each.value for each in paused["__interrupt__"]] == ["Refund $240 for invoice INV-1001?"]
    assert refunded(db) == []
    text = desk.invoke(Command(resume=approved), THREAD, context=context)["answer"]["text"]
    assert ("not approved" in text) != approved
    assert refunded(db) == ["INV-1001"] * approved


def larkspur(*arguments):
    command = [sys.executable, "-X", "utf8", "-m", "examples.larkspur", *arguments]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
    done = subprocess.run(command, cwd=ROOT, timeout=120, **options)
    return done.returncode, done.stdout + done.stderr


def test_the_wait_outlasts_the_process(tmp_path):
    for arguments, status, expected, paid in [
        (["Refund invoice 1001"], 0, "Waiting for approval", []),
        (["Hello"], 1, "First --approve or --decline", []),
        (["--approve", "--customer=c-300"], 1, "No refund is waiting", []),
        (["--approve"], 0, "We have refunded $240", ["INV-1001"]),
        (["--approve"], 1, "No refund is waiting", ["INV-1001"]),
        (["What did I ask?"], 0, "Refund invoice 1001", ["INV-1001"]),
    ]:
        code, output = larkspur("--data", tmp_path, *arguments)
        assert (code, expected in output) == (status, True), output
        with closing(Database(tmp_path / "desk.db")) as db:
            assert refunded(db) == paid


def test_the_tour_needs_no_terminal_and_says_how_to_ask():
    code, output = larkspur()
    assert code == 0, output
    assert all(f"route: {route};" in output for route in get_args(Route))
    assert "make demo Q=" in output


def test_check_finds_nothing():
    done = stepgraph(ROOT, "check", "examples/larkspur/graph.py")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "No faults" in done.stdout + done.stderr
