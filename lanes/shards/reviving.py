"""Undoing a forget, from what the brake, a hidden lane or a backup has kept, or a retraction."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from lanes.intake.facts import facts_of
from lanes.intake.redaction.spans import MARKER_START
from lanes.log import erasure
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import LogReader, Trail
from lanes.shards.copying import carried, restated
from lanes.shards.writing import (
    attachments_of,
    id_in,
    next_generation,
    require_reach,
    trails_of,
    write_new,
)
from lanes.system.database import batches
from protocol.entries import TEXT_FIELDS, Kind
from protocol.errors import InvalidInput, NotAllowed
from protocol.facts import Role
from protocol.merge import Shard, Stored, in_effect, merge
from protocol.primitives import digest
from protocol.sealing import Plain

STEP = 500  # shards to a commit

Forgotten = dict[bytes, int]  # the generation of each forgotten shard's tombstone, by fingerprint


def forgotten_in(reader: LogReader, lane: Lane) -> Forgotten:
    return {
        entry.plain.content.fingerprint: entry.generation
        for rows in batches(erasure.tombstone_rows(reader.db, lane), STEP)
        for trail in reader.touched_by(rows)
        if trail.lane is lane and not merge(trail.entries)
        for entry in sorted(trail.entries, key=lambda entry: entry.generation)
        if entry.kind == Kind.FORGET and entry.plain and entry.role
    }


def live_among(reader: LogReader, lane: Lane, forgotten: Mapping[bytes, int]) -> list[int]:
    """Return the numbers of this lane's live shards that those tombstones would reach."""
    fingerprints = list(forgotten) if lane.id_key else []
    return sorted(
        trail.document
        for batch in batches(fingerprints, STEP)
        for trail in reader.shards([id_in(lane, fingerprint) for fingerprint in batch])
        if (shard := merge(trail.entries))
        and shard.generation <= forgotten[shard.content.fingerprint]
    )


def braked_trails(lane: Lane, tombstone_rows: Sequence[int]) -> list[Trail]:
    """Return these tombstones' shards, with only the entries that the brake has kept."""
    trails = LogReader(lane.db, {lane.number: lane}).touched_by(tombstone_rows)
    kept = [(trail, erasure.caught_rows(lane, trail)) for trail in trails]
    return [structs.replace(t, entries=[e for e in t.entries if e.row in rows]) for t, rows in kept]


def redacting_among(lane: Lane, tombstone_rows: Sequence[int]) -> list[int]:
    """Return the tombstones whose shards were replaced with copies that have a redaction,
    in whichever field."""
    rows = set(tombstone_rows)
    return [
        entry.row
        for trail in LogReader(lane.db, {lane.number: lane}).touched_by(tombstone_rows)
        if merge(trail.entries)
        and any(_has_marker(each.opened) for each in in_effect(trail.entries))
        for entry in trail.entries
        if entry.row in rows
    ]


def rescue(lane: Lane, tombstone_rows: Sequence[int]) -> None:
    """Revive what these tombstones were waiting to erase."""
    revive(lane, braked_trails(lane, tombstone_rows))
    erasure.release_brake(lane, tombstone_rows)


def revive(lane: Lane, kept: Sequence[Trail]) -> None:
    """Restate these shards, from any lane, above every tombstone of theirs in this one."""
    lane.require(Role.ADMIN, "undo a forget")
    live = {id_in(lane, s.content.fingerprint): t for t in kept if (s := merge(t.entries))}
    known = trails_of(lane, list(live))
    revived = [
        pair
        for identifier, trail in live.items()
        for pair in _revived(trail, known.get(identifier) or Trail(lane, identifier, []))
    ]
    lane.write([plain for plain, _ in revived], [learned for _, learned in revived])


def unretract(log: Log, found: Trail) -> None:
    """Bring back a shard, with the attachments that were retracted in the same act."""
    lane = log.replica_of(found)
    # It is read again, because a forget that came in between must not be undone.
    trail = trails_of(lane, [found.id])[found.id]
    shard = merge(trail.entries)
    if not shard or not shard.retraction:
        raise InvalidInput(f"shard {trail.id.hex()[:8]} is not retracted: there is nothing to undo")
    require_reach(lane, trail, "bring back")
    time = shard.retraction.opened.content.time
    along = [
        (other, attachment)
        for other, attachment in attachments_of(lane, shard)
        if attachment.retraction and attachment.retraction.opened.content.time == time
    ]
    write_new(lane, [_above_retracts(*each) for each in [(trail, shard), *along]])


def _has_marker(plain: Plain) -> bool:
    content, facts = plain.content, facts_of(plain.content)
    fields = (getattr(content, name) for name in TEXT_FIELDS)
    texts = (plain.title, *plain.tags, content.body, *fields, *facts.texts, facts.parent)
    return any(MARKER_START in text for text in texts)


def _above_retracts(trail: Trail, shard: Shard) -> Plain:
    plain = restated(trail, shard, shard.capture, trail.id)
    plain.title, plain.tags, plain.generation = shard.title, shard.tags, next_generation(trail)
    plain.content = structs.replace(shard.content, origin=plain.content.origin)
    return plain


def _revived(kept: Trail, trail: Trail) -> Iterator[tuple[Plain, int]]:
    """Yield the kept entries that the trail lacks, each with its learned time."""
    lane, shard = trail.lane, merge(kept.entries)
    assert shard
    fingerprint = shard.content.fingerprint
    try:
        generation = next_generation(trail)
    except NotAllowed:  # A tombstone took the last generation, so the shard needs a new identity.
        fingerprint, generation = digest(b"rescued", fingerprint + lane.chain), 0
    # Another device may have revived it already. The text is compared, since a thief could pose.
    present = {_identity_and_text(entry) for entry in in_effect(trail.entries)}
    for entry in carried(kept, shard):
        is_undone = entry.kind == Kind.FORGET or (
            entry.kind == Kind.RETRACT and not shard.retraction
        )
        if _identity_and_text(entry) not in present and not is_undone:
            plain = restated(kept, shard, entry, id_in(lane, fingerprint))
            plain.generation, plain.content.fingerprint = generation, fingerprint
            yield plain, entry.learned


def _identity_and_text(entry: Stored) -> tuple[int, bytes, str]:
    return entry.kind, entry.opened.content.operation, entry.opened.content.body
