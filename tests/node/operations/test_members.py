"""Thefts, forks and changes of role between real nodes, as their users see them."""

import re
import shlex

import pytest

from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.network.watching import all_bodies, arrives


def advice(device, state):
    found = [each["text"] for each in device.call("status")["advice"] if each["state"] == state]
    return found[0] if found else None


def follow(device, text, verb):
    """Run the first command in the text that has this verb."""
    command = next(found for found in re.findall("`memlane (.*?)`", text) if verb in found)
    return device.run(*shlex.split(command), "--yes")


def test_a_thief_who_reaches_the_third_device_first_is_out_there_too(device):
    owner, thief, third = device("owner"), device("stolen"), device("third")
    owner.capture("years of work")
    owner.invite(thief)
    owner.invite(third)
    thief.call("peer/add", address=third.call("status")["listening"])
    thief.call("sync")
    third.stop()
    thief.stop()
    owner.call("lane/revoke", lane="personal", member="stolen", yes=True)
    owner.stop()
    third.call("status")
    thief.call("lane/revoke", lane="personal", member="owner", yes=True)
    wait_until(lambda: third.lane()["members"] == 2)
    for node in (owner, third):
        assert "owner and stolen" in wait_until(lambda node=node: advice(node, "contested"))
    third.capture("written after both revokes")
    third.call("sync")
    assert all_bodies(thief) == {"years of work"}
    assert "contested" in third.run("status").stdout
    follow(owner, advice(owner, "contested"), "fork")
    assert owner.lane()["shards"] == 1
    owner.capture("life goes on")


def test_a_device_that_was_off_finds_out_and_remembers(device):
    a, b = device("a"), device("b")
    a.invite(b)
    b.stop()
    a.call("lane/revoke", lane="personal", member="b", yes=True)
    a.stop()
    a.call("status")
    wait_until(lambda: advice(b, "removed"))
    a.stop()
    b.stop()
    shown = b.run("status").stdout
    assert "a removed this device" in shown and "in step" not in shown
    assert "has been removed" in b.run("capture", "lost?", check=False).stderr


def test_a_revoke_catches_up_or_says_what_it_will_hide(device):
    a, b = device("a"), device("b")
    a.invite(b)
    a.stop()
    b.capture("done while a was off")
    plan = a.call("lane/revoke", lane="personal", member="b")["plan"]
    assert [effect["action"] for effect in plan["effects"]] == ["part"]
    assert all_bodies(a) == {"done while a was off"}
    b.stop()
    again = a.call("lane/revoke", lane="personal", member="b", plan=plan["id"])
    assert (again["done"], again["plan"]["changed"]) == (False, True)
    assert "could not catch up with b" in again["plan"]["effects"][0]["text"]


def test_held_envelopes_are_read_declined_and_accepted_with_a_plan(device):
    a, b = device("a"), device("b")
    doomed = a.capture("the plum is ripe")
    a.invite(b)
    b.stop()
    a.call("lane/revoke", lane="personal", member="b", yes=True)
    a.stop()
    b.capture("a late remark")
    b.capture("a late password", sensitivity="secret")
    b.call("forget", ids=[doomed], yes=True)
    a.invite(b)
    wait_until(lambda: a.lane()["held"] == 3)
    shown = a.run("lane", "held", "personal").stdout
    assert "capture: a late remark" in shown and "forget: the plum is ripe" in shown
    assert "password" not in shown
    plan = a.call("lane/accept", lane="personal")["plan"]
    [erased] = [effect for effect in plan["effects"] if effect["action"] == "erase"]
    assert [hit["body"] for hit in erased["samples"]] == ["the plum is ripe"]
    assert "late password" not in str(plan)

    assert advice(a, "held")
    first = a.json("lane", "decline", "personal")["envelopes"][0]["id"]
    a.stop()
    assert a.call("status")["advice"] == []
    a.run("lane", "accept", "personal", first[:10], "--yes")
    assert all_bodies(a) == {"the plum is ripe", "a late remark"}


def test_a_fork_of_personal_asks_and_its_messages_bring_both_together_again(device):
    a, b = device("a"), device("b")
    a.capture("before")
    a.invite(b)
    asked = a.run("lane", "fork", "personal", check=False)
    assert (asked.returncode, "b will stop receiving" in asked.stderr) == (1, True)
    assert len(a.call("status")["lanes"]) == 1
    a.run("lane", "fork", "personal", "--yes")
    a.capture("after the fork")
    b.capture("meanwhile on b")
    a.call("sync")
    for node in (a, b):
        shown = node.run("status").stdout
        assert "no longer shares personal" in shown and "in step" not in shown
    assert "lane fork" not in advice(b, "forked")
    a.invite(b)
    arrives(b, "after the fork")
    arrives(a, "meanwhile on b")
    assert "no longer" not in a.run("status").stdout
    follow(a, advice(a, "forked"), "leave")
    for node in (a, b):
        assert (node.call("status")["advice"], node.call("status")["shards"]) == ([], 3)


def test_the_suggested_fork_undoes_a_thiefs_work(device):
    owner, thief = device("owner"), device("thief")
    owner.import_rows([{"body": f"dormouse {n}"} for n in range(120)])
    kept = owner.capture("a retracted truth")
    owner.invite(thief)
    thief.call("retract", id=kept)
    thief.call("forget", matching="dormouse", yes=True)
    thief.capture("planted")
    owner.call("sync")
    plan = owner.call("lane/fork", lane="personal", without="thief")["plan"]
    assert [(e["action"], e["shards"]) for e in plan["effects"][1:]] == [
        ("revive", 20),
        ("replace", 1),
    ]
    assert "--as-of" in plan["notes"][1]
    with pytest.raises(MemlaneError, match="did not yet have"):
        owner.call("lane/fork", lane="personal", as_of="2001", yes=True)
    follow(owner, advice(owner, "braked"), "fork")
    assert owner.lane()["shards"] == 21
    assert owner.bodies("truth planted", lane="personal") == ["a retracted truth"]


def test_a_keeper_is_raised_and_lowered(device):
    a, b = device("a"), device("b")
    a.call("lane/create", lane="team")
    a.capture("an early quince", lane="team")
    a.invite(b, lane="team", role="keeper")
    asked = a.run("lane", "role", "team", "b", "writer", check=False)
    assert (asked.returncode, "It is sent the keys" in asked.stderr) == (1, True)
    a.run("lane", "role", "team", "b", "writer", "--yes")
    b.call("sync")
    assert wait_until(lambda: b.bodies("quince")) == ["an early quince"]
    b.capture("a quince from b", lane="team")
    a.run("lane", "role", "team", "b", "keeper", "--yes")
    a.capture("a late quince", lane="team")
    b.call("sync")
    assert (b.lane("team")["role"], len(a.bodies("quince"))) == ("keeper", 3)
    assert "a late quince" not in b.bodies("quince")
    assert b.call("status")["advice"] == []
