"""Recent work, search by session, the session viewer and the kept view, in a real browser."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import wait_until
from tests.node.importing.support import claude, json_lines
from tests.node.operations.test_sessions import CODE, filled, rows
from tests.node.web.test_app import confirm, expect, go, press


@pytest.fixture(scope="module")
def shop(devices):
    """No test changes this memory."""
    made = filled(devices("shop"))
    made.capture("staging listens on 5434", at="2026-03-04T12:00Z")
    return made


def open_session(page, title):
    page.locator(".hit.session", has_text=title).click()
    expect(page.locator(".pane h2")).to_contain_text(title)


def test_the_first_view_is_sessions_and_notes_by_day(shop, visit):
    page = visit(shop)
    days = ["Thursday, 5 March 2026", "Wednesday, 4 March 2026", "Tuesday, 3 March 2026"]
    expect(page.locator(".day")).to_have_text(days)
    theme, note, locks = page.locator(".group").all()
    for text in ("shop", "Dark theme", "The theme is in.", "claude-code"):
        expect(theme).to_contain_text(text)
    expect(note).to_contain_text("staging listens on 5434")
    expect(locks.locator(".hit")).to_have_count(1)
    expect(locks).to_contain_text("1 commit")


def test_search_groups_by_session_and_admits_a_miss(shop, visit):
    page = visit(shop)
    page.fill("#query", "locks deadlock")
    group = page.locator(".found", has_text="fix the checkout deadlock")
    expect(group).to_have_count(1)
    assert group.locator(".hit").count() > 1
    page.fill("#query", "row locks")
    expect(page.locator('[data-query="row locks"] > .label')).to_have_text("Best matches")
    expect(page.locator(".doubt")).to_have_count(0)
    page.fill("#query", "zeppelin hangar ballast theme ")
    expect(page.locator(".doubt")).to_contain_text("No close match. Nothing here has “zeppelin”")
    page.fill("#query", "where did I leave off?")
    expect(page.locator('[data-query^="where"] .session').first).to_contain_text("Dark theme")


def test_a_session_is_read_handed_off_exported_and_traced(shop, visit):
    page = visit(shop)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_session(page, "checkout deadlock")
    expect(page.locator(".failed summary")).to_contain_text("pytest -q")
    expect(page.locator(".failed pre")).to_be_hidden()
    page.locator(".failed summary").click()
    expect(page.get_by_text("E LockTimeout")).to_be_visible()
    expect(page.locator(".transcript")).to_contain_text(CODE)
    expect(page.locator(".delegated")).to_contain_text("The quokka module is unused.")
    expect(page.locator(".transcript")).to_contain_text("abc1234 Order the locks")
    handoff = shop.call("handoff", session="aaaaaaaa-1")
    for name, field in (("Hand-off", "text"), ("Resume command", "resume")):
        press(page, name)
        assert page.evaluate("navigator.clipboard.readText()") == handoff[field]
    with page.expect_download() as download:
        press(page, "Export")
    assert download.value.suggested_filename == "2026-03-03-aaaaaaaa-1.md"
    assert CODE in download.value.path().read_text()

    open_session(page, "Dark theme")
    page.get_by_text("1 changed file").click()
    press(page, "README.md")
    # The other session changed docs/README.md, which is another file.
    expect(page.locator("dialog .excerpt")).to_have_text(["add a dark theme"])
    page.locator("dialog .hit").click()
    expect(page.locator("dialog")).to_have_count(0)


def test_a_scanned_reply_is_one_piece_with_its_outcomes(device, visit):
    node = device()
    code = "\n".join(f"__line{number}__ = 2**{number}" for number in range(1200))
    runs = [
        {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"make {name}"}}
        for name in ("lint", "test")
    ]
    ends = [
        {"type": "tool_result", "tool_use_id": "lint", "content": "tidy"},
        {"type": "tool_result", "tool_use_id": "test", "content": "Exit code 2", "is_error": True},
    ]
    records = [
        claude("user", "write the table of powers", "a"),
        claude("assistant", [{"type": "text", "text": f"```\n{code}\n```"}], "b", 1),
        claude("assistant", runs, "c", 2),
        claude("user", ends, "d", 3),
        claude("user", "thanks for that", "e", 4),
    ]
    path = node.user_home / ".claude/projects/p/s1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(json_lines(records))
    node.call("scan")
    assert any(turn["continues"] for turn in node.call("show/session", session="s1")["turns"])
    page = visit(node)
    open_session(page, "table of powers")
    expect(page.locator(".turn")).to_have_count(4)  # The importer sets the actions apart.
    assert page.locator(".text pre").text_content() == code
    expect(page.locator(".step summary")).to_have_text(
        ["Ran: make lint", "failed (2)Ran: make test"]
    )


def test_parts_stored_by_the_first_release_are_joined(device, visit):
    node = device()
    halves = ["```\n" + "__a__\n" * 400, "__b__\n```"]
    parts = [("assistant", half, {"position": 1024 + n}) for n, half in enumerate(halves)]
    node.import_rows(rows("old", "2026-03-03", ("user", "list the dunders"), *parts))
    page = visit(node)
    open_session(page, "list the dunders")
    expect(page.locator(".text pre")).to_contain_text("__a__ __b__")


def test_a_long_session_opens_at_the_match_and_keeps_the_place(device, visit):
    node = device()
    turns = [(("user", "assistant")[n % 2], f"**step** {n}\n\n- a\n- b") for n in range(2000)]
    turns[1500] = ("user", "filler\n\n" * 80 + "the axolotl escaped")
    node.import_rows(rows("long", "2026-03-03", *turns))
    ids = [turn["id"] for turn in node.call("show/session", session="long", limit=2000)["turns"]]
    page = visit(node)
    page.fill("#query", "axolotl")
    page.keyboard.press("Enter")
    match = page.locator(".turn .open p", has_text="the axolotl escaped")
    expect(match).to_be_in_viewport()
    expect(page.locator(".turn")).to_have_count(2000)
    node.call("retract", id=ids[1501])
    node.call("forget", ids=[ids[1503]], yes=True)
    expect(page.locator(".turn:has(.gap)")).to_contain_text("step 1504")
    expect(page.locator(".turn").nth(1501)).to_contain_text("This turn was retracted.")
    expect(page.locator(".transcript")).not_to_contain_text("1501")
    expect(match).to_be_in_viewport()
    page.locator(".turn").last.scroll_into_view_if_needed()
    expect(page.locator(".turn").last.locator("li")).to_have_text(["a", "b"])


def test_a_session_is_shared_and_forgotten_by_its_plan(device, visit):
    desk, mate = filled(device("desk")), device("mate")
    desk.call("lane/create", lane="team")
    desk.invite(mate, lane="team")
    page = visit(desk)
    open_session(page, "Dark theme")
    press(page, "Share")
    press(page, "Continue")
    expect(page.get_by_text("Copies 5 shards into team, for mate")).to_be_visible()
    assert desk.lane("team")["shards"] == 0
    confirm(page, "Share")
    wait_until(lambda: mate.call("sessions")["sessions"])
    theirs = visit(mate)
    open_session(theirs, "Dark theme")
    expect(theirs.get_by_role("button", name="Hand-off")).to_be_visible()
    expect(theirs.get_by_role("button", name="Resume command")).to_have_count(0)

    press(page, "Forget")
    expect(page.locator("dialog")).to_contain_text("on every device")
    confirm(page, "Forget everywhere")
    expect(page.locator(".hit")).to_contain_text(["checkout deadlock"])
    expect(page.locator(".hit")).to_have_count(1)
    expect(theirs.locator(".pane")).to_contain_text("Not in the memory")


def test_the_view_outlasts_a_reload_and_back_undoes_it(shop, visit):
    page = visit(shop)
    page.fill("#query", "theme")
    page.get_by_label("Project").select_option("shop")
    page.get_by_label("Agent").select_option("claude-code")
    page.reload()
    expect(page.locator("#query")).to_have_value("theme")
    expect(page.locator("[data-set]")).to_have_count(2)
    expect(page.locator(".found").first).to_contain_text("Dark theme")
    assert page.url.endswith("/#/search")
    assert "theme" not in json.dumps(page.evaluate("[{...localStorage}, {...sessionStorage}]"))
    page.go_back()
    expect(page.get_by_label("Agent")).to_have_value("")
    expect(page.get_by_label("Project")).to_have_value("shop")
    page.go_back()
    page.go_back()
    expect(page.locator("#query")).to_have_value("")
    expect(page.locator(".day")).to_have_count(3)
    page.go_forward()
    expect(page.locator("#query")).to_have_value("theme")


def test_a_date_alone_turns_the_memory_back_and_stays_so(shop, visit):
    page = visit(shop)
    go(page, "Timeline")
    page.get_by_label("When this machine learned it").check()
    page.locator(".hit", has_text="staging").click()
    page.get_by_label("Time of day").fill("10:00")
    expect(page.locator(".as-of .problem")).to_have_text(
        "“As of” needs a whole date, from 1970 on."
    )
    page.get_by_label("Time of day").fill("")
    page.get_by_label("As of").fill("2020-02-03")
    for _ in range(2):
        expect(page.locator(".past")).to_contain_text("3 Feb 2020, 00:00")
        expect(page.locator(".pane")).to_contain_text("had not been learned by then")
        expect(page.get_by_label("When this machine learned it")).to_be_checked()
        page.reload()
    page.get_by_label("As of").fill(f"{datetime.now(UTC) + timedelta(days=2):%Y-%m-%d}")
    expect(page.locator(".pane")).to_contain_text("staging listens on 5434")


def test_between_takes_whole_days_in_order(shop, visit):
    page = visit(shop)
    page.get_by_label("Time", exact=True).select_option("ask")
    page.get_by_label("From").fill("2026-03-05")
    page.get_by_label("Until").fill("2026-03-04")
    press(page, "Apply")
    expect(page.locator("dialog .problem")).to_have_text("“From” must be earlier than “Until”.")
    page.get_by_label("From").fill("2026-03-04")
    confirm(page, "Apply")
    expect(page.locator(".excerpt")).to_have_text(["staging listens on 5434"])


def test_a_row_shows_the_amendment_that_matched(device, visit):
    node = device()
    identifier = node.capture("the limit is 2**8 or 3**2, by `date`")
    node.call("amend", id=identifier, text="Some history. " * 40 + "It moved to Valparaiso.")
    node.call("amend", id=identifier, text="checked again")
    page = visit(node)
    expect(page.locator(".amendment")).to_have_text("Amended: checked again")
    page.fill("#query", "valparaiso")
    expect(page.locator(".amendment mark")).to_have_text("Valparaiso")
    expect(page.locator(".excerpt")).to_have_text("the limit is 2**8 or 3**2, by `date`")
