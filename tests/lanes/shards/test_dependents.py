"""A message's outcomes and other attachments share its fate."""

import json

import pytest

from tests.harness import wait_until
from tests.node.importing.sources.test_work import MESSAGE, SESSION, result, use
from tests.node.importing.support import Machine, claude
from tests.node.operations.working import configure, stored

OUTCOME = "$ make\nExit status 0\nbuilt"
OPENING = [
    claude("user", "Rename the walrus ledger", "u1", 1),
    {"type": "ai-title", "aiTitle": "Walrus ledger renaming"},
    claude("system", None, "r1", 2, subtype="away_summary") | {"content": "Nothing is built yet."},
    claude("assistant", "Building.", "a1", 3),
    use("k1", command="make"),
]
REST = [
    result("k1", "built"),
    use("k2", command=f"git commit -m '{MESSAGE}'"),
    result("k2", "[main 1a2b3c4] Speed up otters"),
    use("k3", "Edit", file_path="/gone/shop/" + "deep/" * 90 + "heron.py"),
    claude("user", "Again", "u2", 5),
    claude("assistant", "Once more.", "a2", 6),
    use("k4", command="make"),
    result("k4", "built"),
]


def work(device, records):
    Machine(device.user_home).append(SESSION, records)
    device.call("scan")


def hits(device, words="", **filters):
    return [h for h in device.call("timeline", limit=99, **filters)["hits"] if words in h["body"]]


def id_of(device, words):
    return hits(device, words)[-1]["id"]


def make_private(device, words):
    rows = map(json.loads, device.run("export").stdout.splitlines())
    device.import_rows([row | {"sensitivity": "private"} for row in rows if words in row["body"]])


@pytest.fixture
def laptop(device):
    made = device(MEMLANE_WATCH="0")
    work(made, OPENING + REST)
    return made


def test_a_forget_takes_attachments_and_repeating_titles_and_counts_them(laptop):
    asked = {"matching": "Building.", "copies": True}
    assert laptop.call("forget", **asked)["matched"] == 4
    assert laptop.call("forget", yes=True, **asked)["forgotten"] == 4
    assert stored(laptop, kind="outcome") == [OUTCOME]
    assert laptop.call("forget", ids=[id_of(laptop, OUTCOME)], yes=True)["forgotten"] == 1
    assert laptop.call("forget", ids=[id_of(laptop, "Rename the")], yes=True)["forgotten"] == 2
    assert stored(laptop) == ["Again", "Nothing is built yet.", "Once more.\n\nRan: make"]


def test_an_attachment_alone_does_not_take_its_message(laptop):
    [text] = [hit for hit in hits(laptop) if hit["body"] == MESSAGE]
    assert laptop.call("forget", ids=[text["id"]], yes=True)["forgotten"] == 1


def test_retracting_a_message_retracts_its_attachments(laptop):
    laptop.call("retract", id=id_of(laptop, "Building."))
    assert stored(laptop, kind="outcome") == [OUTCOME]
    assert MESSAGE not in stored(laptop)
    assert len(stored(laptop, kind="outcome", retracted=True)) == 3


def test_attachments_become_as_sensitive_as_their_message(laptop):
    make_private(laptop, "Building.")
    assert sorted(hit["sensitivity"] for hit in hits(laptop, kind="outcome")) == [
        "normal",
        "private",
        "private",
    ]


@pytest.mark.parametrize("verb", ["forget", "retract"])
def test_an_outcome_from_a_device_that_had_not_heard_goes_too(device, verb):
    laptop, desktop = device(MEMLANE_WATCH="0"), device("desktop", MEMLANE_WATCH="0")
    work(laptop, OPENING)
    laptop.invite(desktop)
    message = id_of(desktop, "Building.")
    laptop.stop()
    desktop.call(verb, **({"ids": [message], "yes": True} if verb == "forget" else {"id": message}))
    desktop.stop()
    work(laptop, REST[:1])
    assert stored(laptop, kind="outcome") == [OUTCOME]
    desktop.call("peer/add", address=wait_until(lambda: laptop.call("status")["listening"]))
    for each in (laptop, desktop):
        wait_until(lambda each=each: not hits(each, "Building."))
        wait_until(lambda each=each: not stored(each, kind="outcome"))


def test_facts_are_matched_and_redacted(laptop):
    for words in ("heron.py", "/gone/shop"):
        assert laptop.call("forget", matching=words)["matched"]
        assert laptop.call("redact", text=words, yes=True)["redacted"]
        assert laptop.call("forget", matching=words)["matched"] == 0
    laptop.call("forget", ids=[id_of(laptop, "Speed up otters")], yes=True)
    assert hits(laptop, "otters") == []
    assert laptop.call("forget", matching="speed up otters")["matched"] == 3


def test_a_project_is_shared_without_outcomes_or_telling_summaries(laptop):
    for lane in ("team", "later"):
        laptop.call("lane/create", lane=lane)
    laptop.call("share", project="shop", lane="team", yes=True)
    assert {hit["kind"] for hit in hits(laptop, lane="team")} == {"import", "title", "recap"}
    assert MESSAGE in stored(laptop, lane="team")
    laptop.call("retract", id=hits(laptop, "Rename the", lane="personal")[0]["id"])
    laptop.call("share", project="shop", lane="later", outcomes=True, yes=True)
    assert {hit["kind"] for hit in hits(laptop, lane="later")} == {"import", "outcome"}


def test_the_setting_applies_when_saved(device):
    laptop = device(MEMLANE_WATCH="0")
    laptop.call("status")
    configure(laptop, 'outcomes = "none"')
    work(laptop, [*OPENING, REST[0], use("k", command="lint"), result("k", "bad", error=True)])
    for choice, count in (("none", 0), ("failures", 1), ("all", 2)):
        laptop.run("config", "outcomes", choice)
        laptop.call("scan")
        assert len(stored(laptop, kind="outcome")) == count
    assert "outcomes" in laptop.run("config", "outcomes", "some", check=False).stderr


def test_a_rescue_brings_back_the_outcomes_that_followed_a_braked_forget(device):
    laptop, thief = device(MEMLANE_WATCH="0"), device("thief", MEMLANE_WATCH="0")
    laptop.import_rows([{"body": f"filler {n}"} for n in range(100)])
    work(laptop, OPENING)
    laptop.invite(thief)
    laptop.stop()
    for words in ("filler", "Building."):
        thief.call("forget", matching=words, yes=True)
    thief.stop()
    work(laptop, REST[:1])
    thief.call("peer/add", address=wait_until(lambda: laptop.call("status")["listening"]))
    laptop.call("sync")
    wait_until(lambda: not stored(laptop, kind="outcome"))
    laptop.run("lane", "rescue", "personal", "--yes")
    assert stored(laptop, kind="outcome") == [OUTCOME]
    assert hits(laptop, "Building.")


def test_undoing_a_retraction_brings_back_only_what_it_took(laptop):
    everything = {hit["id"] for hit in hits(laptop)}
    message, outcome = id_of(laptop, "Building."), id_of(laptop, OUTCOME)
    laptop.call("retract", id=outcome)
    laptop.call("retract", id=message)
    assert len(everything) - len(hits(laptop)) > 2
    laptop.run("retract", message, "--undo")
    assert {hit["id"] for hit in hits(laptop)} == everything - {outcome}
    assert "is not retracted" in laptop.run("retract", message, "--undo", check=False).stderr
