import json
import os
import select
import subprocess
from functools import partial

import pytest

from protocol.errors import MemlaneError
from tests.harness import wait_until


def bodies(node):
    return sorted(hit["body"] for hit in node.call("timeline", limit=100)["hits"])


def states(node):
    return {advice["state"]: advice["text"] for advice in node.call("status")["advice"]}


def members(node, lane="personal"):
    return sorted(member["name"] for member in node.call("lane/members", lane=lane)["members"])


def at(node):
    return node.call("status")["listening"]


@pytest.fixture
def kept(device):
    """A laptop with one shard, its keeper, and its recovery code."""
    laptop, server = device("laptop"), device("server")
    laptop.capture("first")
    laptop.invite(server, role="keeper")
    return laptop, server, laptop.call("recovery-key")["code"]


def test_a_keeper_gives_everything_back_and_the_code_is_stored_nowhere(kept, device):
    (laptop, server, code), new, desktop = kept, device("new"), device("desktop")
    laptop.invite(desktop)
    desktop.call("lane/create", lane="work")
    desktop.invite(server, lane="work", role="keeper")
    desktop.capture("in a later lane, of another device", lane="work")
    desktop.call("sync")
    laptop.call("lane/revoke", lane="personal", member="desktop", yes=True)
    laptop.capture("under a later key")
    laptop.call("sync")
    laptop.stop(), desktop.stop()

    typed = f" {code.lower().replace('-', ' ').replace('0', 'o').replace('1', 'l')}\r\n"
    said = new.run("recover", "--at", at(server), "--yes", input=typed).stdout
    assert bodies(new) == ["first", "in a later lane, of another device", "under a later key"]
    assert "memlane lane revoke personal laptop" in said
    assert "memlane lane revoke work desktop" in said
    assert members(new) == ["laptop", "new", "recovery-key", "server"]

    again = new.json("recover", "--at", at(server), "--revoke", "laptop", "--yes", input=code)
    assert again["lane"] == "personal"
    assert members(new) == ["new", "recovery-key", "server"]
    new.capture("after the theft")
    new.call("sync")
    laptop.call("sync")
    assert "after the theft" not in bodies(laptop)
    for node in (laptop, server, new, desktop):
        assert not node.files_holding(code) + node.files_holding(code.replace("-", "")[:28])


def test_a_machine_with_shards_of_its_own_is_asked_as_by_join(kept, device):
    (laptop, server, code), new = kept, device("new")
    laptop.call("forget", ids=[laptop.capture("forgotten there")], yes=True)
    laptop.call("sync")
    laptop.stop()
    new.capture("own"), new.capture("forgotten there")
    new.call("forget", ids=[new.capture("first")], yes=True)

    refused = new.run("recover", "--at", at(server), "--json", input=code, check=False)
    plan = json.loads(refused.stdout)["plan"]
    counted = [(effect["action"], effect["shards"]) for effect in plan["effects"]]
    assert (refused.returncode, counted) == (1, [("send", 2), ("hide", 1), ("erase", 1)])
    assert members(new) == ["new"]

    new.run("recover", "--at", at(server), "--keep", input=f"{code}\ny\n")
    assert bodies(new) == ["first", "forgotten there", "own"]
    assert [lane["name"] for lane in new.call("status")["lanes"]] == ["personal"]


def test_a_replaced_code_recovers_nothing(kept, device):
    (laptop, server, old), new = kept, device("new")
    assert laptop.call("recovery-key")["code"] is None
    code = laptop.call("recovery-key", yes=True)["code"]
    with pytest.raises(MemlaneError, match="nothing for this code"):
        new.call("recover", code=old, at=at(server))
    assert new.call("recover", code=code, at=at(server))["shards"] == 1


@pytest.mark.parametrize("revoked", ["recovery-key", "server"])
def test_a_thiefs_revoke_does_not_stop_a_recovery(kept, device, revoked):
    (thief, server, code), new = kept, device("new")
    thief.call("lane/revoke", lane="personal", member=revoked, yes=True)
    thief.capture("by the thief")
    thief.call("sync")
    thief.stop()
    assert new.call("recover", code=code, at=at(server))["lanes"] == ["personal"]
    assert bodies(new) == ["first"]
    assert [lane["name"] for lane in new.call("status")["lanes"]] == ["personal"]


