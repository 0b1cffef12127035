import json

import pytest

from protocol.errors import MemlaneError
from tests.harness import wait_until


@pytest.fixture(scope="module")
def desktop(laptop, devices):
    other = devices("desktop")
    laptop.invite(other)
    return other


def test_a_forget_travels_and_leaves_no_trace_in_either_home(laptop, desktop):
    fields = {
        "body": "the zanzibar ledger is off by one",
        "title": "Quetzal audit",
        "tags": ["xylem"],
    }
    identifier = laptop.call("capture", **fields)["id"]
    wait_until(lambda: desktop.bodies("zanzibar"))
    desktop.call("amend", id=identifier, text="see the yttrium branch")
    desktop.call("sync")
    for node in (laptop, desktop):
        assert node.files_holding("Quetzal") != []
        assert node.files_holding("zanzibar") == node.files_holding("yttrium") == []

    assert laptop.call("forget", ids=[identifier], yes=True)["forgotten"] == 1
    assert laptop.files_holding("Quetzal") == []
    desktop.call("sync")
    for node in (laptop, desktop):
        assert node.files_holding("Quetzal") == node.files_holding("xylem") == []
        assert node.bodies("zanzibar yttrium quetzal", as_of="2999-01-01") == []
        events = node.call("history", id=identifier)["events"]
        assert [(e["kind"], e["device"], e["text"]) for e in events] == [
            ("capture", "laptop", ""),
            ("amend", "desktop", ""),
            ("forget", "laptop", ""),
        ]
        assert node.call("capture", **fields)["status"] == "forgotten"

    assert desktop.call("capture", revive=True, **fields)["status"] == "created"
    [hit] = wait_until(lambda: laptop.call("recall", query="zanzibar")["hits"])
    assert (hit["id"], hit["amendments"]) == (identifier, [])


def test_the_receiver_keeps_the_event_time_and_stamps_its_own(laptop, desktop):
    laptop.capture("an old note about narwhals", at="2020-06-01")
    [hit] = wait_until(lambda: desktop.call("recall", query="narwhals")["hits"])
    assert hit["event_time"] == "2020-06-01T00:00:00Z"
    assert hit["learned_time"] > laptop.call("show", id=hit["id"])["learned_time"]
    for hides, shows in (
        ({"as_of": "2021"}, {"as_of": "2999"}),
        ({"before": "2020-06-01"}, {"before": "2021"}),
        ({"after": "2021"}, {"after": "2020-06-01"}),
    ):
        assert desktop.bodies("narwhals", **hides) == []
        assert desktop.bodies("narwhals", **shows) == [hit["body"]]


def test_a_preview_erases_nothing_and_bounds_what_follows(laptop):
    laptop.import_rows(
        [{"body": f"Host WOMBAT-7 note {n}"} for n in range(12)] + [{"body": "wombat 8"}]
    )
    preview = laptop.call("forget", matching="wombat-7")
    assert (preview["matched"], preview["forgotten"], len(preview["preview"])) == (12, 0, 10)
    laptop.capture("wombat-7 after the preview")
    done = laptop.call("forget", matching="wombat-7", as_of=preview["as_of"], yes=True)
    assert done["forgotten"] == 12
    assert sorted(laptop.bodies("wombat", limit=50)) == ["wombat 8", "wombat-7 after the preview"]


def test_forgetting_a_project_takes_its_retracted_shards_too(laptop):
    ids = [laptop.capture(f"ibex {n}", domain="x.org/a/ibex") for n in range(2)]
    laptop.capture("ibex elsewhere", domain="x.org/a/other")
    laptop.call("retract", id=ids[0])
    assert laptop.call("forget", project="ibex", yes=True)["forgotten"] == 2
    assert laptop.bodies("ibex", retracted=True) == ["ibex elsewhere"]


@pytest.mark.parametrize(
    "options", [{}, {"matching": " "}, {"project": ""}, {"ids": ["a"], "matching": "b"}]
)
def test_a_forget_must_say_what(laptop, options):
    with pytest.raises(MemlaneError, match="say what to forget"):
        laptop.call("forget", yes=True, **options)


def test_a_forgotten_message_survives_a_rescan_with_a_new_index(laptop):
    record = {"type": "user", "uuid": "u1", "sessionId": "s", "timestamp": "2026-03-04T09:00:00Z"}
    folder = laptop.user_home / ".claude/projects/-w-shop"
    folder.mkdir(parents=True)
    message = {
        "cwd": "/w/shop",
        "message": {"role": "user", "content": "Why is the aardvark slow?"},
    }
    (folder / "s.jsonl").write_text(json.dumps(record | message) + "\n")
    assert laptop.call("scan")["created"] == 1
    laptop.call("forget", matching="aardvark", yes=True)
    laptop.stop()
    (laptop.home / "index.db").unlink()
    assert laptop.call("scan")["created"] == 0
    assert laptop.bodies("aardvark") == []


def test_a_shared_copy_is_pointed_out(laptop):
    laptop.call("lane/create", lane="team")
    identifier = laptop.capture("gecko runbook")
    laptop.call("share", id=identifier, lane="team")
    assert "team has a copy" in laptop.call("forget", ids=[identifier], yes=True)["warnings"][0]


def test_another_route_does_not_carry_a_message_past_its_tombstone(laptop):
    laptop.call("lane/create", lane="routed")
    rows = [{"body": "imported echidna"}, {"body": "imported platypus"}]
    laptop.import_rows(rows)
    laptop.call("forget", matching="echidna", yes=True)
    again = laptop.import_rows(rows, lane="routed")
    assert (again["created"], again["forgotten"]) == (1, 1)


def test_a_folder_in_no_project_does_not_stand_for_everything(laptop):
    laptop.capture("a bystander")
    with pytest.raises(MemlaneError, match="in no project"):
        laptop.call("forget", project="/", yes=True)
    assert laptop.bodies("bystander") == ["a bystander"]


def test_matching_reaches_secrets_and_the_reasons_for_retractions(laptop):
    laptop.capture("on ZebraHost", sensitivity="secret")
    laptop.call("retract", id=laptop.capture("an old address"), reason="was zebrahost")
    laptop.capture("another secret", sensitivity="secret")
    assert laptop.call("forget", matching="zebrahost", yes=True)["forgotten"] == 2


def test_an_agent_cannot_revive(laptop):
    laptop.call("forget", ids=[laptop.capture("gone for good")], yes=True)
    params = {"name": "capture", "arguments": {"body": "gone for good", "revive": True}}
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    response = laptop.client.post(
        "/mcp", message.encode(), {"Accept": "application/json, text/event-stream"}
    )
    assert b"only the user" in laptop.client.read(response)
    assert laptop.bodies("gone for good") == []
