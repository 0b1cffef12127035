"""Taking a backup of a running vault."""

import os
from pathlib import Path

from msgspec import Struct

from lanes.backup.records import Addresses, Kept, Manifest, Page
from lanes.backup.sealed import SealedWriter
from lanes.backup.target import require_replaceable
from lanes.checkup.signatures import damaged_payloads, signed_header
from lanes.log.keys import Membership
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.walking import arrivals_after, side_thread
from lanes.system.database import Connection, DatabaseThread
from lanes.system.files import replacing
from lanes.vault import Vault
from protocol.errors import MemlaneError
from protocol.primitives import encode


class SavedLane(Struct):
    name: str
    entries: int = 0
    damaged: int = 0  # payloads left out, which a peer can supply after a restore


async def save(vault: Vault, path: Path, passphrase: str, addresses: Addresses) -> list[SavedLane]:
    """Each lane is saved as it stood at one moment: a prefix of its arrivals is a whole graph."""
    require_replaceable(path)
    await vault.chores.finish_moves()
    await vault.chores.erase_due()
    lanes, memberships = await vault.on_log(_held, vault.log)
    manifest = Manifest(vault.log.world.now(), vault.settings.device, memberships, addresses)
    with replacing(path) as file:
        async with side_thread(vault) as thread:
            writer = await thread.run(SealedWriter, file, passphrase)
            writer.write(encode(manifest))
            saved = [await _save_lane(vault, thread, writer, lane) for lane in lanes]
            writer.finish()
            await thread.run(os.fsync, file.fileno())  # the long wait, off the event loop
        if await vault.on_log(_held, vault.log) != (lanes, memberships):
            raise MemlaneError("a lane was joined or left during the backup: run it again")
        require_replaceable(path)
    return saved


def _held(log: Log) -> tuple[list[Lane], list[Membership]]:
    personal = log.named(PERSONAL)
    lanes = sorted(log.lanes.values(), key=lambda lane: lane is not personal)
    return lanes, [lane.membership for lane in lanes]


async def _save_lane(
    vault: Vault, thread: DatabaseThread, writer: SealedWriter, lane: Lane
) -> SavedLane:
    """Read on to the present end, so that an erased payload has its tombstone with it."""
    saved, position = SavedLane(lane.name), 0
    while True:
        await vault.indexing.stand_aside()
        reached = await thread.run(_save_page, thread.db, writer, lane, position, saved)
        if reached == position or reached >= lane.end:
            return saved
        position = reached


def _save_page(
    db: Connection, writer: SealedWriter, lane: Lane, position: int, saved: SavedLane
) -> int:
    """Checked on the way out: a file that cannot be restored must not replace one that can."""
    page = Page(lane.id, [])
    for arrival in arrivals_after(db, lane, position):
        if (header := signed_header(arrival)) is None:
            raise MemlaneError(f"lane {lane.name} is damaged on this disk: run `memlane doctor`")
        for index in damaged_payloads(arrival, header):
            arrival.envelope.payloads[index] = None
            saved.damaged += 1
        page.envelopes.append(Kept(arrival.envelope, arrival.arrived, arrival.learned))
        saved.entries += len(header.entries)
        position = arrival.position
    writer.write(encode(page))
    return position
