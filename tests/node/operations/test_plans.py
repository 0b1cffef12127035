"""Whatever erases, hides or sends shards shows a plan, and then does exactly that."""

import json

import pytest

from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.node.operations.working import say
from tests.node.server.mcp.support import use


def bodies(device, **options):
    return sorted(hit["body"] for hit in device.call("timeline", limit=1000, **options)["hits"])


def told(answer):
    plan = answer["plan"]
    return [(effect["action"], effect["shards"], effect["devices"]) for effect in plan["effects"]]


def notes(count, word, **fields):
    return [{"body": f"{word} {number}", **fields} for number in range(count)]


@pytest.fixture(scope="module")
def colleague(devices):
    return devices("colleague")


@pytest.fixture
def lane(laptop, colleague, request):
    name = request.node.name[5:60]
    laptop.call("lane/create", lane=name)
    laptop.invite(colleague, lane=name, role="admin")
    return name


def test_a_confirmed_plan_that_no_longer_holds_is_asked_again(laptop):
    laptop.capture("tapir one")
    first = laptop.call("forget", matching="tapir")
    laptop.capture("tapir two")
    second = laptop.call("forget", matching="tapir", plan=first["plan"]["id"], yes=True)
    assert not second["done"] and second["plan"]["changed"] and told(second) == [("erase", 2, [])]
    assert len(laptop.bodies("tapir")) == 2
    assert laptop.call("forget", matching="tapir", plan=second["plan"]["id"])["forgotten"] == 2


def test_without_an_answer_the_command_shows_the_plan_and_changes_nothing(laptop):
    laptop.capture("a dugong remark")
    refused = laptop.run("forget", "--matching", "dugong", "--json", check=False)
    assert refused.returncode == 1 and "a dugong remark" in refused.stderr
    assert laptop.bodies("dugong") == ["a dugong remark"]
    plan = json.loads(refused.stdout)["plan"]["id"]
    assert laptop.json("forget", "--matching", "dugong", "--plan", plan)["forgotten"] == 1


def test_a_clock_that_went_back_spares_nothing_that_was_shown(device, tmp_path):
    ahead = "import time; n = time.time_ns; time.time_ns = lambda: n() + 7200 * 10**9"
    (tmp_path / "sitecustomize.py").write_text(ahead)
    laptop = device(PYTHONPATH=str(tmp_path))
    laptop.capture("leak one")
    laptop.stop()
    del laptop.env["PYTHONPATH"]
    laptop.capture("leak two")
    assert "Forgot 2" in laptop.run("forget", "--matching", "leak", input="y\n").stdout


def test_an_agent_confirms_by_the_plans_id(device):
    laptop = device(MEMLANE_MCP_FORGET="1")
    laptop.capture("quokka one")
    plan = use(laptop, "forget", matching="quokka").split('plan="')[1].split('"')[0]
    laptop.capture("quokka two")
    again = use(laptop, "forget", matching="quokka", plan=plan)
    assert "have changed" in again and "Would erase 2" in again
    plan = again.split('plan="')[1].split('"')[0]
    assert use(laptop, "forget", matching="quokka", plan=plan) == "forgotten: 2"


def test_erase_takes_only_the_forgets_that_it_showed(laptop, colleague, lane):
    laptop.import_rows(notes(130, "lemur") + notes(7, "sloth"), lane=lane)
    colleague.call("sync")
    warned = colleague.call("forget", matching="lemur", yes=True)["plan"]["notes"]
    assert "seven days" in warned[0]
    laptop.call("sync")
    asked = laptop.call("lane/erase", lane=lane)
    [effect] = asked["plan"]["effects"]
    assert effect["shards"] == 30 and "colleague forgot" in effect["text"]
    assert [hit["body"][:5] for hit in effect["samples"]] == ["lemur"] * 5
    assert "100 shards" in asked["plan"]["notes"][0]
    assert "seven days" in colleague.call("forget", matching="sloth", yes=True)["plan"]["notes"][0]
    laptop.call("sync")
    again = laptop.call("lane/erase", lane=lane, plan=asked["plan"]["id"])
    assert not again["done"] and laptop.lane(lane)["pending_forgets"] == 37


