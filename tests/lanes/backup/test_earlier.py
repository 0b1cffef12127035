"""Which earlier backups a new one may replace."""

import pytest

from lanes.backup import saving
from lanes.backup.records import Addresses
from lanes.log import members
from lanes.log.membership import Membership, Source
from lanes.shards import absorbing
from protocol.errors import InvalidInput
from protocol.facts import Role
from protocol.primitives import Identity
from tests.lanes.vaults import bodies, forget, send, store


@pytest.fixture
def file(tmp_path):
    return tmp_path / "memory.backup"


async def save(vault, file, passphrase="a passphrase"):
    return await saving.save(vault, file, passphrase, Addresses())


async def is_refused(vault, file, why, **options):
    before = file.read_bytes()
    with pytest.raises(InvalidInput, match=why):
        await save(vault, file, **options)
    return file.read_bytes() == before and not [*file.parent.glob("*.new")]


async def pair(host, guest):
    lane, own, seed = host.log.named("personal"), guest.log.named("personal"), bytes(32)
    welcome = await host.on_log(members.admit, lane, Identity(seed).public, "guest", Role.ADMIN)
    absorbs = Source(own.id, erase_after=True)
    entered = Membership(lane.id, "personal", seed, keys=welcome.keys, absorbs=absorbs)
    await guest.on_log(guest.log.enter, entered)
    await send(host, guest)
    await guest.settle()


async def test_another_memory_is_kept_even_with_the_same_texts(vault, file):
    one, other = await vault("one"), await vault("other")
    for each in (one, other):
        await store(each, "scanned on both")
    await save(one, file)
    assert await is_refused(other, file, "another memory")
    assert await is_refused(one, file, "changed the passphrase", passphrase="a new one")


@pytest.mark.parametrize("pairs", [False, True])
async def test_a_backup_with_a_lost_shard_is_kept(vault, file, pairs):
    home = await vault("home")
    await store(home, "kept", "lost")
    await home.catch_up()
    await save(home, file)
    await home.on_log(home.log.db.execute, "UPDATE entry SET payload = NULL WHERE row = 2")
    await home.rebuild_index()
    if pairs:
        await pair(await vault("host"), home)
    assert await is_refused(home, file, r"lacks and did not forget \(1\)")


async def test_a_nightly_backup_goes_on_through_all_that_users_do_on_purpose(vault, file):
    home, host = await vault("home"), await vault("host")
    team = await home.on_log(home.log.create, "team", "home")
    ids = await store(home, "kept", "forgotten", "forgotten before pairing")
    await store(home, "for the team", lane="team")
    await save(home, file)
    await forget(home, ids[1:2])
    await home.on_log(home.log.update, team, erasing=True)
    await save(home, file)
    await forget(home, ids[2:])
    await pair(host, home)
    home.log.key_file.keys.merged.clear()  # Version 0.1.0 kept no such list.
    await save(home, file)
    old = home.log.named("personal")
    await home.on_log(absorbing.fork, home.log, old, "home", "personal", None)
    await home.finish_copies()
    await home.on_log(home.log.update, old, erasing=True)
    await save(home, file)
    file.write_bytes(file.read_bytes()[:-30])
    assert [(lane.name, lane.entries) for lane in await save(home, file)] == [("personal", 3)]
    assert await bodies(home) == {("personal", "kept")}


async def test_an_empty_backup_from_before_a_pairing_gives_way(vault, file):
    home, host = await vault("home"), await vault("host")
    await store(host, "the host's")
    await save(home, file)
    await pair(host, home)
    assert [lane.entries for lane in await save(home, file)] == [1]
