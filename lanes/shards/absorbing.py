"""Copying a whole lane into another, in short steps. A first pairing and a fork both do this."""

from collections.abc import Sequence

from lanes.log import erasure
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.membership import Source
from lanes.log.past import Past
from lanes.shards.hiding import copy_without_loss
from lanes.system.database import value
from protocol.errors import InvalidInput, NotAllowed
from protocol.facts import Forked, Role

STEP_ROWS = 500


def absorb_some(log: Log, lane: Lane, after_row: int) -> int | None:
    """Copy the next rows of the lane's source. Returns the last row copied, or None when done."""
    source = lane.membership.absorbs
    old = log.lanes.get(source.lane) if source else None
    if source and old:
        without = [source.without] if isinstance(source.without, bytes) else source.without
        past = Past(old, without or (), source.until)
        reader = past.reader(log.db)
        if span := reader.span_after(after_row, STEP_ROWS):
            trails = [past.undo(trail) for trail in reader.touched_between(*span)]
            copy_without_loss(log, trails, lane, source)
            return span[1]
        if source.erase_after and _is_wholly_copied(log, old):
            log.update(old, erasing=True)
        elif old.name == lane.name:
            log.update(old, name=log.free_name(f"{old.name}.old"))
    log.update(lane, absorbs=None)
    return None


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
        if old.role in (Role.WRITER, Role.ADMIN) and len(old.roster.members) > 1:
            old.state(Forked(suspects))
        log.update(old, name=log.free_name(f"{old.name}.old"), forked_to=name)
    return log.create(name, device, Source(old.id, False, suspects or None, until))


def require_forkable(log: Log, old: Lane, name: str) -> None:
    if old.id_key is None:
        raise NotAllowed(f"cannot fork lane {old.name}: this device cannot read it")
    if name != old.name and log.has_name(name):
        raise InvalidInput(f"there is already a lane named {name}")


def _is_wholly_copied(log: Log, old: Lane) -> bool:
    """What is held, missing or braked cannot be copied, so such a lane is kept."""
    held = value(log.db, "SELECT 1 FROM held WHERE lane = ?", old.number)
    return log.is_sole_member(old) and not (held or old.incomplete or erasure.braked_rows(old))
