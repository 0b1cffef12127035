import pytest

from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.node.operations.working import LONG_AGO, configure, problems, say, stored

ROUTE = '[routes]\nshop = "team"\n'


@pytest.fixture
def laptop(device):
    made = device(MEMLANE_WATCH="0")
    made.call("lane/create", lane="team")
    return made


def sent(device, **filters):
    device.call("scan")
    return stored(device, lane="team", **filters)


def test_a_route_copies_only_what_is_new_normal_and_of_its_project(laptop, device):
    colleague, shop = device("colleague"), {"cwd": "/w/shop"}
    laptop.invite(colleague, lane="team")
    old = laptop.capture("old note", **shop)
    say(laptop, "said before, scanned after")
    configure(laptop, ROUTE)
    say(laptop, "new")
    say(laptop, "old history", at=LONG_AGO)
    say(laptop, "from a wrong clock", at="2999-01-01T00:00:00Z")
    say(laptop, "undated", at="")
    say(laptop, "other project", "/w/blog")
    assert sent(laptop) == ["new"]
    laptop.capture("old note", tags=["again"], **shop)
    laptop.call("amend", id=old, text="an afterthought")
    laptop.capture("backdated", at=LONG_AGO, **shop)
    laptop.capture("other kind", kind="outcome", **shop)
    laptop.capture("namesake", cwd="/elsewhere/shop")
    for level in ("private", "secret"):
        laptop.capture(level, sensitivity=level, **shop)
    laptop.capture("decided", kind="decision", **shop)
    laptop.call("sync")
    assert stored(colleague) == ["decided", "new"]
    assert {"decided", "new"} <= set(stored(laptop, lane="personal"))
    assert problems(laptop) == ""


def test_a_copy_follows_growth_amendment_and_retraction_until_it_is_private(laptop):
    configure(laptop, ROUTE)
    say(laptop, "It grows", record="r")
    note, shy = (laptop.capture(text, cwd="/w/shop") for text in ("a note", "shy"))
    assert sent(laptop) == ["It grows", "a note", "shy"]
    say(laptop, "It grows longer", record="r")
    laptop.call("amend", id=note, text="corrected")
    wait_until(lambda: laptop.bodies("corrected", lane="team"))
    laptop.call("retract", id=note, reason="it names a customer")
    laptop.capture("shy", sensitivity="private", cwd="/w/shop")
    laptop.call("amend", id=shy, text="whispered")
    assert sent(laptop) == ["It grows longer", "shy"]
    copies = laptop.call("timeline", lane="team", retracted=True)["hits"]
    histories = str([laptop.call("history", id=copy["id"]) for copy in copies])
    assert "corrected" in histories
    assert "customer" not in histories
    assert "whispered" not in histories


def test_a_route_can_be_limited_to_notes_and_decisions(laptop):
    laptop.run("config", "routes.shop", '{lane = "team", notes_only = true}')
    say(laptop, "a message")
    laptop.capture("a note", cwd="/w/shop")
    assert sent(laptop) == ["a note"]


def test_the_past_stays_private_through_rebuild_restore_and_pairing(laptop, device, tmp_path):
    desk, backup = device("desk"), {"path": str(tmp_path / "backup"), "passphrase": "words"}
    desk.capture("the desk's past", cwd="/w/shop")
    transcript = say(laptop, "past")
    laptop.call("scan")
    laptop.call("backup", **backup)
    configure(laptop, ROUTE)
    laptop.capture("first", cwd="/w/shop")
    assert sent(laptop) == ["first"]
    transcript.write_text("\n" + transcript.read_text())
    laptop.run("doctor", "--rebuild-index", check=False)
    laptop.call("restore", **backup)
    desk.invite(laptop)
    assert sent(laptop) == ["first"]
    laptop.stop()
    say(laptop, "second")
    assert sent(laptop) == ["first", "second"]


def test_a_route_that_is_set_again_does_not_send_the_gap(laptop):
    configure(laptop, ROUTE)
    laptop.capture("first", cwd="/w/shop")
    assert sent(laptop) == ["first"]
    laptop.run("config", "routes.shop", "--unset")
    say(laptop, "in the gap")
    laptop.run("config", "routes.shop", "team")
    laptop.stop()
    configure(laptop, "")
    say(laptop, "in a gap that no node saw")
    configure(laptop, ROUTE)
    say(laptop, "second")
    assert sent(laptop) == ["first", "second"]


def test_a_route_with_no_saved_state_starts_from_the_present(device):
    laptop = device(MEMLANE_WATCH="0")
    configure(laptop, ROUTE)
    say(laptop, "before the node")
    laptop.call("lane/create", lane="team")
    laptop.capture("after", cwd="/w/shop")
    assert sent(laptop) == ["after"]


def test_a_paused_route_sends_nothing_that_was_withdrawn_meanwhile(laptop):
    configure(laptop, ROUTE)
    laptop.call("status")
    configure(laptop, ROUTE + "[")
    ids = [laptop.capture(text, cwd="/w/shop") for text in ("retracted", "forgotten", "kept")]
    laptop.call("sync")
    assert stored(laptop, lane="team") == []
    laptop.call("retract", id=ids[0])
    laptop.call("forget", ids=[ids[1]], yes=True)
    configure(laptop, ROUTE)
    assert sent(laptop, retracted=True) == ["kept"]


def test_a_lane_that_is_gone_or_replaced_is_a_fault_and_stops_nothing_else(laptop):
    laptop.call("lane/create", lane="readers")
    configure(laptop, ROUTE + 'blog = "readers"')
    laptop.run("lane", "leave", "team", "--yes")
    say(laptop, "routed")
    say(laptop, "posted", "/w/blog")
    assert laptop.call("scan")["created"] == 2
    assert stored(laptop, lane="readers") == ["posted"]
    assert "route from shop to team copies nothing: there is no lane" in problems(laptop)
    laptop.call("lane/create", lane="team")
    say(laptop, "for the old team")
    assert sent(laptop) == []
    assert "another lane" in problems(laptop)
    configure(laptop, "")
    assert problems(laptop) == ""


def test_an_ambiguous_name_is_an_error(laptop):
    for client in "ab":
        laptop.capture(f"note {client}", cwd=f"/w/{client}/shop")
    with pytest.raises(MemlaneError, match="names 2 projects"):
        laptop.call("config", key="routes.shop", value="team")
    configure(laptop, ROUTE)
    say(laptop, "new", "/w/a/shop")
    assert sent(laptop) == []
    assert "names 2 projects" in problems(laptop)
    laptop.run("config", "routes", '{"/w/a/shop" = "team"}')
    say(laptop, "newer", "/w/a/shop")
    assert (sent(laptop), problems(laptop)) == (["newer"], "")
