"""Long copies between lanes, taken in short steps: the first pairing, and forks."""

from collections.abc import Iterator

from msgspec import structs

from lanes.log import erasure
from lanes.log.keys import Source
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import LogReader, Trail
from lanes.shards.copying import carried, copy, restated
from lanes.shards.writing import id_in, next_generation
from lanes.system.database import value
from protocol.entries import Kind
from protocol.errors import NotAllowed
from protocol.facts import Role
from protocol.merge import Stored, in_effect, merge
from protocol.primitives import digest
from protocol.sealing import Plain

STEP_ROWS = 500


def absorb_some(log: Log, lane: Lane, after_row: int) -> int | None:
    """Copy the next rows of the lane's source. Returns the last row copied, or None when done."""
    source = lane.membership.absorbs
    old = log.lanes.get(source.lane) if source else None
    if source and old:
        roster = source.without and old.roster.without(source.without, old.identity.public)
        reader = LogReader(log.db, {old.number: old}, roster or None)
        if span := reader.span_after(after_row, STEP_ROWS):
            trails = reader.touched_between(*span)
            if source.without:
                trails = [_without_mass_forget(trail, source.without) for trail in trails]
            copy(trails, lane)
            return span[1]
        if source.erase_after and _is_wholly_copied(log, old):
            log.update(old, erasing=True)
        elif old.name == lane.name:
            log.update(old, name=log.free_name(f"{old.name}.old"))
    log.update(lane, absorbs=None)
    return None


def fork(log: Log, old: Lane, device: str, name: str, without: bytes | None) -> Lane:
    """A new lane with this device alone in it. The copying goes on in the background."""
    if old.id_key is None:
        raise NotAllowed(f"cannot fork lane {old.name}: this device cannot read it")
    if name == old.name:
        log.update(old, name=log.free_name(f"{old.name}.old"))
    return log.create(name, device, Source(old.id, erase_after=False, without=without))


def rescue_some(lane: Lane) -> int:
    """Revive shards whose erasure is waiting on the brake. Returns how many; 0 when done."""
    lane.require(Role.ADMIN, "undo a mass forget")
    waiting = erasure.braked_rows(lane)[:STEP_ROWS]
    trails = LogReader(lane.db, {lane.number: lane}).touched_by(waiting)
    revived = [pair for trail in trails for pair in _revived(lane, trail)]
    lane.write([plain for plain, _ in revived], [learned for _, learned in revived])
    erasure.release_brake(lane, waiting)
    return len(waiting)


def _revived(lane: Lane, trail: Trail) -> Iterator[tuple[Plain, int]]:
    """What the brake caught, restated above every tombstone, with its learned times."""
    caught = erasure.caught_rows(lane, trail)
    spared = structs.replace(trail, entries=[e for e in trail.entries if e.row in caught])
    if (shard := merge(spared.entries)) is None:
        return
    fingerprint = shard.content.fingerprint
    try:
        generation = next_generation(trail)
    except NotAllowed:  # a tombstone took the last generation, so the shard needs a new identity
        fingerprint, generation = digest(b"rescued", fingerprint + lane.chain), 0
    # Another device may have rescued it already. The text is compared, since a thief could pose.
    present = {_saying(entry) for entry in in_effect(trail.entries)}
    for entry in carried(spared, shard):
        if _saying(entry) not in present and (entry.kind != Kind.RETRACT or shard.retraction):
            plain = restated(spared, shard, entry, id_in(lane, fingerprint))
            plain.generation, plain.content.fingerprint = generation, fingerprint
            yield plain, entry.learned


def _saying(entry: Stored) -> tuple[int, bytes, str]:
    return entry.kind, entry.opened.content.operation, entry.opened.content.body


def _without_mass_forget(trail: Trail, suspect: bytes) -> Trail:
    """A thief may forget everything before it is revoked, and so without being held. What the
    brake or the contest has kept from erasure is carried over."""
    kept = [e for e in trail.entries if e.kind != Kind.FORGET or e.author != suspect]
    if len(kept) == len(trail.entries) or merge(kept) is None:
        return trail
    return structs.replace(trail, entries=kept)


def _is_wholly_copied(log: Log, old: Lane) -> bool:
    """What is held, missing or braked cannot be copied, so such a lane is kept."""
    held = value(log.db, "SELECT 1 FROM held WHERE lane = ?", old.number)
    return log.is_sole_member(old) and not (held or old.incomplete or erasure.braked_rows(old))
