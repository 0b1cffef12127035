"""Shards that merging two personal lanes would erase, because one side had forgotten them.

This device's own are not erased. They go into a hidden lane, which no other device has and no
search reads, and stay there until the user rescues or erases them.
"""

from collections.abc import Sequence

from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.membership import Source
from lanes.log.reader import Trail
from lanes.shards.copying import copy
from lanes.shards.writing import id_in, trails_of
from protocol.entries import Kind
from protocol.merge import merge


def hidden_lanes(log: Log) -> list[Lane]:
    return [lane for lane in log.lanes.values() if lane.membership.hidden]


def copy_without_loss(log: Log, trails: Sequence[Trail], target: Lane, source: Source) -> None:
    """Copy one step of a lane into another. It is safe to interrupt and repeat."""
    threatened = _live_in(target, trails)
    if source.spares_target:
        trails = [trail for trail in trails if trail.id not in threatened]
    elif source.from_backup:
        _hide(log, list(threatened.values()), target)
    refused = {each.id for each in copy(trails, target) if each.status == "forgotten"}
    if refused and not source.from_backup:
        live = ((trail, shard) for trail in trails if (shard := merge(trail.entries)))
        own = [t for t, shard in live if id_in(target, shard.content.fingerprint) in refused]
        _hide(log, own, target)


def _live_in(target: Lane, trails: Sequence[Trail]) -> dict[bytes, Trail]:
    """Return the target's live shards that these trails have forgotten, by those trails' ids."""
    forgotten = {
        id_in(target, entry.plain.content.fingerprint): (trail.id, entry.generation)
        for trail in trails
        for entry in trail.entries
        if entry.kind == Kind.FORGET and entry.plain and not merge(trail.entries)
    }
    return {
        forgotten[trail.id][0]: trail
        for trail in trails_of(target, list(forgotten)).values()
        if (shard := merge(trail.entries)) and shard.generation <= forgotten[trail.id][1]
    }


def _hide(log: Log, trails: Sequence[Trail], beside: Lane) -> None:
    if trails:
        device = beside.roster.name_of(beside.identity.public)
        name = log.free_name(f"{PERSONAL}.hidden")
        copy(trails, next(iter(hidden_lanes(log)), None) or log.create(name, device, hidden=True))
