"""The app in a real browser. Tests that share `laptop` keep to words of their own."""

import time

import pytest

from tests.harness import wait_until

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=15_000)

MARKUP = "<img src=x onerror=ran=1><script>ran=1</script>"


def press(page, name):
    """The button in the open dialog, if there is one."""
    scope = page.locator("dialog") if page.locator("dialog").count() else page
    scope.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    page.locator("dialog").get_by_role("button", name=name, exact=True).click()
    expect(page.locator("dialog")).to_have_count(0)


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def open_shard(page, identifier):
    page.evaluate("(id) => (location.hash = `#/search/${id}`)", identifier)
    expect(page.locator(".id")).to_have_text(identifier)


def test_search_marks_filters_and_opens_the_conversation(laptop, visit):
    said = [
        "🎉🎉 why does **the** `zeppelin` drift?",
        "**Ballast.**\n```sql\nselect 1\n```",
        *"abc",
    ]
    laptop.import_rows({"body": body, "thread": "t", "project": "sky"} for body in said)
    laptop.import_rows([{"body": "a zeppelin in a hangar", "project": "ground"}])
    page = visit(laptop)
    page.keyboard.type("zeppe")
    expect(page.locator('[data-query="zeppe"] .hit', has_text="zeppelin")).to_have_count(2)
    expect(page.locator(".hit mark")).to_have_text(["zeppelin"] * 2)
    page.get_by_label("Project").select_option("sky")
    expect(page.locator(".hit mark")).to_have_text(["zeppelin"])
    expect(page.locator(".excerpt").first).to_have_text(said[0])
    page.get_by_role("searchbox").blur()
    for key in ("/", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".turn .open")).to_contain_text("why does the zeppelin drift?")
    page.locator(".turn .open header a").click()
    expect(page.locator(".thread .open")).to_contain_text("why does the zeppelin drift?")
    expect(page.locator(".text strong")).to_have_text(["the", "Ballast."])
    expect(page.locator(".text pre .word")).to_have_text("select")
    expect(page.locator(".message")).to_have_count(3)
    press(page, "Later messages")
    expect(page.locator(".message")).to_have_count(5)
    page.keyboard.press("Escape")
    expect(page.locator(".hit").first).to_be_focused()


def test_each_verb_reaches_the_node(laptop, visit):
    identifier = laptop.capture("the quokka sleeps at noon")
    laptop.call("lane/create", lane="zoo")
    page = visit(laptop)
    open_shard(page, identifier)
    press(page, "Amend")
    page.get_by_label("Amendment").fill("only in summer")
    confirm(page, "Amend")
    expect(page.locator(".note")).to_contain_text("only in summer")
    press(page, "Useful")
    press(page, "Verify")
    page.get_by_label("Valid until").fill("2099-01-02")
    confirm(page, "Verify")
    press(page, "Retract")
    confirm(page, "Retract")
    done = ["Captured", "Amended", "Marked useful", "Verified", "Retracted"]
    expect(page.locator(".history strong")).to_have_text(done)
    assert laptop.call("show", id=identifier)["valid_until"] == "2099-01-02T00:00:00Z"

    open_shard(page, other := laptop.capture("the wombat digs at dusk"))
    press(page, "Share")
    confirm(page, "Share")
    assert laptop.bodies("wombat", lane="zoo") == ["the wombat digs at dusk"]
    press(page, "Forget")
    expect(page.locator("dialog")).to_contain_text("the wombat digs at dusk")
    confirm(page, "Cancel")
    assert laptop.bodies("wombat", lane="personal") == ["the wombat digs at dusk"]
    press(page, "Forget")
    confirm(page, "Forget everywhere")
    expect(page.locator(f'.hit[href$="{other}"]')).to_have_count(0)
    expect(page.get_by_text("Lane zoo has a copy")).to_be_visible()
    assert "the wombat digs at dusk" not in laptop.bodies("wombat", lane="personal")


def test_a_secret_is_warned_of_and_reaches_the_page_only_on_a_click(laptop, visit):
    page, secret = visit(laptop), "behind the *third* brick"
    press(page, "New shard")
    page.get_by_label("Text").fill(secret)
    title = page.get_by_label("Title")
    expect(title).to_have_accessible_description("")
    for level in ("Private", "Secret"):
        page.get_by_label(level).check()
        expect(title).to_have_accessible_description("The title and tags are not encrypted.")
    confirm(page, "Save")
    expect(page.locator(".open .withheld")).to_be_visible()
    answers = [asked.response().text() for asked in list(page.requested) if "/v1/" in asked.url]
    assert answers and not any("brick" in answer for answer in answers)
    press(page, "Show the secret")
    expect(page.locator(".open .text")).to_have_text(secret)
    press(page, "Hide the secret")
    expect(page.locator("body")).not_to_contain_text("brick")


