"""Copying a whole lane into another, in short steps. A first pairing and a fork both do this."""

from collections.abc import Sequence

from lanes.index.summary import left_behind
from lanes.log import erasure, recovery
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.membership import Source
from lanes.log.past import Past
from lanes.log.schema import last_row, skip_rows
from lanes.search.fulltext import PART_IDS
from lanes.shards.hiding import copy_without_loss
from lanes.system.database import transaction, value
from protocol.errors import InvalidInput, NotAllowed
from protocol.facts import Forked, Role

STEP_ROWS = 1000


def absorb_some(log: Log, lane: Lane, after_row: int) -> int | None:
    """Copy the next rows of the lane's source. Returns the last row copied, or None when done."""
    source = lane.membership.absorbs
    old = log.lanes.get(source.lane) if source else None
    if source and old:
        without = [source.without] if isinstance(source.without, bytes) else source.without
        past = Past(old, without or (), source.until)
        is_successor = lane.name == PERSONAL and PERSONAL in (old.name, old.membership.forked_to)
        if is_successor and not (after_row or source.from_backup) and lane.role == Role.ADMIN:
            recovery.carry(old, past.roster, past.suspects, lane)
        reader = past.reader(log.db)
        if span := reader.span_after(after_row, STEP_ROWS):
            trails = [past.undo(trail) for trail in reader.touched_between(*span)]
            copy_without_loss(log, trails, lane, source)
            return span[1]
        if source.erase_after and _is_wholly_copied(log, old):
            log.update(old, erasing=True)
        elif old.name == lane.name and old.others:
            _move_on(log, old, [], merged_into=lane.id)
        elif old.name == lane.name:
            log.update(old, name=log.free_name(f"{old.name}.old"))
    log.update(lane, absorbs=None)
    return None


def set_apart(log: Log) -> None:
    """Make later rows start a new part of the index, before a lane is copied and then erased.

    A part that one lane fills is emptied at once, while a shared one takes as long as indexing it
    did. The unused numbers cost each search a little, so a small lane is not worth them.
    """
    used = (last_row(log.db) + 1) % PART_IDS
    if used >= PART_IDS // 4:
        with transaction(log.db):
            skip_rows(log.db, PART_IDS - used)


def fork(
    log: Log,
    old: Lane,
    device: str,
    name: str,
    without: Sequence[bytes] | None = None,
    until: int | None = None,
) -> Lane:
    """Make a new lane with this device alone in it. The copying goes on in the background."""
    require_forkable(log, old, name)
    suspects = list(without or ())
    if name == old.name:
        _move_on(log, old, suspects)
    return log.create(name, device, Source(old.id, False, suspects or None, until))


def clear_deserted(log: Log) -> None:
    """Once everyone has followed a join, copy what the old lane has gained since, and erase it.
    Whatever has been forgotten in the new lane meanwhile stays forgotten."""
    for old in log.lanes.values():
        new = log.lanes.get(old.membership.merged_into or b"")
        is_free = new and new.role == Role.ADMIN and not new.membership.absorbs
        if new and is_free and _is_wholly_copied(log, old):
            log.update(new, absorbs=Source(old.id, True, from_backup=True, spares_target=True))


def require_forkable(log: Log, old: Lane, name: str) -> None:
    if old.id_key is None:
        raise NotAllowed(f"cannot fork lane {old.name}: this device cannot read it")
    if name != old.name and log.has_name(name):
        raise InvalidInput(f"there is already a lane named {name}")


def _move_on(log: Log, old: Lane, without: list[bytes], merged_into: bytes | None = None) -> None:
    """Tell the other members, and free the lane's name for its successor."""
    if old.role in (Role.WRITER, Role.ADMIN) and old.others:
        old.state(Forked(without))
    name = log.free_name(f"{old.name}.old")
    log.update(old, name=name, forked_to=old.name, merged_into=merged_into)


def _is_wholly_copied(log: Log, old: Lane) -> bool:
    """What is held, missing or braked cannot be copied, so such a lane is kept."""
    held = value(log.db, "SELECT 1 FROM held WHERE lane = ?", old.number)
    is_deserted = old.is_alone or bool(
        old.membership.merged_into and not left_behind(old, log.lanes.values())
    )
    return is_deserted and not (held or old.incomplete or erasure.is_braking(old))
