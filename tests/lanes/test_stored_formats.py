"""A home and a backup written by each released version must open whole, for ever.

Never write a fixture again. For a new format, add one:
python -m tests.lanes.test_stored_formats NAME
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from msgspec import structs

from lanes.log.keys import KeyFile, Site
from tests.harness import Device

FIXTURES = Path(__file__).parent.parent / "fixtures/releases"
PASSPHRASE = {"MEMLANE_PASSPHRASE": "a fixture, and no secret"}
RELEASES = sorted(path.name for path in FIXTURES.iterdir()) if FIXTURES.exists() else []


def contents(device):
    """All that a user can see, but for what depends on the date or on the device's key."""
    device.call("sync")
    hits = device.call("timeline", retracted=True, limit=100)["hits"]
    shards = {hit["id"]: device.call("show", id=hit["id"], context=0) for hit in hits}
    lanes = {lane["name"]: lane for lane in device.call("lane/list")["lanes"] if lane["entries"]}
    for name, lane in lanes.items():
        del lane["original"]
        lane["roster"] = device.call("lane/members", lane=name)
    for identifier, shard in shards.items():
        del shard["utility"], shard["accesses"], shard["own_mark"]
        shard["history"] = device.call("history", id=identifier)["events"]
    work = device.call("project/list") | device.call("sessions")
    return {"shards": shards, "lanes": lanes} | work


def differences(found, expected, path=""):
    """A later version may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            yield from differences(found[name], value, f"{path}/{name}")
    elif isinstance(expected, list) and len(found) == len(expected):
        for pair in zip(found, expected, strict=True):
            yield from differences(*pair, path)
    elif found != expected:
        yield path, found, expected


def without_the_new_key(lane, expected):
    """A restored device admits a key of its own, which is one more member and a new head."""
    members = lane["roster"]["members"]
    [own] = [member for member in members if member["this_device"]]
    members.remove(own)
    for member, was in zip(members, expected["roster"]["members"], strict=True):
        member["this_device"] = was["this_device"]
    lane["members"], lane["heads"] = lane["members"] - 1, expected["heads"]


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("source", ["home", "backup"])
def test_it_opens_whole(device, release, source):
    laptop, fixture = device(**PASSPHRASE), FIXTURES / release
    if source == "home":
        shutil.copytree(fixture / "home", laptop.home)
    else:
        laptop.run("restore", fixture / "backup")
    expected, found = json.loads((fixture / "expected.json").read_text()), contents(laptop)
    assert found["shards"].keys() == expected["shards"].keys()
    # Since 0.2.0 a home knows where it was, and so that this is a copy.
    if source == "backup" or release != "0.1.0":
        for lane in found["lanes"].values():
            without_the_new_key(lane, expected["lanes"][lane["name"]])
    if source == "backup":  # Projects' folders are in the bookmarks, which a backup leaves out.
        for project in expected.get("projects", []):
            project["folder"] = ""
    assert list(differences(found, expected)) == []
    assert laptop.bodies("marmalade") == ["The heron runs nightly"]
    assert laptop.call("capture", body="To be forgotten")["status"] == "forgotten"
    assert laptop.call("capture", body="Still writable", lane="team")["status"] == "created"


def import_a_session(device):
    """It has a title, a command that failed, and an edit."""
    run = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "make"}}
    edit = {"type": "tool_use", "id": "2", "name": "Edit", "input": {"file_path": "/w/nest/egg.c"}}
    failure = {"tool_use_id": "1", "content": "Exit code 2\nerror: no egg", "is_error": True}
    turns = [
        ("user", "Why does the build fail?"),
        ("assistant", [{"type": "text", "text": "I will build it."}, run]),
        ("user", [{"type": "tool_result", **failure}]),
        ("assistant", [{"type": "text", "text": "The egg was never declared."}, edit]),
        ("user", [{"type": "tool_result", "tool_use_id": "2", "content": "Updated."}]),
    ]
    records = [
        {"type": role, "uuid": f"u{n}", "sessionId": "s", "cwd": "/w/nest", "gitBranch": "main"}
        | {"timestamp": f"2026-01-01T00:0{n}:00Z", "message": {"role": role, "content": content}}
        for n, (role, content) in enumerate(turns)
    ]
    records.append({"type": "custom-title", "customTitle": "The missing egg", "sessionId": "s"})
    transcript = device.user_home / ".claude/projects/-w-nest/s.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text("".join(json.dumps(record) + "\n" for record in records))
    device.call("scan")


def write_fixture(laptop, other, fixture):
    """Every verb and sensitivity, a session, projects' rules, a recovery key, two lanes, a second
    device, a change of role, a revoke and so a second key."""
    import_a_session(laptop)
    laptop.call("project/alias", old="nest", new="example.org/birds/nest")
    laptop.call("project/exclude", project="client-*")
    laptop.call("recovery-key", yes=True)
    note = laptop.capture(
        "The heron runs nightly", title="Jobs", tags=["ops"], at="2020-06-01", utility=0.8
    )
    laptop.call("amend", id=note, text="Moved to marmalade time")
    laptop.call("verify", id=note, valid_until="2999")
    laptop.call("mark", id=note, verdict="wrong")
    laptop.call("mark", id=note, verdict="useful", replace=True)
    laptop.capture("The gate code is plum-jam, I think")
    laptop.call("redact", text="plum-jam", yes=True)
    laptop.call("retract", id=laptop.capture("Withdrawn"), reason="Never true")
    laptop.call("forget", ids=[laptop.capture("To be forgotten")], yes=True)
    for level in ("private", "secret"):
        laptop.capture(f"A {level} remark: 字, é", title=level, sensitivity=level)
    laptop.import_rows([{"body": f"Turn {n}", "thread": "t", "role": "user"} for n in range(2)])
    laptop.call("lane/create", lane="team")
    laptop.invite(other, lane="team")
    other.capture("From the other device", lane="team")
    other.call("sync")
    laptop.call("lane/role", lane="team", member="other", role="reader", yes=True)
    laptop.call("lane/revoke", lane="team", member="other", yes=True)
    laptop.capture("Under the second key", lane="team")
    other.stop()
    for peer in json.loads((laptop.home / "peers.json").read_text())["seen"].values():
        laptop.call("peer/remove", address="{}:{}".format(*peer[0]))

    (fixture / "home").mkdir(parents=True)
    (fixture / "expected.json").write_text(json.dumps(contents(laptop), indent=1) + "\n")
    laptop.run("backup", fixture / "backup")
    laptop.stop()
    keys = KeyFile(laptop.home / "keys")
    keys.save(structs.replace(keys.keys, site=Site(b"/home/user/memlane", 1, 1, b"", "elsewhere")))
    for name in ("keys", "keys.copy", "log.db", "index.db", "bookmarks.db"):
        shutil.copy(laptop.home / name, fixture / "home")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pair = [Device(folder, name, LOGNAME="user", **PASSPHRASE) for name in ("laptop", "other")]
        try:
            write_fixture(*pair, FIXTURES / sys.argv[1])
        finally:
            for each in pair:
                each.stop()
