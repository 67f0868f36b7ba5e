"""The page, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.server.inspector.graphs import MARKUP


def visit(page, server, graph, thread=None):
    page.goto(f"{server.link}&graph={graph}" + (f"&thread={thread}" if thread else ""))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def run(page, **fields):
    for name, text in fields.items():
        page.locator(".composer").get_by_label(name, exact=True).fill(str(text))
    press(page, "Run")


def node(page, name):
    return page.locator(f'[data-node="{name}"]')


def key(page, name):
    return page.locator(f'.step [data-key="{name}"]')


def choose_step(page, text):
    page.locator(".row").filter(has=page.locator("strong", has_text=text)).first.click()
    expect(page.locator(".step h2")).to_contain_text(text)


def wait_until(page, status):
    expect(page.locator(".run .pill")).to_have_text(status)


def test_a_run_shows_its_answer_route_and_changes(page, desk):
    page.goto(desk.link)
    expect(page.get_by_text("Checks pass")).to_be_visible()
    assert desk.token not in page.url
    page.get_by_label("Run as").fill("c-200")
    run(page, question="Why was I charged?")

    expect(page.get_by_role("log")).to_contain_text("You are on the Starter plan")
    steps = ["input", "classify", "check_account, check_payments", "billing"]
    expect(page.locator(".row strong")).to_have_text(steps)
    expect(page.locator(".row .time")).to_have_text([re.compile(r"\d m?s")] * 4)
    expect(page.locator(".row.left-behind")).to_have_count(0)
    expect(page.locator(".thread")).to_contain_text("Why was I charged?c-200")
    expect(key(page, "answer").locator("h3")).to_have_text("answer")

    choose_step(page, "check_account")
    expect(key(page, "notes").locator("h3")).to_have_text("notesprivate")
    expect(key(page, "calls").locator(".line")).to_have_text(["\N{MINUS SIGN}1", "+3"])
    expect(node(page, "check_account")).to_have_attribute("data-state", "ran")
    expect(node(page, "billing")).to_have_attribute("data-state", "next")
    page.get_by_role("tab", name="State").click()
    expect(key(page, "reason")).to_contain_text("about bills")

    page.reload()
    expect(page.locator(".row strong")).to_have_text(steps)


@pytest.mark.parametrize(
    ("verdict", "reply"), [("Approve", "refunded $1800"), ("Decline", "was not approved")]
)
def test_the_operator_decides_a_customers_refund(page, desk, verdict, reply):
    thread = desk.thread_after("larkspur", {"question": "Refund invoice 3001"}, "c-300")
    page.goto(desk.link)
    page.locator(".thread", has_text="Paused").click()
    expect(node(page, "refund")).to_have_attribute("data-state", "asking")
    expect(page.locator(".question")).to_contain_text("Refund $1,800 for invoice INV-3001?")
    press(page, verdict)
    expect(page.get_by_role("log")).to_contain_text(reply)
    with desk.client("c-300") as client:
        assert reply in client.threads.get_state(thread)["values"]["answer"]["text"]


def test_an_edit_forks_and_keeps_the_old_branch(page, desk):
    thread = desk.thread_after("larkspur", {"question": "Why was I charged?"}, "c-100")
    visit(page, desk, "larkspur", thread)
    choose_step(page, "input")
    press(page, "Fork…")
    question = page.locator("dialog").get_by_label("question")
    for text, complaint in (("{", "not valid JSON"), ("7", "question")):
        question.fill(text)
        press(page, "Fork and run")
        expect(page.locator("dialog .problem")).to_contain_text(complaint)
    question.fill('"How do I export my data?"')
    press(page, "Fork and run")

    expect(page.get_by_role("log")).to_contain_text("Settings > Export")
    kept = page.locator(".row:not(.left-behind) strong")
    expect(kept).to_have_text(["input", "edit", "classify", "help"])
    expect(page.locator(".row.left-behind")).to_have_count(3)
    expect(page.locator(".row .tag")).to_have_text("from 0")


def test_a_fork_after_parallel_nodes_replaces_a_reduced_key(page, desk):
    thread = desk.thread_after("larkspur", {"question": "Why was I charged?"}, "c-100")
    visit(page, desk, "larkspur", thread)
    choose_step(page, "check_account")
    press(page, "Fork…")
    page.get_by_label("notes").fill('[{"finding": "due", "facts": {"id": "X", "amount": 1}}]')
    press(page, "Fork only")
    press(page, "Continue")
    expect(page.locator(".bubble").last).to_contain_text("textX ($1) is due.")


def test_a_fork_with_no_edit_runs_the_step_again(page, server):
    visit(page, server, "counter", server.thread_after("counter", {"until": 2}))
    choose_step(page, "input")
    press(page, "Fork…")
    press(page, "Fork and run")
    kept = page.locator(".row:not(.left-behind) strong")
    expect(kept).to_have_text(["input", "fork", "count", "count"])


def test_a_subgraphs_step_is_edited_and_its_parent_goes_on_again(page, server, tmp_path):
    visit(page, server, "nested", server.thread_after("nested", {"text": str(tmp_path)}))
    choose_step(page, "inner")
    press(page, "Open inner ›")  # noqa: RUF001
    choose_step(page, "prepare")
    press(page, "Fork…")
    page.locator("dialog").get_by_label("text").fill(f'"{tmp_path / "go"}"')
    press(page, "Fork and run")
    expect(node(page, "inner:hold")).to_have_attribute("data-state", "running")
    (tmp_path / "go").touch()
    kept = page.locator(".row:not(.left-behind) strong")
    expect(kept).to_have_text(["input", "prepare", "edit", "fork", "hold"])
    press(page, "‹ Back")  # noqa: RUF001
    expect(kept).to_have_text(["input", "fork", "inner", "constructor"])


def test_a_long_graph_and_a_long_form_stay_usable(page, server):
    visit(page, server, "long")
    expect(node(page, "stage_0")).to_be_in_viewport()
    assert node(page, "stage_0").bounding_box()["height"] > 24
    form, actions = (page.locator(f".composer > .{part}") for part in ("inputs", "actions"))
    expect(actions).to_be_in_viewport(ratio=1)
    assert form.evaluate("form => form.scrollHeight > form.clientHeight")
    run(page, field_19="last")
    expect(node(page, "stage_29")).to_be_in_viewport()
    expect(node(page, "stage_0")).not_to_be_in_viewport()
    press(page, "Fit")
    expect(node(page, "stage_0")).to_be_in_viewport()


def test_a_question_stays_in_view_in_a_small_window(page, desk):
    thread = desk.thread_after("larkspur", {"question": "Why was I charged?"}, "c-100")
    visit(page, desk, "larkspur", thread)
    wait_until(page, "Idle")
    run(page, question="Refund invoice 1001")
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 1200, "height": 560})
    expect(approve).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_tokens_arrive_while_their_node_is_lit(page, server, tmp_path):
    visit(page, server, "chat")
    run(page, message=tmp_path / "go")
    expect(page.locator('[data-role="streaming"]')).to_contain_text("One moment")
    expect(node(page, "speak")).to_have_attribute("data-state", "running")
    (tmp_path / "go").touch()
    expect(page.locator(".bubble")).to_have_text([str(tmp_path / "go"), "One moment, done."])
    expect(node(page, "speak")).to_have_attribute("data-state", "ran")


def test_a_clients_run_is_followed_into_its_subgraph(page, server, tmp_path):
    with server.client() as client:
        thread = client.threads.create()["thread_id"]
        client.runs.create(thread, "nested", input={"text": str(tmp_path / "go")})
    visit(page, server, "nested", thread)
    expect(node(page, "inner:hold")).to_have_attribute("data-state", "running")
    expect(node(page, "inner:prepare")).to_have_attribute("data-state", "")
    (tmp_path / "go").touch()
    wait_until(page, "Idle")
    choose_step(page, "inner")
    press(page, "Open inner ›")  # noqa: RUF001
    expect(page.locator(".row strong")).to_have_text(["input", "prepare", "hold"])
    expect(key(page, "held")).to_contain_text("released")


def test_a_run_can_be_stopped(page, server, tmp_path):
    visit(page, server, "nested")
    run(page, text=tmp_path / "go")
    press(page, "Stop")
    (tmp_path / "go").touch()
    expect(page.get_by_role("log")).to_contain_text("Cancelled")


def test_a_click_on_a_node_pauses_before_it(page, server):
    visit(page, server, "counter")
    press(page, "Pause before count")
    run(page, until=1)
    expect(page.get_by_role("log")).to_contain_text("Stopped before count")
    press(page, "Continue")
    expect(page.locator(".row strong")).to_have_text(["input", "count"])


@pytest.mark.parametrize(("verdict", "reply"), [("Approve", "Sent to sales"), ("Reject", "reject")])
def test_a_tool_call_is_reviewed(page, server, verdict, reply):
    visit(page, server, "agent")
    run(page, message="Write to sales")
    expect(page.locator(".question")).to_contain_text("send_mail")
    press(page, verdict)
    expect(page.locator('[data-role="tool"]')).to_contain_text(reply)


def test_the_form_follows_the_schemas(page, server):
    visit(page, server, "shop")
    page.get_by_label("item").select_option("rice")
    page.get_by_label("gift").select_option("false")
    run(page, serial=2**60 + 1, city="Lyon")
    expect(page.locator(".composer .problem")).to_contain_text("context")
    run(page, region="eu")
    given = {"address": {"city": "Lyon"}, "gift": False, "item": "rice", "serial": 2**60 + 1}
    expect(page.get_by_role("log")).to_contain_text(f"eu {list(given.items())}")
    expect(page.locator('[data-role="user"]')).to_contain_text(str(2**60 + 1))


def test_an_entrypoint_takes_its_one_value(page, server):
    visit(page, server, "function")
    run(page, input=21)
    expect(page.locator('[data-role="assistant"]')).to_contain_text("42")


def test_findings_are_listed_and_marked(page, server):
    visit(page, server, "faulty")
    page.get_by_text("1 finding").click()
    expect(page.locator(".findings li")).to_contain_text(re.compile("unknown-key.*txet"))
    expect(node(page, "misspell").locator(".fault")).to_be_visible()
    run(page, text="a")
    expect(page.locator(".status")).to_have_text("Failed in misspellTry again")


def test_markup_stays_text(page, server):
    visit(page, server, "markup")
    run(page, text=MARKUP)
    expect(page.locator(".question")).to_contain_text(MARKUP)
    expect(key(page, "held")).to_contain_text(MARKUP)
    page.get_by_label("answer").fill(MARKUP)
    press(page, "Answer")
    expect(page.locator(".conversation .problem strong")).to_have_text(f"ValueError: {MARKUP}")
    expect(page.locator(".step .problem")).to_contain_text(MARKUP)
    expect(page.locator(".thread").first).to_contain_text(MARKUP)
    expect(node(page, "<b>echo</b>").locator("text")).to_have_text("<b>echo</b>")
    expect(node(page, "ask_then_fail")).to_have_attribute("data-state", "failed")
    press(page, "Fork…")
    expect(page.locator("main :is(img, script, b), dialog :is(img, script)")).to_have_count(0)
    assert page.title() == "markup · stepgraph inspector"


def test_the_browser_itself_refuses_to_parse_a_string(browser, server):
    with browser.new_page() as page:
        page.goto(server.link)
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>text</b>'")


@pytest.mark.parametrize("fragment", ["", "#token=wrong", "#ticket=wrong", "#token={key}"])
def test_without_the_token_the_page_stays_locked(page, desk, fragment):
    desk.thread_after("larkspur", {"question": "Refund invoice 1001"}, "c-100")
    page.goto(f"{desk.url}/inspector/" + fragment.format(key=desk.keys["c-100"]))
    expect(page.get_by_label("Token")).to_be_visible()
    assert not re.search("larkspur|refund|c-100", page.content(), re.IGNORECASE)
    page.get_by_label("Token").fill(desk.token)
    press(page, "Unlock")
    expect(page.locator(".thread")).to_contain_text("Refund invoice 1001")


def test_a_long_thread_is_drawn_a_screen_at_a_time(page, server):
    config = {"recursion_limit": 20_000}
    visit(page, server, "counter", server.thread_after("counter", {"until": 10_000}, config=config))
    expect(page.locator(".timeline h2")).to_have_text("Steps10,001")
    expect(key(page, "seen")).to_contain_text("+[9999]n9999")
    page.get_by_label("Go to step").fill("5000")
    page.keyboard.press("Enter")
    expect(key(page, "seen")).to_contain_text("+[4999]n4999")
    page.get_by_role("listbox").press("ArrowUp")
    expect(key(page, "seen")).to_contain_text("+[4998]n4998")
    page.get_by_role("tab", name="State").click()
    key(page, "seen").get_by_text("4,999 items").click()
    expect(key(page, "seen")).to_contain_text("4,949 more")
    assert page.locator("*").count() < 1500


def test_the_theme_follows_the_system_until_it_is_switched(page, server):
    page.emulate_media(color_scheme="dark")
    visit(page, server, "chat")
    expect(page.locator(".bar")).to_have_css("background-color", "rgb(21, 22, 29)")
    press(page, "Theme")
    page.reload()
    expect(page.locator(".bar")).to_have_css("background-color", "rgb(255, 255, 255)")
