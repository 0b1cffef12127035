"""Copying a whole lane into another, in short steps. A first pairing and a fork both do this."""

from msgspec import structs

from lanes.log import erasure
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.membership import Source
from lanes.log.reader import LogReader, Trail
from lanes.shards.hiding import copy_without_loss
from lanes.system.database import value
from protocol.entries import Kind
from protocol.errors import NotAllowed
from protocol.merge import merge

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
            copy_without_loss(log, trails, lane, source)
            return span[1]
        if source.erase_after and _is_wholly_copied(log, old):
            log.update(old, erasing=True)
        elif old.name == lane.name:
            log.update(old, name=log.free_name(f"{old.name}.old"))
    log.update(lane, absorbs=None)
    return None


def fork(log: Log, old: Lane, device: str, name: str, without: bytes | None) -> Lane:
    """Make a new lane with this device alone in it. The copying goes on in the background."""
    if old.id_key is None:
        raise NotAllowed(f"cannot fork lane {old.name}: this device cannot read it")
    if name == old.name:
        log.update(old, name=log.free_name(f"{old.name}.old"))
    return log.create(name, device, Source(old.id, erase_after=False, without=without))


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
