"""Devices, sources, projects and hooks, in a real browser."""

import json
import shutil
import socket
import threading
from contextlib import ExitStack, suppress

import pytest

from tests.harness import wait_until
from tests.node.web.test_app import confirm, expect, go, press


class Relay:
    """A link to a loopback address, which carries nothing while `flowing` is clear."""

    def __init__(self, address, sockets):
        self.flowing, self.stalled = threading.Event(), threading.Event()
        self.flowing.set()
        self._sockets, self._target = sockets, ("127.0.0.1", int(address.rpartition(":")[2]))
        self._server = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._sockets.enter_context(self._server.accept()[0]):
                far = self._sockets.enter_context(socket.create_connection(self._target))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if not self.flowing.is_set():
                    self.stalled.set()
                self.flowing.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def relay():
    with ExitStack() as sockets:
        yield lambda address: Relay(address, sockets)


def place(visit, node, view):
    page = visit(node)
    go(page, view)
    return page


def click(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def write_transcript(node, name, project="shop"):
    path = node.user_home / ".claude/projects" / project / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    line = {
        "type": "user",
        "uuid": "one",
        "sessionId": "session",
        "cwd": f"/srv/{project}",
        "timestamp": "2026-01-01T10:00:00Z",
        "message": {"role": "user", "content": "Why does the basket lose its coupon?"},
    }
    path.write_text(json.dumps(line) + "\n")


def test_cancel_stops_a_join_on_a_slow_link(device, visit, relay):
    first, second = device("first"), device("second")
    second.capture("not to be handed over")
    invited = first.call("invite")
    link = relay(invited["addresses"][0])
    page = place(visit, second, "Devices")
    press(page, "Join with a code")
    page.get_by_role("textbox", name="Code").fill(invited["code"])
    page.get_by_label("Address").fill(link.address)
    press(page, "Join")
    expect(page.get_by_text("Sends this device's 1 shard")).to_be_visible()
    for cancel in (lambda: press(page, "Cancel"), lambda: page.keyboard.press("Escape")):
        link.flowing.clear()
        link.stalled.clear()
        press(page, "Merge and join")
        assert link.stalled.wait(15)
        cancel()
        expect(page.locator("dialog")).to_contain_text("cancelled, and no shard was sent")
        link.flowing.set()
    assert second.call("sync")["peers"] == []
    assert (first.lane()["members"], first.lane()["shards"]) == (1, 0)
    confirm(page, "Merge and join")
    wait_until(lambda: first.lane()["shards"] == 1)


def test_a_plan_that_cannot_be_stopped_stays_open_until_it_is_done(device, visit):
    node = device()
    node.call("lane/create", lane="team")
    node.capture("the only copy", lane="team")
    page, waiting = place(visit, node, "Devices"), []
    press(page, "Leave")
    expect(page.locator("dialog")).to_be_visible()
    page.route("**/v1/lane/leave", lambda route: waiting.append(route))
    press(page, "Leave")
    press(page, "Cancel")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_contain_text("cannot be stopped")
    waiting[0].continue_()
    expect(page.get_by_text("It was too late to cancel")).to_be_visible()
    expect(page.locator(".lane h3")).to_have_text(["personal"])


def test_an_invitation_follows_its_own_code(device, visit):
    first, second, third = device("first"), device("second"), device("third")
    page = place(visit, first, "Devices")
    dialog = page.locator("dialog")

    def make_code():
        press(page, "Invite a device")
        press(page, "Make a code")
        return page.get_by_label("Pairing code").inner_text()

    code = make_code()
    first.invite(second)
    expect(page.locator(".member")).to_have_count(2)
    expect(dialog).to_contain_text("The code works once")
    third.call("join", code=code, at=first.call("status")["listening"], yes=True)
    expect(page.get_by_text("third has joined personal")).to_be_visible()

    code = make_code()
    confirm(page, "Close")
    click(page.locator("li", has_text=code[:4]), "Withdraw")
    expect(page.get_by_text("Open invitations")).to_have_count(0)
    assert first.call("invite/list")["invitations"] == []

    make_code()
    expect(page.get_by_text("In step", exact=True)).to_have_count(2)
    first.stop()
    expect(dialog).to_contain_text("not answering")
    expect(page.get_by_text("In step", exact=True)).to_have_count(0)
    expect(page.locator("#presence")).not_to_contain_text("connected")
    first.call("status")
    expect(dialog).to_contain_text("no longer works")


def test_a_device_that_leaves_and_rejoins_is_listed_once(device, visit):
    first, second = device("first"), device("second")
    page = place(visit, first, "Devices")
    press(page, "New lane")
    page.get_by_label("Name").fill("team ")
    confirm(page, "Create")
    row = page.get_by_label("team", exact=True).locator(".member", has_text="second")
    first.invite(second, lane="team")
    second.call("lane/leave", lane="team", yes=True)
    expect(row.locator(".badge")).to_have_text("Left")
    first.invite(second, lane="team", role="reader")
    expect(row).to_contain_text(["reader"])
    expect(row).to_have_count(1)
    expect(page.locator(".rows strong", has_text="second")).to_have_count(1)
    second.call("lane/leave", lane="team", yes=True)
    expect(row).to_contain_text("If it has left unheard")
    first.invite(second, lane="team", role="reader")
    expect(row.filter(has_text="its key from before it rejoined")).to_have_count(1)
    expect(page.locator(".rows strong", has_text="second")).to_have_count(1)


def test_faults_advice_and_a_peer_that_is_apart_are_shown(device, visit):
    first, second = device("first"), device("second")
    first.invite(second)
    page = place(visit, first, "Devices")
    expect(page.get_by_text("The node reports no faults")).to_be_visible()
    second.call("lane/fork", lane="personal", yes=True)
    expect(page.get_by_text("No longer shares personal")).to_be_visible()
    expect(page.locator(".page .banner")).to_contain_text(["second has forked this lane"])
    (first.home / "config.toml").write_text("watch = maybe")
    expect(page.locator(".banner.bad")).to_contain_text("paused")
    expect(page.locator("#attention")).to_be_visible()


def test_a_recovery_code_is_shown_once_and_recovers(device, visit):
    first, second = device("first"), device("second")
    first.capture("worth recovering")
    page = place(visit, first, "Devices")
    press(page, "Make one")
    old = page.get_by_label("Recovery code", exact=True).inner_text()
    confirm(page, "Close")
    expect(page.locator("body")).not_to_contain_text(old)
    press(page, "Replace")
    expect(page.locator("dialog")).to_contain_text("The present recovery code stops working")
    press(page, "Replace")
    code = page.get_by_label("Recovery code", exact=True).inner_text()
    assert code != old
    second.call("recover", code=code, at=first.call("invite")["addresses"][0], yes=True)
    assert second.bodies("recovering") == ["worth recovering"]


def test_sources_counts_what_is_kept_once(device, visit):
    node = device()
    write_transcript(node, "session")
    write_transcript(node, "repeat")
    node.call("config", key="exclude_tools", value=["codex"])
    page = place(visit, node, "Sources")
    press(page, "Scan now")
    row = page.get_by_role("row", name="Claude Code")
    expect(row.locator("td")).to_have_text(["1", "2", "0"])
    expect(page.get_by_role("row", name="Codex")).to_contain_text("Excluded")
    shutil.rmtree(node.user_home / ".claude")
    node.call("scan")
    expect(row.locator("td")).to_have_text(["1", "0", "0"])
    absent = page.get_by_text("No history is known for").inner_text()
    assert "Claude Code" not in absent and "Codex" not in absent


def test_a_project_is_aliased_excluded_and_routed(device, visit):
    first, second = device("first"), device("second")
    shop, store = "example.org/acme/shop", "example.org/acme/store"
    first.capture("from before the route", domain=shop)
    first.capture("under the old name", domain=store)
    first.call("lane/create", lane="team")
    first.invite(second, lane="team")
    page = place(visit, first, "Projects")
    rows = page.get_by_role("list", name="Projects").locator("li")
    click(rows.filter(has_text=store), "Alias")
    confirm(page, "Make them one")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("2 shards")
    press(page, "Part")
    expect(rows).to_have_count(2)

    row = rows.filter(has_text=shop)
    click(row, "Exclude")
    expect(row).to_contain_text("Excluded")
    click(row, "Include")
    expect(row).not_to_contain_text("Excluded")
    assert first.call("project/list")["exclusions"] == []

    click(row, "Route")
    press(page, "Continue")
    expect(page.get_by_text("copied to team, and so sent to second")).to_be_visible()
    assert first.call("config")["settings"]["routes"] == {}
    expect(page.locator("dialog")).to_have_count(1)
    confirm(page, "Start copying")
    expect(row).to_contain_text("Copied to team")
    first.capture("after the route", domain=shop)
    first.call("sync")
    wait_until(lambda: second.bodies("route") == ["after the route"])
    first.call("project/route", project=shop, lane="team", notes_only=True, yes=True)
    page.reload()
    expect(row).to_contain_text("Notes copied to team")
    click(row, "Route")
    expect(page.get_by_label("What is copied")).to_have_value("notes")
    page.locator("dialog").get_by_label("Lane").select_option("")
    confirm(page, "Continue")
    expect(row.locator(".badge")).to_have_count(0)
    assert first.call("config")["settings"]["routes"] == {}


def test_what_a_hook_injected_is_listed_and_leads_to_its_shard(device, visit):
    node = device()
    folder = node.user_home / "shop"
    (folder / ".git").mkdir(parents=True)
    note = node.capture("Coupons are checked at the till.", cwd=str(folder))
    page = place(visit, node, "Hooks")
    expect(page.get_by_text("Nothing has been injected")).to_be_visible()
    told = node.call("hook", moment="start", agent="codex", session="abc", cwd=str(folder))
    assert "Coupons" in told["text"]
    row = page.locator(".injection")
    expect(row).to_contain_text("Session start")
    expect(row).to_contain_text("codex")
    row.get_by_role("link", name=note[:8]).click()
    expect(page.locator(".id")).to_have_text(note)