def test_leaving_asks_again_once_a_shard_is_newer_than_the_question(laptop, colleague, lane):
    colleague.capture("on both", lane=lane)
    asked = colleague.call("lane/leave", lane=lane)
    assert "laptop has all of it" in asked["summary"]
    laptop.stop()
    colleague.capture("the only copy", lane=lane)
    again = colleague.call("lane/leave", lane=lane, plan=asked["plan"]["id"])
    assert not again["done"] and "ONLY COPY" in again["summary"]
    assert [offer["option"] for offer in again["plan"]["offers"]] == ["keep"]
    colleague.call("lane/leave", lane=lane, keep=True, yes=True)
    assert bodies(colleague, lane="personal") == ["on both", "the only copy"]


def test_the_last_admin_is_warned_before_it_leaves(laptop, colleague):
    laptop.call("lane/create", lane="led")
    laptop.invite(colleague, lane="led")
    assert ("part", 0, ["colleague"]) in told(laptop.call("lane/leave", lane="led"))
    assert "part" not in repr(told(colleague.call("lane/leave", lane="led")))


def test_sharing_a_project_shows_what_goes_and_leaves_the_sensitive(laptop, colleague, lane):
    def capture(body, **options):
        return laptop.capture(body, domain="x.org/a/yak", **options)

    capture("yak plan")
    private = capture("yak gossip", sensitivity="private")
    laptop.call("retract", id=capture("yak mistake"))
    laptop.capture("another project", domain="x.org/a/other")
    asked = laptop.call("share", project="yak", lane=lane)
    assert told(asked) == [("send", 1, ["colleague"])] and "2 shards" in asked["plan"]["notes"][0]
    assert not laptop.call("share", id=private, lane=lane)["done"]
    assert bodies(laptop, lane=lane) == []
    assert laptop.call("share", project="yak", lane=lane, plan=asked["plan"]["id"])["shared"] == 1
    assert wait_until(lambda: bodies(colleague, lane=lane, retracted=True)) == ["yak plan"]
    assert laptop.call("share", project="yak", lane=lane)["done"]
    assert laptop.bodies("yak plan", domain="x.org/a/yak").count("yak plan") == 1


@pytest.fixture
def estranged(device):
    """Two unpaired devices. Each has forgotten shards that the other still has."""
    one, two = device("one"), device("two")
    for each in (one, two):
        each.import_rows(notes(150, "diary") + notes(3, "recipe"))
    one.call("forget", matching="diary", yes=True)
    two.call("forget", matching="recipe", yes=True)
    return one, two


def joining(one, two, **options):
    invited = one.call("invite")
    return two.call("join", code=invited["code"], at=invited["addresses"][0], **options)


def test_a_join_says_what_each_side_forgot_and_only_hides_this_devices(estranged):
    one, two = estranged
    asked = joining(one, two)
    assert told(asked) == [("send", 150, ["one"]), ("hide", 150, []), ("erase", 3, ["one"])]
    assert len(bodies(two)) == 150 and one.lane()["members"] == 1
    assert joining(one, two, plan=asked["plan"]["id"])["complete"]
    assert bodies(two) == [] and two.run("export").stdout == ""
    assert told(two.call("lane/rescue", lane="personal")) == [("revive", 150, ["one"])]
    two.call("lane/rescue", lane="personal", yes=True)
    one.call("sync")
    assert bodies(one) == bodies(two) == sorted(row["body"] for row in notes(150, "diary"))
    assert [lane["name"] for lane in two.call("lane/list")["lanes"]] == ["personal"]


def test_a_join_can_keep_everything(estranged):
    one, two = estranged
    joining(one, two, keep=True, yes=True)
    one.call("sync")
    assert len(bodies(one)) == len(bodies(two)) == 153


