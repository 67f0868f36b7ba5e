import asyncio
from contextlib import closing

import pytest

from examples import handover
from examples.larkspur import agent as larkspur
from examples.larkspur.database import Database
from examples.larkspur.graph import Context
from stepgraph import InMemorySaver
from stepgraph.checks import check
from tests.support.agents import Scripted, call, calling


def test_the_customer_stays_with_the_agent_that_took_over(capsys):
    handover.main(handover.scripted())
    speakers = [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()]
    assert speakers[1::2] == ["sales", "support", "support"]


def test_the_examples_pass_the_checks():
    assert check(handover.build(Scripted())) == check(larkspur.build(Scripted())) == []


def test_tools_from_a_real_mcp_server_are_steered_by_the_context(capfd):
    from examples.mcp_tools import agent

    asyncio.run(agent.main(Scripted(calling(call("in_stock", item="desk", site="north")), "ok")))
    assert "tool: 7\n" in capfd.readouterr().out


@pytest.fixture
def db():
    with closing(Database()) as db:
        yield db


def test_larkspur_reads_only_the_customer_in_the_context(db, capsys):
    calls = call("account"), call("invoices"), call("refund", invoice_id="INV-1002")
    model = Scripted(calling(*calls, call("help_article", question="password")), "All clear.")
    larkspur.converse(larkspur.build(model, InMemorySaver()), "?", Context("c-200", db), None)
    account, invoices, refund, article = (message.text for message in model.requests[1][-4:])
    assert account == '{"plan": "Starter", "price": 29}'
    assert "INV-2001" in invoices
    assert "INV-1" not in invoices
    assert "no paid invoice" in refund
    assert "password" in article
    assert capsys.readouterr().out.endswith("] All clear.\n")


@pytest.mark.parametrize(("approved", "status"), [(True, "refunded"), (False, "paid")])
def test_larkspur_asks_before_a_large_refund(db, approved, status):
    agent = larkspur.build(
        Scripted(calling(call("refund", invoice_id="INV-1001")), "ok"), InMemorySaver()
    )
    larkspur.converse(agent, "Refund 1001", Context("c-100", db), lambda question: approved)
    assert db.invoices("c-100")[0]["status"] == status
