"""The storage of real vaults in this process, passing envelopes without a network."""

import subprocess
from contextlib import AsyncExitStack

import pytest

from lanes.index.reader import Reader
from lanes.index.views import Showing
from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare
from lanes.log import members
from lanes.log.membership import Membership
from lanes.search.types import Filters
from lanes.shards import forgetting, writing
from lanes.storage import Storage, VaultSettings
from protocol.primitives import Identity
from tests.harness import IS_WINDOWS, files_holding


@pytest.fixture
async def vault(tmp_path):
    async with AsyncExitStack() as stack:
        yield lambda name: stack.enter_async_context(Storage(tmp_path / name, VaultSettings(name)))


async def store(vault, *bodies, lane="personal", revive=False, **fields):
    shards = [prepare(Draft(body, **fields), vault.redactor)[0] for body in bodies]
    return [
        captured.id
        for captured in await vault.on_log(writing.store, vault.log, shards, lane, revive)
    ]


async def forget(vault, ids, lane="personal"):
    replica = vault.log.named(lane)
    await vault.on_log(
        lambda: forgetting.forget(replica, [*writing.trails_of(replica, ids).values()])
    )
    await vault.erase_due()


async def hits(vault, **filters):
    await vault.catch_up()
    asked = (Filters(**filters), "learned", Showing(reveal=2, excerpt_chars=0), 100_000, 0, True)
    return await vault.read(Reader.timeline, *asked)


async def bodies(vault):
    return {(hit.lane, hit.body) for hit in await hits(vault)}


async def admit(host, guest, role, lane="personal", called="shared"):
    replica, seed = host.log.named(lane), guest.log.world.entropy(32)
    who = (Identity(seed).public, guest.settings.device, role)
    welcome = await host.on_log(members.admit, replica, *who)
    await guest.on_log(guest.log.enter, Membership(replica.id, called, seed, keys=welcome.keys))
    await send(host, guest)


async def send(source, target):
    for lane in source.log.lanes.keys() & target.log.lanes.keys():
        replica = source.log.lanes[lane]
        ids, _ = await source.on_log(replica.arrivals_after, 0, 100_000)
        envelopes = [await source.on_log(replica.load, identifier) for identifier in ids]
        await target.on_log(target.log.lanes[lane].receive, envelopes)
    await target.erase_due()


def on_disk(vault, text):
    """Read by another process: closing a database here would drop the vault's locks on it."""
    if IS_WINDOWS:  # It has no grep, and there a lock belongs to the handle that took it.
        return bool(files_holding(vault.folder, text))
    return subprocess.run(["grep", "-rqF", text, vault.folder]).returncode == 0


async def agree(forecast):
    return True