def test_what_a_join_hid_can_be_forgotten_and_erased(device):
    one, two = device("one"), device("two")
    for each in (one, two):
        each.import_rows([{"body": word, "title": f"Title {word}"} for word in ("auk", "emu")])
    one.call("forget", matching="Title", yes=True)
    one.invite(two)
    assert two.call("forget", matching="auk", yes=True)["forgotten"] == 1
    assert two.files_holding("Title auk") == [] != two.files_holding("Title emu")
    two.call("lane/erase", lane="personal", yes=True)
    assert two.files_holding("Title emu") == []


def backed_up(device):
    file = {"path": str(device.user_home / "backup"), "passphrase": "words"}
    device.call("backup", **file)
    return file


@pytest.mark.parametrize("is_paired", [False, True])
@pytest.mark.parametrize("keep", [False, True])
def test_a_restore_only_hides_what_the_backup_forgot(estranged, device, is_paired, keep):
    one, two = estranged
    file = backed_up(one)
    if is_paired:  # Then the backup is copied into this device's lane, not the other way round.
        two.invite(device("three"))
    assert ("hide", 150, []) in told(two.call("restore", **file))
    assert len(bodies(two)) == 150
    two.call("restore", yes=True, keep=keep, **file)
    assert len(bodies(two)) == (150 if keep else 0)
    two.call("lane/rescue", lane="personal", yes=True)
    assert bodies(two) == sorted(row["body"] for row in notes(150, "diary"))
    two.call("restore", revive=True, yes=True, keep=True, **file)
    assert len(bodies(two)) == 153


def test_a_restore_of_the_same_lane_erases_nothing_by_itself(device):
    one, two = device("one"), device("two")
    one.import_rows(notes(150, "diary"))
    one.invite(two)
    two.stop()
    one.call("forget", matching="diary", yes=True)
    file = backed_up(one)
    one.stop()
    assert told(two.call("restore", **file)) == [("hide", 150, [])]
    two.call("restore", yes=True, **file)
    two.call("lane/rescue", lane="personal", yes=True)
    assert len(bodies(two)) == 150


def test_a_restore_asks_before_it_sends_and_not_in_an_empty_home(device):
    home, work, desk = device("home"), device("work"), device("desk")
    work.capture("work note")
    work.invite(desk)
    file = backed_up(work)
    work.stop()
    home.capture("my applications")
    assert told(home.call("restore", **file)) == [("send", 1, ["desk", "work"])]
    home.call("restore", apart=True, **file)
    home.call("sync")
    assert bodies(desk) == ["work note"] and bodies(home) == ["my applications", "work note"]
    assert device("fresh").call("restore", **file)["plan"] is None


def test_a_backup_or_an_export_undoes_a_forget(device):
    laptop = device()
    laptop.call("amend", id=laptop.capture("years of work"), text="and a note")
    file, rows = backed_up(laptop), laptop.run("export").stdout
    for undo in (
        lambda: laptop.call("restore", revive=True, **file),
        lambda: laptop.run("import", "-", "--revive", input=rows),
    ):
        laptop.call("forget", matching="years", yes=True)
        assert laptop.call("restore", **file)["plan"]["offers"][0]["option"] == "revive"
        assert laptop.json("import", "-", input=rows)["forgotten"] == 1 and bodies(laptop) == []
        undo()
        [hit] = laptop.call("recall", query="years")["hits"]
        assert [note["text"] for note in hit["amendments"]] == ["and a note"]


def test_open_invitations_are_listed_without_their_secret_and_cancelled(laptop, colleague):
    laptop.run("invite", "--cancel")
    first, second = laptop.call("invite"), laptop.call("invite", role="keeper")
    listed = laptop.run("invite", "--list").stdout
    assert first["code"][:4] in listed and "keeper" in listed and first["code"][5:9] not in listed
    laptop.run("invite", "--cancel", first["code"][:4].lower())
    assert [each["slot"] for each in laptop.json("invite", "--list")["invitations"]] == [
        second["code"][:4]
    ]
    with pytest.raises(MemlaneError, match="run `memlane invite` again"):
        colleague.call("join", code=first["code"], at=first["addresses"][0], yes=True)


