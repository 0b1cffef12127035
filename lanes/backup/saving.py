"""Taking a backup of a running vault."""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from lanes.backup.earlier import Inventory, require_superseded
from lanes.backup.records import Addresses, Kept, Manifest, Page, SavedLane
from lanes.backup.sealed import SealedWriter
from lanes.backup.target import require_replaceable
from lanes.checkup.signatures import damaged_payloads, signed_header
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.membership import Membership
from lanes.log.opening import LOG, DamagedLog
from lanes.log.walking import arrivals_after
from lanes.storage import Storage
from lanes.system.database import Connection, DatabaseThread
from lanes.system.files import replacing
from lanes.system.waiting import off_the_loop
from protocol.errors import MemlaneError
from protocol.primitives import encode


async def save(
    storage: Storage, path: Path, passphrase: str, addresses: Addresses
) -> list[SavedLane]:
    """Each lane is saved as it stood at one moment: a prefix of its arrivals is a whole graph."""
    await asyncio.to_thread(require_replaceable, path)
    await storage.finish_copies()
    await storage.erase_due()
    await storage.on_log(storage.log.keep_keys)
    inventory = Inventory()
    lanes, memberships = await storage.on_log(_lanes_now, storage.log)
    manifest = Manifest(storage.log.world.now(), storage.settings.device, memberships, addresses)
    async with off_the_loop(replacing(path)) as file:
        async with storage.side_thread() as thread:
            writer = await thread.run(SealedWriter, file, passphrase)
            await thread.run(writer.write, encode(manifest))
            saved = [await _save_lane(storage, thread, writer, lane, inventory) for lane in lanes]
            await thread.run(writer.finish)
            await asyncio.to_thread(require_replaceable, path)
            await thread.run(
                require_superseded, thread.db, storage.log, inventory, path, passphrase
            )
        now, since = await storage.on_log(_lanes_now, storage.log)
        # A key that arrived meanwhile is in its envelope too, so it spoils nothing.
        before, after = ([replace(m, keys=[]) for m in each] for each in (memberships, since))
        if (now, after) != (lanes, before):
            raise MemlaneError("a lane was joined or left during the backup: run it again")
    return saved


def _lanes_now(log: Log) -> tuple[list[Lane], list[Membership]]:
    personal = log.named(PERSONAL)
    lanes = sorted(log.lanes.values(), key=lambda lane: lane is not personal)
    return lanes, [lane.membership for lane in lanes]


async def _save_lane(
    storage: Storage, thread: DatabaseThread, writer: SealedWriter, lane: Lane, inventory: Inventory
) -> SavedLane:
    """Read on to the present end, so that an erased payload has its tombstone with it."""
    saved, position = SavedLane(lane.name), 0
    while True:
        await storage.stand_aside()
        reached = await thread.run(_save_page, thread.db, writer, lane, position, saved, inventory)
        if reached == position or reached >= lane.end:
            return saved
        position = reached


def _save_page(
    db: Connection,
    writer: SealedWriter,
    lane: Lane,
    position: int,
    saved: SavedLane,
    inventory: Inventory,
) -> int:
    """Each page is checked, since a file that cannot be restored must not replace one that can."""
    page = Page(lane.id, [])
    for arrival in arrivals_after(db, lane, position):
        if (header := signed_header(arrival)) is None:
            raise DamagedLog(Path(LOG), f"an envelope of lane {lane.name} is not as it was signed")
        for index in damaged_payloads(arrival, header):
            arrival.envelope.payloads[index] = None
            saved.damaged += 1
        inventory.add(header, arrival.envelope.payloads)
        page.envelopes.append(Kept(arrival.envelope, arrival.arrived, arrival.learned))
        saved.entries += len(header.entries)
        position = arrival.position
    writer.write(encode(page))
    return position
