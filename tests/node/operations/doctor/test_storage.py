import asyncio
import subprocess
import sys
from types import SimpleNamespace

import pytest

from lanes.index.follower import Index
from lanes.vault.care import Care
from node.operations.doctor.storage import examine
from tests.lanes.vaults import forget, store


async def faults(vault):
    findings = await examine(SimpleNamespace(folder=vault.folder, care=Care(vault)))
    return {found.check: found for found in findings if found.level == "fault"}


@pytest.fixture
async def home(vault):
    made = await vault("home")
    await store(made, "one", "two")
    await store(made, "three", sensitivity=2)
    await forget(made, await store(made, "four"))
    await made.catch_up()
    return made


async def test_a_sound_vault_has_no_fault_even_while_it_changes(home):
    async def churn():
        for number in range(10**6):
            await forget(home, (await store(home, f"kept {number}", f"passing {number}"))[1:])

    churning = asyncio.create_task(churn())
    try:
        for _ in range(3):
            assert await faults(home) == {}
    finally:
        churning.cancel()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("UPDATE envelope SET signature = zeroblob(64) WHERE number = 2", "wrong signature: 1"),
        ("DELETE FROM envelope WHERE number = 3", "wrong signature: 1"),
        ("DELETE FROM entry WHERE row = 2", "wrong signature: 1"),
        ("UPDATE entry SET payload = zeroblob(40) WHERE row < 3", "digests: 2"),
        ("UPDATE entry SET payload = NULL WHERE row = 1", "no tombstone: 1"),
        ("UPDATE entry SET sensitivity = 0 WHERE row = 3", "headers: 1"),
        ("DELETE FROM arrival WHERE position = 2", "headers: 1"),
    ],
)
async def test_a_changed_log_is_noticed(home, damage, said):
    await home.on_log(home.log.db.execute, damage)
    assert said in (await faults(home))["log"].message


async def test_an_index_that_lost_a_shard_is_noticed_and_rebuilt(home):
    def lose_one(index):
        with index.writing():
            index.search.remove(index.db, lambda rows: {}, [3])

    await home.on_index(lose_one)
    assert (await faults(home))["index"].fix == "memlane doctor --rebuild-index"
    await home.rebuild_index()
    assert await faults(home) == {}


@pytest.mark.parametrize(("name", "check"), [("log.db", "database"), ("index.db", "index")])
async def test_a_damaged_page_is_noticed(home, name, check):
    await home.supervisor.stop()
    await home.erase_due()
    await home.on_index(Index.truncate_journal)
    scribble = "import sys; f = open(sys.argv[1], 'r+b'); f.seek(5 * 8192); f.write(b'x' * 8192)"
    subprocess.run([sys.executable, "-c", scribble, home.folder / name], check=True)
    assert check in await faults(home)


@pytest.mark.posix("needs modes")
async def test_the_fix_for_loose_modes_mends_them(vault):
    home = await vault("it's a home")
    (home.folder / "keys").chmod(0o644)
    subprocess.run((await faults(home))["files"].fix, shell=True, check=True)
    assert await faults(home) == {}
