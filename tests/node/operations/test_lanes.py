"""Shared lanes between real nodes: roles, sharing, removal and the brake."""

import json

import pytest

from protocol.errors import MemlaneError
from tests.harness import wait_until


@pytest.fixture(scope="module")
def other(devices):
    return devices("other")


@pytest.fixture
def lane(laptop, request):
    name = request.node.name[5:60]
    laptop.call("lane/create", lane=name)
    return name


def test_a_colleague_gets_one_lane_and_nothing_else(laptop, other, lane):
    kept = laptop.capture("a personal remark on kiwis", title="Mine alone")
    identifier = laptop.capture("the deploy needs kiwis", at="2022-02-02")
    laptop.call("amend", id=identifier, text="two of them")
    assert laptop.invite(other, lane=lane)["role"] == "writer"
    assert laptop.call("share", id=identifier, lane=lane)["status"] == "created"
    assert laptop.call("share", id=identifier, lane=lane)["status"] == "duplicate"
    other.call("sync")
    [hit] = other.call("recall", query="kiwis")["hits"]
    assert (hit["lane"], hit["device"], hit["event_time"][:4]) == (lane, "laptop", "2022")
    assert [note["text"] for note in hit["amendments"]] == ["two of them"]
    assert other.files_holding("Mine alone") == []
    assert hit["id"] not in (kept, identifier)


def test_a_writer_cannot_reach_past_its_own_entries(laptop, other, lane):
    identifier = laptop.capture("the admin's puffin", lane=lane)
    laptop.invite(other, lane=lane)
    for operation, options in (
        ("forget", {"ids": [identifier], "yes": True}),
        ("retract", {"id": identifier}),
        ("invite", {"lane": lane}),
        ("lane/revoke", {"lane": lane, "member": "laptop", "yes": True}),
    ):
        with pytest.raises(MemlaneError, match="writer"):
            other.call(operation, **options)
    own = other.capture("the writer's puffin", lane=lane)
    assert other.call("forget", ids=[own], yes=True)["forgotten"] == 1


@pytest.mark.parametrize(("role", "reads"), [("reader", True), ("keeper", False)])
def test_role(laptop, other, lane, role, reads):
    laptop.capture(f"for the {role}: axolotl", lane=lane)
    laptop.invite(other, lane=lane, role=role)
    assert bool(other.bodies("axolotl", lane=lane)) is reads
    assert other.lane(lane)["heads"] == laptop.lane(lane)["heads"]
    with pytest.raises(MemlaneError, match=f"is a {role}"):
        other.capture("a reply", lane=lane)


def test_a_revoked_device_gets_nothing_more_until_invited_again(laptop, other, lane):
    laptop.invite(other, lane=lane)
    other.stop()
    assert not laptop.call("lane/revoke", lane=lane, member="other")["done"]
    laptop.call("lane/revoke", lane=lane, member="other", yes=True)
    laptop.capture("after the revoke", title="Okapi plans", lane=lane)
    laptop.stop()
    other.capture("written while out: okapi", lane=lane)
    laptop.call("status")
    other.call("sync")
    assert other.files_holding("Okapi plans") == []
    assert [m["name"] for m in laptop.call("lane/members", lane=lane)["members"]] == ["laptop"]

    laptop.invite(other, lane=lane)
    assert other.bodies("okapi") == ["after the revoke"]
    assert wait_until(lambda: laptop.lane(lane)["held"]) == 1
    laptop.call("lane/accept", lane=lane, yes=True)
    assert "written while out: okapi" in laptop.bodies("okapi")
    assert laptop.lane(lane)["held"] == 0


def test_leaving_erases_the_copy_and_the_membership(laptop, other, lane):
    laptop.capture("soon gone from there", title="Capybara", lane=lane)
    laptop.invite(other, lane=lane)
    assert "laptop has all of it" in other.call("lane/leave", lane=lane)["summary"]
    other.call("lane/leave", lane=lane, yes=True)
    assert other.files_holding("Capybara") == []
    assert other.bodies("capybara") == []
    assert laptop.lane(lane)["members"] == 1
    assert "ONLY COPY" in laptop.call("lane/leave", lane=lane)["summary"]


@pytest.mark.parametrize(("decision", "survivors"), [("rescue", 20), ("erase", 0)])
def test_a_mass_forget_waits_for(laptop, other, lane, decision, survivors):
    rows = [{"body": f"dormouse {n}", "title": f"Braked to {decision}"} for n in range(120)]
    laptop.import_rows(rows, lane=lane)
    laptop.invite(other, lane=lane, role="admin")
    other.call("forget", matching="dormouse", lane=lane, yes=True)
    laptop.call("sync")
    assert (laptop.lane(lane)["shards"], laptop.lane(lane)["pending_forgets"]) == (0, 20)
    assert laptop.files_holding(f"Braked to {decision}") != []
    elsewhere = laptop.call(f"lane/{decision}", lane="personal")["summary"]
    assert elsewhere.endswith(f"awaits erasing, but some in {lane} do")
    laptop.call(f"lane/{decision}", lane=lane, yes=True)
    other.call("sync")
    assert laptop.lane(lane)["shards"] == other.lane(lane)["shards"] == survivors
    assert laptop.lane(lane)["pending_forgets"] == 0
    assert bool(laptop.files_holding(f"Braked to {decision}")) is bool(survivors)


def test_a_fork_keeps_shards_and_tombstones_and_drops_the_members(laptop, other, lane):
    laptop.invite(other, lane=lane)
    other.capture("a numbat from the other device", lane=lane)
    other.call("sync")
    laptop.call("forget", ids=[laptop.capture("a dropped numbat", lane=lane)], yes=True)
    assert len(laptop.call("lane/fork", lane=lane, yes=True)["members"]) == 1
    [hit] = laptop.call("recall", query="numbat", lane=lane)["hits"]
    assert hit["device"] == "other"
    assert laptop.call("capture", body="a dropped numbat", lane=lane)["status"] == "forgotten"


def test_a_first_pairing_carries_times_history_and_tombstones(device):
    one, two = device("one"), device("two")
    one.capture("both know the pangolin")
    one.capture("two forgot the pangolin")
    two.capture("both know the pangolin")
    two.call("forget", ids=[two.capture("two forgot the pangolin")], yes=True)
    before = two.call(
        "amend", id=two.capture("only two had this pangolin", at="2019"), text="noted"
    )
    one.invite(two)
    one.call("sync")
    for node in (one, two):
        assert [lane["shards"] for lane in node.call("status")["lanes"]] == [2]
        assert sorted(node.bodies("pangolin")) == ["both know the pangolin", before["body"]]
    [after] = two.call("recall", query="noted")["hits"]
    same = ("event_time", "learned_time", "amendments", "device", "fingerprint")
    assert {name: after[name] for name in same} == {name: before[name] for name in same}
    exported = [json.loads(line) for line in one.run("export").stdout.splitlines()]
    assert len(exported) == 2


def test_a_keeper_is_no_reason_to_erase_the_only_key(laptop, other, lane):
    laptop.invite(other, lane=lane, role="keeper")
    assert "ONLY COPY" in laptop.call("lane/leave", lane=lane)["summary"]
