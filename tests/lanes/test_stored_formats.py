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

from tests.harness import Device

FIXTURES = Path(__file__).parent.parent / "fixtures/releases"
PASSPHRASE = {"MEMLANE_PASSPHRASE": "a fixture, and no secret"}
RELEASES = sorted(path.name for path in FIXTURES.iterdir()) if FIXTURES.exists() else []


def contents(device):
    """All that a user can see, but for what moves with today's date."""
    device.call("sync")
    hits = device.call("timeline", retracted=True, limit=100)["hits"]
    shards = {hit["id"]: device.call("show", id=hit["id"], context=0) for hit in hits}
    lanes = {lane["name"]: lane for lane in device.call("lane/list")["lanes"] if lane["entries"]}
    for name, lane in lanes.items():
        lane["roster"] = device.call("lane/members", lane=name)
    for identifier, shard in shards.items():
        del shard["utility"], shard["accesses"]
        shard["history"] = device.call("history", id=identifier)["events"]
    return {"shards": shards, "lanes": lanes}


def includes(found, expected):
    """A later version may add fields."""
    if isinstance(expected, dict):
        return all(includes(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(includes, found, expected))
    return found == expected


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
    if source == "backup":
        for lane in found["lanes"].values():
            without_the_new_key(lane, expected["lanes"][lane["name"]])
    assert includes(found, expected)
    assert laptop.bodies("marmalade") == ["The heron runs nightly"]
    assert laptop.call("capture", body="To be forgotten")["status"] == "forgotten"
    assert laptop.call("capture", body="Still writable", lane="team")["status"] == "created"


def write_fixture(laptop, other, fixture):
    """Every verb and sensitivity, two lanes, a second device, a revoke and so a second key."""
    note = laptop.capture(
        "The heron runs nightly", title="Jobs", tags=["ops"], at="2020-06-01", utility=0.8
    )
    laptop.call("amend", id=note, text="Moved to marmalade time")
    laptop.call("verify", id=note, valid_until="2999")
    laptop.call("mark", id=note, verdict="useful")
    laptop.call("retract", id=laptop.capture("Withdrawn"), reason="Never true")
    laptop.call("forget", ids=[laptop.capture("To be forgotten")], yes=True)
    for level in ("private", "secret"):
        laptop.capture(f"A {level} remark: 字, é", title=level, sensitivity=level)
    laptop.import_rows([{"body": f"Turn {n}", "thread": "t", "role": "user"} for n in range(2)])
    laptop.call("lane/create", lane="team")
    laptop.invite(other, lane="team")
    other.capture("From the other device", lane="team")
    other.call("sync")
    laptop.call("lane/revoke", lane="team", member="other", yes=True)
    laptop.capture("Under the second key", lane="team")
    other.stop()
    for peer in json.loads((laptop.home / "peers.json").read_text())["seen"].values():
        laptop.call("peer/remove", address="{}:{}".format(*peer[0]))

    (fixture / "home").mkdir(parents=True)
    (fixture / "expected.json").write_text(json.dumps(contents(laptop), indent=1) + "\n")
    laptop.run("backup", fixture / "backup")
    laptop.stop()
    for name in ("keys", "log.db", "index.db"):
        shutil.copy(laptop.home / name, fixture / "home")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pair = [Device(folder, name, LOGNAME="user", **PASSPHRASE) for name in ("laptop", "other")]
        try:
            write_fixture(*pair, FIXTURES / sys.argv[1])
        finally:
            for each in pair:
                each.stop()
