import asyncio

import pytest

from lanes.backup import restoring, saving
from lanes.backup.forecast import Choices
from lanes.backup.records import Addresses
from lanes.log import members, walking
from lanes.shards import absorbing
from protocol.errors import InvalidInput, MemlaneError
from protocol.facts import Role
from tests.harness import has_mode
from tests.lanes.vaults import admit, agree, bodies, forget, hits, on_disk, send, store


@pytest.fixture
def file(tmp_path):
    return tmp_path / "memory.backup"


async def save(vault, file):
    return await saving.save(vault, file, "a passphrase", Addresses())


async def restore(vault, file):
    return (await restoring.restore(vault, file, "a passphrase", Choices(), agree))[1]


def names(vault):
    return sorted(lane.name for lane in vault.log.by_number.values())


async def test_a_fresh_home_takes_the_lanes_and_brings_its_own_shards_along(vault, file):
    old, new = await vault("old"), await vault("new")
    await old.on_log(old.log.create, "team", "old")
    await store(old, "kept", title="a plain title")
    await store(old, "for the team", lane="team")
    await forget(old, await store(old, "forgotten before the backup"))
    await store(old, "forgotten on the new machine")
    await save(old, file)
    await store(new, "written meanwhile", "forgotten before the backup")
    await forget(new, await store(new, "forgotten on the new machine"))
    await new.on_log(new.log.create, "team", "new")

    await restore(new, file)

    assert has_mode(file, 0o600) and b"a plain title" not in file.read_bytes()
    assert await bodies(new) == {
        ("personal", "kept"),
        ("personal", "written meanwhile"),
        ("personal.hidden", "forgotten before the backup"),
        ("team@old", "for the team"),
    }
    assert names(new) == ["personal", "personal.hidden", "team", "team@old"]
    assert not new.log.named("personal").incomplete
    before, after = (await hits(old))[0], (await hits(new))[0]
    assert (after.id, after.learned_time) == (before.id, before.learned_time)
    assert [lane.added for lane in await restore(new, file)] == [0, 0]


async def test_the_same_home_keeps_what_came_later_and_what_was_forgotten_since(vault, file):
    home = await vault("home")
    regretted = await store(home, "regretted", title="regretted-title")
    await save(home, file)
    await forget(home, regretted)
    await store(home, "later")
    await restore(home, file)
    assert await bodies(home) == {("personal", "later")}
    assert not on_disk(home, "regretted-title")


async def test_a_mass_forget_in_a_newer_backup_is_reported_until_it_is_erased(vault, file):
    old, new = await vault("old"), await vault("new")
    ids = await store(old, *(f"note {n}" for n in range(130)))
    await save(old, file)
    await restore(new, file)
    await forget(old, ids)
    await save(old, file)
    [lane] = await restore(new, file)
    assert await bodies(new) == set()
    assert lane.pending_forgets == 130


async def test_a_paired_home_keeps_its_lane_and_takes_in_a_lone_one(vault, file):
    lone, home, peer = await vault("lone"), await vault("home"), await vault("peer")
    await store(lone, "from the backup", "unwanted")
    await save(lone, file)
    await admit(home, peer, Role.ADMIN)
    await forget(home, await store(home, "unwanted"))
    lane = home.log.named("personal")
    await restore(home, file)
    assert await bodies(home) == {("personal", "from the backup")}
    assert [*home.log.by_number.values()] == [lane]

    await admit(lone, peer, Role.READER, called="other")
    await save(lone, file)
    await restore(home, file)
    assert names(home) == ["personal", "personal@lone"]


async def test_a_backup_from_before_a_fork_does_not_bring_back_the_thief(vault, file):
    home, thief = await vault("home"), await vault("thief")
    await store(home, "old", "unwanted")
    await admit(home, thief, Role.ADMIN)
    await save(home, file)
    stolen = home.log.named("personal")
    forked = await home.on_log(absorbing.fork, home.log, stolen, "home", "personal", None)
    await home.finish_copies()
    await home.on_log(home.log.update, stolen, erasing=True)
    await home.finish_copies()
    await forget(home, await store(home, "unwanted"))
    await store(home, "new")

    await restore(home, file)

    assert [*home.log.by_number.values()] == [forked]
    assert await bodies(home) == {("personal", "old"), ("personal", "new")}