def test_the_code_follows_a_join_and_a_fork(device):
    laptop, desktop, server, new = map(device, ("laptop", "desktop", "server", "new"))
    laptop.capture("first")
    code = laptop.call("recovery-key")["code"]
    desktop.invite(laptop)
    desktop.invite(server, role="keeper")
    desktop.call("lane/fork", lane="personal", yes=True)
    desktop.capture("after the fork")
    desktop.invite(server, role="keeper")
    desktop.stop(), laptop.stop()
    assert new.call("recover", code=code, at=at(server))["lanes"] == ["personal"]
    assert bodies(new) == ["after the fork", "first"]


def test_a_fork_without_a_thief_leaves_its_code_behind(device):
    thief, desktop = device("laptop"), device("desktop")
    desktop.invite(thief)
    desktop.call("lane/create", lane="work")
    code = thief.call("recovery-key")["code"]
    desktop.call("lane/fork", lane="personal", without=["laptop"], yes=True)
    assert members(desktop) == ["desktop"]
    desktop.call("recovery-key")
    with pytest.raises(MemlaneError, match="nothing for this code"):
        thief.call("recover", code=code, at=at(desktop), yes=True)


def test_a_colleagues_code_leaves_a_shared_lane_with_them(device):
    owner, colleague = device("owner"), device("colleague")
    owner.call("lane/create", lane="team")
    colleague.call("recovery-key")
    owner.invite(colleague, lane="team", role="admin")
    colleague.call("sync")
    assert members(owner, "team") == ["colleague", "owner", "recovery-key@colleague"]
    assert members(owner) == ["owner"]
    owner.call("lane/revoke", lane="team", member="colleague", yes=True)
    assert members(owner, "team") == ["owner"]


def test_one_key_is_reported_and_a_recovery_key_is_no_peer(device):
    laptop = device()
    assert "recovery-key" in laptop.run("up", "--no-scan").stdout
    assert "only this device holds the key" in laptop.run("doctor").stdout
    laptop.call("lane/create", lane="team")
    laptop.call("recovery-key")
    laptop.call("recovery-key", yes=True)
    laptop.call("sync")
    status = laptop.call("status")
    assert (status["peers"], status["listening"], status["advice"]) == ([], None, [])
    assert [lane["members"] for lane in status["lanes"]] == [1, 1]
    assert laptop.call("lane/leave", lane="team")["done"]


def test_inviting_a_keeper_warns_until_there_is_a_code(device):
    laptop, server = device("laptop"), device("server")
    assert "recovery-key" in laptop.run("invite", "--role", "keeper").stderr
    laptop.invite(server, role="keeper")
    assert "a keeper has it sealed" in states(laptop)["only_key"]
    assert not states(server)
    laptop.call("recovery-key")
    assert not laptop.call("invite", role="keeper")["warnings"]


def test_a_member_that_gives_a_revoked_code_keeps_its_lane(kept):
    laptop, server, code = kept
    laptop.call("lane/revoke", lane="personal", member="recovery-key", yes=True)
    laptop.call("sync")
    assert "recovery" in states(laptop)
    with pytest.raises(MemlaneError, match="has its lanes already"):
        laptop.call("recover", code=code, at=at(server), yes=True)
    assert (members(laptop), bodies(laptop)) == (["laptop", "server"], ["first"])


@pytest.mark.posix("needs a pseudo-terminal")
def test_in_a_terminal_each_other_device_is_offered(kept, device):
    import termios

    (laptop, server, code), new = kept, device("new")
    laptop.stop()
    keyboard, terminal = os.openpty()
    command, shown = new.command("recover", "--at", at(server)), bytearray()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    asking = subprocess.Popen(command, env=new.env, start_new_session=True, **streams)

    def has_shown(text):
        if select.select([keyboard], [], [], 0)[0]:
            shown.extend(os.read(keyboard, 4096))
        return text in shown

    try:
        wait_until(lambda: not termios.tcgetattr(terminal)[3] & termios.ECHO)
        for typed, then in (
            (code, b"Remove laptop for good?"),
            ("y", b"Remove server for good?"),
            ("n", b"memlane lane revoke personal server"),
        ):
            os.write(keyboard, f"{typed}\n".encode())
            wait_until(partial(has_shown, then))
        assert asking.wait(30) == 0
    finally:
        asking.kill()
        os.close(keyboard), os.close(terminal)
    assert code.encode() not in shown
    assert members(new) == ["new", "recovery-key", "server"]