def test_the_timeline_has_two_clocks_and_a_past(laptop, visit):
    recent = laptop.capture("recent", agent="almanac", at="2024-05-01")
    laptop.capture("ancient", agent="almanac", at="2020-05-01")
    between = int(time.time()) + 1
    wait_until(lambda: time.time() > between)
    laptop.call("retract", id=recent)
    laptop.capture("middling", agent="almanac", at="2022-05-01")
    page = visit(laptop)
    go(page, "Timeline")
    page.get_by_label("Agent").select_option("almanac")
    listed = page.locator(".excerpt")
    expect(listed).to_have_text(["middling", "ancient"])
    page.get_by_label("As of").fill(time.strftime("%Y-%m-%d", time.gmtime(between)))
    page.get_by_label("Time of day").evaluate(
        """(field, at) => {
            field.value = at;
            field.dispatchEvent(new Event("change", { bubbles: true }));
        }""",
        time.strftime("%H:%M:%S", time.gmtime(between)),
    )
    expect(listed).to_have_text(["recent", "ancient"])
    page.get_by_label("When this machine learned it").check()
    expect(listed).to_have_text(["ancient", "recent"])
    press(page, "Back to now")
    page.get_by_label("When it happened").check()
    page.get_by_role("button", name="1 shard from 1 May 2020").click()
    expect(listed).to_have_text(["ancient"])


def test_two_nodes_pair_and_a_shard_arrives(device, visit):
    first, second = device("first"), device("second")
    second.capture("from before the pairing")
    inviter, joiner = visit(first), visit(second)
    inviter.get_by_role("link", name="Go to devices").click()
    press(inviter, "Invite a device")
    press(inviter, "Make a code")
    code = inviter.get_by_label("Pairing code").inner_text()
    go(joiner, "Devices")
    press(joiner, "Join with a code")
    joiner.get_by_role("textbox", name="Code").fill(code)
    joiner.get_by_label("Address").fill(inviter.locator("dialog .muted code").inner_text())
    press(joiner, "Join")
    expect(joiner.get_by_text("Sends this device's 1 shard")).to_be_visible()
    confirm(joiner, "Merge and join")
    expect(inviter.locator("li", has_text="In step")).to_contain_text("second")
    go(inviter, "Search")
    expect(inviter.locator(".excerpt")).to_have_text(["from before the pairing"])
    second.capture("hot off the wire")
    wait_until(lambda: first.lane()["shards"] == 2)
    expect(inviter.locator(".excerpt").first).to_have_text("hot off the wire")

    second.import_rows({"body": f"chaff {number}"} for number in range(103))
    second.call("sync")
    second.call("forget", matching="chaff", yes=True)
    go(inviter, "Devices")
    expect(inviter.locator(".decision")).to_contain_text("3 forgotten shards")
    press(inviter, "Bring back")
    confirm(inviter, "Bring back")
    expect(inviter.locator(".decision")).to_have_count(0)
    assert first.lane()["shards"] == 5
    press(inviter, "Revoke")
    confirm(inviter, "Revoke")
    expect(inviter.locator(".member", has_text="Removed")).to_contain_text("second")


