import shutil

import pytest

from lanes.log import copies
from lanes.vault import Vault, VaultSettings
from tests.harness import wait_until
from tests.node.operations.test_recovery import at, bodies, members, states

PASSPHRASE = {"MEMLANE_PASSPHRASE": "correct horse"}


async def names(folder, device="laptop"):
    async with Vault(folder, VaultSettings(device)) as vault:
        return [(m.name, m.this_device) for m in vault.members.of("personal").members]


@pytest.mark.parametrize(
    "change", ["restart", "move", "other disk", "rename", "container", "chmod"]
)
async def test_no_false_alarm(tmp_path, monkeypatch, change):
    home, device = tmp_path / "home", "laptop"
    await names(home)
    if change == "move":
        home = home.rename(tmp_path / "moved")
    elif change == "other disk":
        home = shutil.copytree(home, tmp_path / "moved")
        shutil.rmtree(tmp_path / "home")
    elif change in ("rename", "container", "chmod"):
        device = "another-name"
    if change == "container":
        monkeypatch.setattr(copies, "_machine", lambda: b"a new one at each start")
    elif change == "chmod":
        (home / copies.ANCHOR).chmod(0o400)
    assert await names(home, device) == [("laptop", True)]


@pytest.mark.parametrize("is_elsewhere", [False, True])
async def test_a_copy_takes_one_key(tmp_path, monkeypatch, is_elsewhere):
    await names(tmp_path / "home")
    copy = shutil.copytree(tmp_path / "home", tmp_path / "copy")
    if is_elsewhere:
        shutil.rmtree(tmp_path / "home")
        monkeypatch.setattr(copies, "_machine", lambda: b"another machine")
    for _ in range(2):
        assert await names(copy) == [("laptop", False), ("laptop-2", True)]


def copied(old, new, unnoticed=False):
    old.stop()
    shutil.copytree(old.home, new.home)
    if unnoticed:  # A disk image looks like this: the files are the ones that the keys describe.
        (old.home / copies.ANCHOR).replace(new.home / copies.ANCHOR)


@pytest.mark.parametrize("unnoticed", [False, True])
def test_a_copy_that_joins_its_original_syncs(device, unnoticed):
    old, new = device("old"), device("new")
    old.capture("before")
    copied(old, new, unnoticed)
    old.capture("on old"), new.capture("on new")
    old.invite(new)
    new.call("sync")
    assert bodies(old) == bodies(new) == ["before", "on new", "on old"]
    assert members(old) == members(new) == ["new", "old"]


def test_twins_that_share_only_a_keeper_find_each_other_out(device):
    old, new, server = device("old"), device("new"), device("server")
    old.invite(server, role="keeper")
    copied(old, new, unnoticed=True)
    old.call("sync"), new.call("sync")
    wait_until(lambda: members(old) == members(new) == ["new", "old", "server"])
    assert new.call("lane/revoke", lane="personal", member="old", yes=True)["done"]


def test_a_restored_laptop_shuts_the_stolen_one_out(device, tmp_path):
    stolen, new = device("laptop", **PASSPHRASE), device("new", **PASSPHRASE)
    server = device("server")
    stolen.capture("old")
    stolen.invite(server, role="keeper")
    stolen.run("backup", tmp_path / "backup")
    stolen.stop()
    for _ in range(2):
        said = new.run("restore", tmp_path / "backup").stderr
        assert "`memlane lane revoke personal laptop`" in said
    assert members(new) == ["laptop", "new", "server"]
    new.run("lane", "revoke", "personal", "laptop", "--yes")
    new.capture("new")
    new.call("sync")
    stolen.call("peer/add", address=at(server))
    stolen.call("sync")
    assert (bodies(stolen), bodies(new)) == (["old"], ["new", "old"])
    assert "copied" not in states(new)


def test_a_writer_is_told_what_to_ask_for(device):
    owner, old, new = device("owner"), device("old"), device("new")
    owner.call("lane/create", lane="team")
    owner.invite(old, lane="team")
    copied(old, new)

    def told():
        return [each["text"] for each in new.call("status")["advice"] if each["lane"] == "team"]

    assert "--role writer" in told()[0]
    owner.invite(new, lane="team")
    assert (members(owner, "team"), told()) == (["new", "old", "owner"], [])


def test_a_copy_that_nothing_gives_away_is_told_how_to_revoke_its_original(device):
    old, new = device("old"), device("new")
    old.capture("before")
    copied(old, new, unnoticed=True)
    assert "lane rekey" in new.run("lane", "revoke", "personal", "old", check=False).stderr
    assert "`memlane lane revoke personal old`" in new.run("lane", "rekey").stdout
    new.run("lane", "revoke", "personal", "old", "--yes")
    assert (members(new), bodies(new)) == (["new"], ["before"])