async def test_held_envelopes_stay_held_and_a_keeper_gains_no_key(vault, file):
    home, gone, keeper = await vault("home"), await vault("gone"), await vault("keeper")
    await admit(home, gone, Role.WRITER)
    await admit(home, keeper, Role.KEEPER)
    await store(gone, "written while being removed", lane="shared")
    lane = home.log.named("personal")
    await home.on_log(members.revoke, lane, gone.log.named("shared").identity.public)
    await send(gone, home)
    await store(home, "under the new key")
    await save(home, file)

    fresh = await vault("fresh")
    await restore(fresh, file)
    assert await bodies(fresh) == {("personal", "under the new key")}
    [kept] = await restore(keeper, file)
    assert (kept.role, kept.added, await bodies(keeper)) == ("keeper", 2, set())


async def test_writes_go_on_during_a_backup_which_holds_a_prefix_of_them(vault, file):
    home, fresh = await vault("home"), await vault("fresh")
    await store(home, *(f"{n} {'filler ' * 400}" for n in range(800)))
    saved, written = asyncio.create_task(save(home, file)), []
    while not saved.done():
        written.append(f"live {len(written)}")
        await store(home, written[-1])
    await saved
    await restore(fresh, file)
    restored = [hit.body for hit in await hits(fresh)]
    assert len(restored) > 800 and restored[800:] == written[: len(restored) - 800]


async def test_pages_are_stored_many_to_a_commit_and_lane_by_lane(vault, file, monkeypatch):
    old, new = await vault("old"), await vault("new")
    await old.on_log(old.log.create, "team", "old")
    for number in range(20):
        await store(old, f"note {number}")
    await store(old, "for the team", lane="team")
    monkeypatch.setattr(walking, "PAGE_ENVELOPES", 1)
    await save(old, file)
    commits, merge = [], restoring._merge

    def counted(log, page):
        commits.append(len(page.envelopes))
        merge(log, page)

    monkeypatch.setattr(restoring, "_merge", counted)
    monkeypatch.setattr(restoring, "ENVELOPES_AT_ONCE", 16)
    await restore(new, file)
    assert commits == [16, 5, 2]
    assert await bodies(new) == await bodies(old)


async def test_an_interrupted_restore_is_finished_by_the_next(vault, file, monkeypatch):
    old, new = await vault("old"), await vault("new")
    await store(old, "kept")
    await save(old, file)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(restoring, "_merge", lambda *_: 1 / 0)
        await restore(new, file)
    await store(new, "in between")
    await restore(new, file)
    assert await bodies(new) == {("personal", "kept"), ("personal", "in between")}
    assert names(new) == ["personal"]


async def test_a_file_that_is_cut_short_changes_nothing(vault, file):
    old, new = await vault("old"), await vault("new")
    await store(old, "kept")
    await save(old, file)
    file.write_bytes(file.read_bytes()[:-21])  # exactly the final frame
    with pytest.raises(InvalidInput, match="truncated"):
        await restore(new, file)
    assert names(new) == ["personal"] and await bodies(new) == set()


async def test_nothing_but_a_backup_is_overwritten(vault, file, tmp_path):
    home = await vault("home")
    file.write_text("a thesis")
    for path in (file, tmp_path, home.folder / "keys", home.folder / "log.db-wal"):
        with pytest.raises(InvalidInput, match="left alone"):
            await save(home, path)
    assert file.read_text() == "a thesis"


async def test_damage_is_left_out_and_never_replaces_a_good_backup(vault, file, tmp_path):
    home, fresh = await vault("home"), await vault("fresh")
    await store(home, "damaged", "whole")
    await home.on_log(home.log.db.execute, "UPDATE entry SET payload = x'00' WHERE row = 1")
    assert [lane.damaged for lane in await save(home, file)] == [1]
    await home.on_log(home.log.db.execute, "UPDATE envelope SET signature = zeroblob(64)")
    with pytest.raises(MemlaneError, match="damaged"):
        await save(home, file)
    assert not list(tmp_path.glob("*.new"))
    await restore(fresh, file)
    assert await bodies(fresh) == {("personal", "whole")}
    assert fresh.log.named("personal").incomplete
