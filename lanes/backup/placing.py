"""What a backup's lanes are called here, and how two personal lanes become one."""

from collections.abc import Sequence

from msgspec import structs

from lanes.backup.forecast import Choices, Direction
from lanes.backup.records import Manifest
from lanes.log.copies import RESTORING
from lanes.log.entering import is_pairing, name_at
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.membership import Source
from lanes.log.reader import LogReader
from lanes.log.walking import shards_after
from lanes.shards.writing import id_in, trails_of
from lanes.storage import Storage
from lanes.system.database import value
from protocol.entries import Content
from protocol.errors import NotAllowed, NotFound
from protocol.facts import Role


def lane_of(log: Log, lane: bytes) -> Lane:
    if lane not in log.lanes:
        raise NotFound("a lane of the backup was left during the restore: run it again")
    return log.lanes[lane]


def enter(log: Log, manifest: Manifest) -> None:
    """A lane that is here already keeps this device's own name, key and role in it."""
    personal = manifest.lanes[0]
    if is_pairing(log) and personal.lane not in log.lanes:
        raise NotAllowed("a pairing is not finished: run `memlane sync`, then restore")
    for saved in manifest.lanes:
        if saved.lane not in log.lanes:
            beside = name_at(saved.name, manifest.device)
            names = [RESTORING] if saved is personal else [saved.name, beside]
            name, shares_key = log.free_name(*names), not saved.hidden
            log.enter(structs.replace(saved, name=name, absorbs=None, shares_key=shares_key))


async def settle(storage: Storage, manifest: Manifest, choices: Choices) -> list[Lane]:
    """Return the lanes that hold the backup's shards in the end."""
    log = storage.log
    lanes = [lane_of(log, saved.lane) for saved in manifest.lanes]
    if lanes[0].name.startswith(RESTORING):
        lanes[0] = await storage.on_log(_place, log, lanes[0], manifest, choices)
        await storage.finish_copies()
        await storage.on_log(_tidy, log, manifest)
        await storage.finish_copies()
    return lanes


def direction(
    own: Lane, restored: Lane, oldest: Sequence[Content], backed_up: int, apart: bool
) -> Direction:
    """Decide which personal lane is copied into the other. `oldest` is from `oldest_entries`."""
    if apart:
        return "apart"
    moved_on = _has_moved_on(own, oldest, backed_up)
    if own.is_alone and restored.role == Role.ADMIN and not moved_on:
        return "into_backup"
    if own.role == Role.ADMIN and (moved_on or restored.is_alone):
        return "into_own"
    return "apart"


def oldest_entries(lane: Lane) -> list[Content]:
    _, oldest = shards_after(LogReader(lane.db, {lane.number: lane}), 0)
    return [entry.plain.content for trail in oldest for entry in trail.entries if entry.plain]


def _place(log: Log, restored: Lane, manifest: Manifest, choices: Choices) -> Lane:
    """One personal lane is copied into the other, tombstones too, as at a first pairing."""
    own = log.named(PERSONAL)
    match direction(own, restored, oldest_entries(restored), manifest.time, choices.apart):
        case "into_backup":
            source = Source(own.id, erase_after=True, spares_target=choices.revive)
            log.update(restored, name=PERSONAL, absorbs=source)
        case "into_own":
            source = Source(restored.id, True, from_backup=True, spares_target=choices.keep)
            log.update(own, absorbs=source)
            return own
        case "apart":
            log.update(restored, name=log.free_name(name_at(PERSONAL, manifest.device)))
    return restored


def _tidy(log: Log, manifest: Manifest) -> None:
    """Erase the restored lane once it is copied. Copying keeps a source that has other members,
    but this device had already left this one."""
    copied = log.lanes.get(manifest.lanes[0].lane)
    if copied and copied.name.startswith(RESTORING):
        log.update(copied, erasing=True)


def _has_moved_on(own: Lane, said: Sequence[Content], backed_up: int) -> bool:
    """Whether a fork or a pairing since the backup carried the restored lane into this one.

    Going back to it would hand newer shards to members who were shut out on purpose.
    """
    entered = value(own.db, "SELECT learned FROM envelope WHERE id = ?", own.id)
    if not own.id_key or entered <= backed_up:
        return False
    copies = trails_of(own, [id_in(own, content.fingerprint) for content in said]).values()
    operations = {e.plain.content.operation for trail in copies for e in trail.entries if e.plain}
    return any(content.operation in operations for content in said)
