"""A shard's text, its verbs and the timeline, in a real browser."""

import json
import re

from tests.node.web.test_app import confirm, expect, go, open_shard, press
from tests.node.web.test_markdown import CODE


def scan_session(node, *replies):
    """Import an agent's replies, which have no times. Return the shards, the oldest first."""
    file = node.user_home / ".claude/projects/p/s.jsonl"
    file.parent.mkdir(parents=True)
    shared = {"type": "assistant", "sessionId": "s", "cwd": "/srv/app"}
    records = (
        shared | {"uuid": f"u{n}", "message": {"role": "assistant", "content": reply}}
        for n, reply in enumerate(replies)
    )
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    node.call("status")
    node.run("scan")
    return node.call("timeline", oldest_first=True)["hits"]


def test_code_keeps_every_character_in_rows_and_pages(device, visit):
    node = device()
    lines = [*CODE, "Ran: echo `date` **now**"]
    for line in lines:
        node.capture(line)
    listed = node.capture("\n".join(f"- {line}" for line in CODE) + "\n\n```src/a.py\nx\n```")
    page = visit(node)
    go(page, "Timeline")
    expect(page.locator(".excerpt")).to_have_text([re.compile("find"), *lines[::-1]])
    open_shard(page, listed)
    assert page.locator(".open li").all_inner_texts() == CODE
    expect(page.locator(".open .code")).to_contain_text("src/a.py")


def test_a_fence_across_a_cut_loses_nothing_and_estimates_show(device, visit):
    node = device()
    code = [f"- `item{n}` = **kwargs** + a\\_b" for n in range(300)]
    parts = scan_session(node, "```python\n" + "\n".join(code) + "\n```")
    assert len(parts) == 3
    page = visit(node)
    open_shard(page, parts[1]["id"])
    shown = "\n".join(page.locator(".message .text").all_inner_texts()).splitlines()
    assert [line for line in shown if "item" in line] == code
    expect(page.locator(".open header time")).to_contain_text("~")
    go(page, "Timeline")
    expect(page.locator(".hit time")).to_contain_text(["~"] * 3)


def test_verifying_with_no_date_lifts_only_an_expiry_that_has_passed(laptop, visit):
    page = visit_with(laptop, visit, expired := laptop.capture("old", valid_until="2020-01-01"))
    press(page, "Verify")
    confirm(page, "Verify")
    expect(page.locator(".history strong")).to_have_text(["Captured", "Verified"])
    expect(page.locator(".pane")).not_to_contain_text("expired")
    shown = laptop.call("show", id=expired)
    assert (shown["state"], shown["valid_until"]) == ("live", None)
    dated = laptop.capture("young", valid_until="2099-01-01")
    assert laptop.call("verify", id=dated)["valid_until"] == "2099-01-01T00:00:00Z"


def visit_with(node, visit, identifier):
    page = visit(node)
    open_shard(page, identifier)
    return page


def test_marks_and_retractions_are_undone_on_every_device(device, visit):
    here, there = device("here"), device("there")
    identifier = there.capture("the heron fishes", title="Birds", tags=["pond"], at="2024-05-01")
    there.call("amend", id=identifier, text="at dawn")
    there.call("mark", id=identifier, verdict="useful")
    there.invite(here)
    before = here.call("show", id=identifier)
    page = visit_with(here, visit, identifier)

    def seen_there():
        here.call("sync")
        return there.call("show", id=identifier)

    for name, pressed, marks in [("Useful", 1, (2, 0)), ("Wrong", 1, (1, 1)), ("Wrong", 0, (1, 0))]:
        press(page, name)
        expect(page.get_by_role("button", name=name, pressed=bool(pressed))).to_be_visible()
        shown = seen_there()
        assert (shown["useful"], shown["wrong"]) == marks

    press(page, "Retract")
    confirm(page, "Retract")
    assert seen_there()["state"] == "retracted"
    press(page, "Undo retraction")
    expect(page.get_by_role("button", name="Retract", exact=True)).to_be_visible()
    after = seen_there()
    for name in ("state", "title", "tags", "device", "event_time", "useful"):
        assert after[name] == before[name], name
    assert [note["text"] for note in after["amendments"]] == ["at dawn"]
    assert there.bodies("heron") == ["the heron fishes"]


def test_escape_asks_before_it_discards_a_draft(laptop, visit):
    page = visit_with(laptop, visit, laptop.capture("the ibis wades"))
    press(page, "Amend")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "Amend")
    page.get_by_label("Amendment").fill("half a thought")
    for _ in range(3):
        page.keyboard.press("Escape")
    press(page, "Keep editing")
    expect(page.get_by_label("Amendment")).to_have_value("half a thought")
    page.keyboard.press("Escape")
    confirm(page, "Discard")


def test_the_timeline_goes_past_its_first_page_and_a_bar_lists_what_it_counts(device, visit):
    node = device()
    node.import_rows({"body": f"row {number}"} for number in range(1010))
    node.capture("the latest")
    page = visit(node)
    go(page, "Timeline")
    for listed in (20, 40, 80, 160, 320, 640):
        expect(page.locator(".hit")).to_have_count(listed)
        page.locator(".results > button").click()
    expect(page.locator(".hit")).to_have_count(1011)
    assert len(set(page.locator(".excerpt").all_text_contents())) == 1011

    page.get_by_label("When this machine learned it").check()
    expect(page.locator(".hit")).to_have_count(20)
    expect(page.locator(".bar").last).to_have_accessible_name(re.compile("^1 shard "))
    page.locator(".bar").last.click()
    expect(page.locator(".excerpt")).to_have_text(["the latest"])
    page.reload()
    expect(page.locator(".excerpt")).to_have_text(["the latest"])
    press(page, "Any time")
    expect(page.locator(".hit")).to_have_count(20)
