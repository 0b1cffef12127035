import json

import pytest

from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.node.server.mcp.support import use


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


def say(laptop, text, name):
    record = {"type": "user", "uuid": name, "sessionId": "long", "gitBranch": f"fix/{name}"}
    said = {"timestamp": "2026-03-04T09:00:00Z", "message": {"role": "user", "content": text}}
    folder = laptop.user_home / ".claude/projects/-w-long"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "long.jsonl").open("a") as file:
        print(json.dumps(record | said), file=file)
    return laptop.call("scan")["created"]


def test_one_part_of_a_long_message_takes_the_others_and_no_neighbour(laptop):
    assert say(laptop, "filler " * 1500 + "marmot", "first") == 3
    assert say(laptop, "padding " * 600, "second") == 2
    [hit] = laptop.call("recall", query="marmot", limit=1)["hits"]
    assert "other parts" in laptop.call("retract", id=hit["id"])["warnings"][0]
    assert laptop.call("forget", ids=[hit["id"]], yes=True)["forgotten"] == 3
    assert laptop.call("forget", matching="padding")["matched"] == 2


def test_short_rows_that_share_a_time_are_not_parts(laptop):
    rows = [{"body": f"vole {n}", "thread": "t", "position": n, "at": "2020"} for n in range(3)]
    laptop.import_rows(rows)
    assert laptop.call("forget", matching="vole 1")["matched"] == 1


def test_a_match_may_cross_the_cut_between_parts(laptop):
    assert say(laptop, "word " * 798 + "okapi haunts " + "tail " * 100, "cut") == 2
    assert laptop.call("forget", matching="word okapi haunts tail")["matched"] == 2


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("the Zorbex\n    contract ends", "zorbex contract"),
        ("token abcd-ef\r\ngh-ijkl", "abcd-efgh-ijkl"),
        ("caf\u0065\u0301 Lune", "caf\u00e9 lune"),
        ("ＡＣＭＥ９ hq", "acme9"),
        ("Glim\u00admer\u200dton", "glimmerton"),
        ("机密\n项目", "机密项目"),
    ],
)
def test_matching_ignores_wrapping_and_unicode_form(laptop, stored, typed):
    laptop.capture(stored)
    assert laptop.call("forget", matching=typed, yes=True)["forgotten"] == 1


def test_matching_keeps_words_apart_and_covers_branch_and_source(laptop):
    laptop.capture("see a therapist")
    assert laptop.call("forget", matching="the rapist")["matched"] == 0
    say(laptop, "on a branch", "client-zed")
    laptop.capture("from a file", source="/work/client-zed/notes.md")
    assert laptop.call("forget", matching="client-zed", yes=True)["forgotten"] == 2


def test_copies_are_offered_and_named_and_a_named_lane_is_never_ignored(laptop):
    laptop.call("lane/create", lane="crew")
    identifier = laptop.capture("the ocelot rota")
    laptop.capture("the ocelot rota", title="Again")
    copy = laptop.call("share", id=identifier, lane="crew")["id"]
    with pytest.raises(MemlaneError, match=f"not in crew: its copy there is {copy[:8]}"):
        laptop.call("forget", ids=[identifier], lane="crew", yes=True)
    assert f"{copy[:8]} in crew" in laptop.call("retract", id=identifier)["warnings"][0]
    assert laptop.call("forget", ids=[identifier], lane="personal", copies=True)["matched"] == 2
    asked = laptop.run("forget", identifier, input="c\ny\n")
    assert "1 in crew and 1 in personal" in asked.stderr and "Forgot 3" in asked.stdout


def test_redact_removes_one_text_from_every_field_and_device(laptop, desktop):
    secret = "tr0ub4dor&3"
    kept = laptop.capture(f"log in with {secret} first", title=f"Use {secret}", at="2021")
    laptop.call("amend", id=kept, text="or https://x.example/?p=tr0ub4dor%263")
    asked = laptop.run("redact", input=f"{secret}\n", check=False)
    assert asked.returncode == 1 and "1 shard" in asked.stderr and "tr0ub" not in asked.stderr
    assert laptop.json("redact", "--yes", input=f"{secret}\n")["redacted"] == 1
    desktop.call("sync")
    for node in (laptop, desktop):
        shown = node.call("show", id=kept)
        assert shown["body"] == "log in with [redacted:text] first"
        assert shown["event_time"][:4] == "2021" and "tr0ub" not in json.dumps(shown)
        assert node.files_holding("tr0ub") == []


def test_an_amendment_and_a_secret_say_when_they_lose_a_credential(laptop):
    text = "the db password: Xk29$vLq8pWz"
    stored = laptop.call("capture", body=text, sensitivity="secret")
    assert "removed even from a secret" in stored["warnings"][-1]
    assert "removed 1 credential" in laptop.run("amend", stored["id"], text).stderr


def test_an_agent_cannot_test_a_guess_at_a_secret(laptop):
    secret = laptop.capture("the vault code is blue", sensitivity="secret")
    forgotten = laptop.capture("the old code was red", sensitivity="secret")
    laptop.call("forget", ids=[forgotten], yes=True)
    for guess in ("the vault code is blue", "the old code was red", "the vault code is green"):
        status, identifier = use(laptop, "capture", body=guess).split()
        assert status == "created" and identifier not in (secret, forgotten)
        assert use(laptop, "capture", body=guess) == f"duplicate {identifier}"


def test_the_same_note_in_a_second_project_is_found_there(laptop):
    ids = [laptop.capture("use pnpm", domain=f"x.org/a/{name}") for name in ("pa", "pb", "pb")]
    assert ids[0] != ids[1] == ids[2]
    assert laptop.bodies("pnpm", project="pb") == ["use pnpm"]
    laptop.call("forget", project="pa", yes=True)
    assert laptop.capture("use pnpm", domain="x.org/a/pb") == ids[1]
    assert laptop.bodies("pnpm") == ["use pnpm"]


def test_a_message_retracted_in_one_lane_is_not_imported_afresh_into_another(laptop):
    laptop.call("lane/create", lane="earlier")
    laptop.import_rows([{"body": "a hasty wallaby"}], lane="earlier")
    laptop.call("retract", id=laptop.call("recall", query="wallaby")["hits"][0]["id"])
    assert laptop.import_rows([{"body": "a hasty wallaby"}])["created"] == 0


def test_a_name_that_two_projects_share_is_an_error(laptop):
    for client in "ab":
        laptop.capture(f"of client {client}", domain=f"x.org/{client}/api")
    for operation, more in (("forget", {}), ("share", {"lane": "personal"})):
        with pytest.raises(MemlaneError, match=r"x\.org/a/api, x\.org/b/api"):
            laptop.call(operation, project="api", yes=True, **more)


def test_forgetting_a_project_offers_to_stop_importing_it(device):
    laptop = device()
    folder = laptop.user_home / ".claude/projects/-w-client"
    folder.mkdir(parents=True)
    for number in range(2):
        record = {"type": "user", "uuid": str(number), "sessionId": "s", "cwd": "/w/client"}
        record["message"] = {"role": "user", "content": f"client talk {number}"}
        (folder / f"{number}.jsonl").write_text(json.dumps(record) + "\n")
        laptop.call("scan")
        if not number:
            assert (
                "[e] --exclude"
                in laptop.run("forget", "--project", "client", input="e\ny\n").stderr
            )
    assert laptop.bodies("client talk") == []
