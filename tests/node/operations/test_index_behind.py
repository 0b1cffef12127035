"""The log is whole, and the index is empty or cannot grow."""

import pytest

from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare
from lanes.system.database import StorageError
from lanes.vault import Vault, VaultSettings
from node.operations import recalling, revising, transfer
from node.operations.recalling import Recall
from node.operations.revising import Capture
from node.operations.transfer import Export
from tests.lanes.vaults import store
from tests.node.operations.working import tenant_of


@pytest.fixture
async def caller(tmp_path):
    """Without chores, as in the moment before the index next wakes."""
    async with Vault(tmp_path, VaultSettings("laptop")) as vault:
        await vault.supervisor.stop()
        yield tenant_of(vault)


async def fill_disk(vault):
    await vault._storage.on_index(
        lambda index: index.db.execute("PRAGMA max_page_count = 1").fetchall()
    )


async def test_export_works_after_imports_that_found_the_disk_full(caller):
    vault, stored = caller.vault, 0
    await fill_disk(vault)
    for attempt in range(2):
        with pytest.raises(StorageError):
            for batch in range(20):
                drafts = [Draft(f"row {attempt} {batch} {number}") for number in range(500)]
                shards = [prepare(draft, vault.redactor)[0] for draft in drafts]
                stored += len(await vault.store(shards, "personal"))
    pages = await transfer.export(caller, Export())
    assert sum([page.count(b"\n") async for page in pages]) == stored > 0


async def test_a_recall_finds_a_capture_or_warns_when_the_disk_is_full(caller):
    await fill_disk(caller.vault)
    await revising.capture(caller, Capture(body="a zebra"))
    found = await recalling.recall(caller, Recall(query="zebra"))
    assert found.hits or found.warnings


async def test_a_recall_finds_a_shard_or_warns_just_after_a_rebuild_began(caller):
    await store(caller.vault._storage, *[f"zebra {number}" for number in range(500)])
    await caller.vault.settle()
    await caller.vault.care.rebuild_index()
    found = await recalling.recall(caller, Recall(query="zebra"))
    assert found.hits or found.warnings