def test_markup_is_inert_in_every_field(device, visit):
    node = device(MEMLANE_DEVICE=MARKUP)
    node.call("lane/create", lane=MARKUP)
    links = "[a](javascript:ran=1) [b](/v1/down) [c](https://example.invalid/) ![d](/app/d.png)"
    fields = ("title", "tags", "kind", "domain", "project", "source", "role", "agent", "user")
    row = dict.fromkeys((*fields, "branch", "thread"), MARKUP)
    body = f"{MARKUP}\n\n{links}\n\n```{MARKUP}\n{MARKUP}\n```"
    node.import_rows([row | {"body": body}], lane=MARKUP)
    [shard] = node.call("timeline")["hits"]
    node.call("amend", id=shard["id"], text=MARKUP)
    broken = node.user_home / ".claude/projects/p" / f"{MARKUP.replace('/', '')}.jsonl"
    broken.parent.mkdir(parents=True)
    broken.write_text("{broken\n")
    page = visit(node)

    def shows_it_as_text(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text("<img src=x onerror=ran=1>")
        assert page.locator("img:not([src='/app/icon.svg']), body script").count() == 0

    page.fill("#query", MARKUP)
    page.keyboard.press("Enter")
    shows_it_as_text(".turn strong", ".turn .text", ".turn .note p", ".pane > header .facts")
    page.locator(".turn header a").click()
    shows_it_as_text("#presence", ".filters", ".hit strong", ".excerpt", ".found .facts")
    shows_it_as_text(".amendment", ".pane h2")
    shows_it_as_text(".open strong", ".text p", ".text pre", ".note p", ".properties", ".history")
    expect(page.locator(".text a")).to_have_attribute("href", "https://example.invalid/")
    expect(page.locator(".text a")).to_have_attribute("rel", "noreferrer")
    press(page, "Forget")
    shows_it_as_text("dialog blockquote")
    confirm(page, "Cancel")
    go(page, "Devices")
    shows_it_as_text(".rows strong", ".member", ".lane:last-child h3")
    go(page, "Sources")
    press(page, "Scan now")
    shows_it_as_text(".rows code")

    assert page.evaluate("window.ran") is None
    assert all(asked.url.startswith(node.client.url) for asked in page.requested)
    assert not any(asked.url.endswith(("/x", "d.png")) for asked in page.requested)
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = 'x'")
    page.faults = [fault for fault in page.faults if "TrustedHTML" not in fault]


def test_a_hidden_tab_asks_for_nothing(laptop, visit):
    laptop.capture("anything")
    page = visit(laptop)
    page.clock.install()
    hide = """(value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with page.expect_request_finished(lambda asked: asked.url.endswith("/status")):
        page.evaluate(hide, False)
    page.evaluate(hide, True)
    page.wait_for_timeout(200)
    page.requested.clear()
    page.clock.run_for(60_000)
    page.wait_for_timeout(200)
    assert [asked.url for asked in page.requested if "/v1/" in asked.url] == []
    with page.expect_request("**/v1/status"):
        page.evaluate(hide, False)


def test_the_installed_app_outlives_a_restart_until_it_signs_out(device, visit):
    node = device()
    node.capture("still here")
    page = visit(node)
    page.evaluate("navigator.serviceWorker.ready")
    assert page.context.new_cdp_session(page).send("Page.getAppManifest")["errors"] == []
    assert page.context.cookies() == []
    assert not any(node.client.token in str(asked.headers) for asked in page.requested)
    node.stop()
    expect(page.get_by_role("alert")).to_contain_text("memlane ui")
    other = page.context.new_page()
    other.goto(page.url)
    expect(other.get_by_role("heading")).to_have_text("memlane is not running")
    cached = "caches.open('stopped').then((c) => c.keys()).then((all) => all.map((r) => r.url))"
    assert {url.split("/")[3] for url in other.evaluate(cached)} == {"app"}

    node.capture("after the restart")
    expect(page.locator(".excerpt")).to_have_text(["after the restart", "still here"])
    press(page, "Sign out")
    confirm(page, "Sign out")
    expect(page.get_by_role("heading")).to_have_text("Sign in from your terminal")
    expect(page.locator("body")).not_to_contain_text("still here")
    other.goto(f"{node.client.url}/#link=used")
    expect(other.get_by_text("That link has been used")).to_be_visible()


def test_a_lane_is_made_contested_forked_and_left(device, visit, tmp_path):
    desk, thief = device("desk"), device("thief")
    page = visit(desk)
    go(page, "Devices")
    press(page, "New lane")
    page.get_by_label("Name").fill("team")
    confirm(page, "Create")
    desk.capture("worth keeping", lane="team")
    desk.invite(thief, lane="team", role="admin")
    thief.stop()
    desk.call("lane/revoke", lane="team", member="thief", yes=True)
    thief.call("lane/revoke", lane="team", member="desk", yes=True)
    # Each now shuts the other out, so a backup has to carry the second revoke.
    file = {"path": str(tmp_path / "thief.backup"), "passphrase": "a phrase"}
    thief.call("backup", **file)
    desk.call("restore", **file)
    expect(page.locator(".decision code")).to_have_text("memlane lane fork team --without MEMBER")
    expect(page.locator(".lane h3")).to_have_text(["personal", "team"])
    told = desk.run("status").stdout
    assert "lane fork team" in told and "lane accept" not in told  # it is no admin now

    desk.call("lane/fork", lane="team", without="thief", yes=True)
    page.get_by_label("team.old", exact=True).get_by_role("button", name="Leave").click()
    confirm(page, "Leave")
    expect(page.locator(".decision")).to_have_count(0)
    assert desk.bodies("keeping") == ["worth keeping"]