def test_a_session_is_shared_and_forgotten_whole(device):
    laptop = device(MEMLANE_WATCH="0")
    laptop.call("lane/create", lane="team")
    session = say(laptop, "first turn").stem
    say(laptop, "second turn")
    say(laptop, "another session", "/w/diary")
    laptop.call("scan")
    laptop.run("share", "--session", session[:8], "--lane", "team", "--yes")
    assert bodies(laptop, lane="team") == ["first turn", "second turn"]
    laptop.run("forget", "--session", session[:8], "--yes")
    assert bodies(laptop) == ["another session"]


def test_invisible_text_matches_nothing(laptop):
    with pytest.raises(MemlaneError, match="no visible character"):
        laptop.call("forget", matching="\u200b\u00ad", yes=True)


def test_a_plan_to_redact_one_text_does_not_confirm_another(laptop):
    laptop.capture("the gecko and the skink")
    plan = laptop.call("redact", text="gecko")["plan"]["id"]
    assert not laptop.call("redact", text="skink", plan=plan)["done"]


def test_sharing_a_retracted_shard_asks(laptop, lane):
    shard = laptop.capture("a withdrawn remark")
    laptop.call("retract", id=shard)
    assert told(laptop.call("share", id=shard, lane=lane)) == [("send", 1, ["colleague"])]


def test_a_rescue_leaves_a_redaction_standing(laptop, colleague, lane):
    rows = notes(103, "lemur-sesame opens")
    laptop.import_rows(rows, lane=lane)
    colleague.call("sync")
    laptop.call("redact", text="lemur-sesame", yes=True)
    colleague.call("sync")
    assert "was not searched" in str(colleague.call("forget", matching="lemur-sesame")["plan"])
    assert "lemur-sesame" not in str(colleague.call("lane/erase", lane=lane))
    assert "--unredact" in str(colleague.call("lane/rescue", lane=lane, yes=True)["plan"])
    assert "lemur-sesame" not in str(bodies(colleague, lane=lane))
    assert told(colleague.call("lane/rescue", lane=lane, unredact=True))[0][:2] == ("revive", 3)


def test_a_forget_that_a_join_carries_can_be_undone_where_it_lands(device):
    old, new = device("old"), device("new")
    old.capture("kept on one side", domain="x.org/a/shop")
    new.call("forget", ids=[new.capture("kept on one side", domain="x.org/a/shop")], yes=True)
    old.invite(new)
    wait_until(lambda: bodies(old) == [])
    old.call("lane/rescue", lane="personal", yes=True)
    assert bodies(old) == ["kept on one side"]


def test_leaving_a_lane_does_not_let_a_scan_revive_what_was_withdrawn_there(device):
    laptop, other = device(MEMLANE_WATCH="0"), device("other", MEMLANE_WATCH="0")
    laptop.call("lane/create", lane="team")
    for text in ("forgotten", "retracted", "kept"):
        say(laptop, text, record=text)
        say(other, text, record=text)
    other.call("scan")
    # They are in the shared lane alone, where the routes of 0.1.0 put messages.
    laptop.call("import", lines=other.run("export").stdout, lane="team")
    ids = {hit["body"]: hit["id"] for hit in laptop.call("timeline", lane="team")["hits"]}
    laptop.call("forget", ids=[ids["forgotten"]], yes=True)
    laptop.call("retract", id=ids["retracted"])
    laptop.call("lane/leave", lane="team", yes=True)
    laptop.call("scan")
    assert bodies(laptop) == ["kept"]


def test_a_hidden_lane_takes_nothing_new(device):
    old, new = device("old"), device("new")
    new.capture("disputed", domain="x.org/a/shop")
    old.call("forget", ids=[old.capture("disputed", domain="x.org/a/shop")], yes=True)
    old.invite(new)
    for operation, fields in (("capture", {"body": "more"}), ("invite", {})):
        with pytest.raises(MemlaneError, match="only holds what a merge hid"):
            new.call(operation, lane="personal.hidden", **fields)
