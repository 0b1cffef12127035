"""Forgetting: choosing the shards, writing their tombstones, keeping them out, and undoing it.

A tombstone hides its shard at once. `log.erasure` works out which payloads it erases, and when.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from lanes.index.reader import Reader
from lanes.intake.drafts import Prepared
from lanes.log import erasure
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import LogReader, Trail
from lanes.search.types import Filters
from lanes.shards.copying import carried, restated
from lanes.shards.results import Status
from lanes.shards.writing import id_in, next_generation, require_reach, store, trails_of, write_new
from lanes.system.database import batches
from protocol import generations
from protocol.entries import Content, Kind, Sensitivity
from protocol.errors import NotAllowed
from protocol.facts import Role
from protocol.merge import Shard, Stored, in_effect, merge, tombstones
from protocol.primitives import digest
from protocol.sealing import Plain

STEP = 500  # shards to a commit
_ALL = 2**31


def choose(
    reader: Reader, ids: Sequence[str], text: str | None, filters: Filters, secrets: bool
) -> list[int]:
    """Without `secrets`, their text is not searched: a match would confirm a guess at it."""
    if ids:
        trails = map(reader.find, ids)
        return list(dict.fromkeys(trail.document for trail in trails if merge(trail.entries)))
    if text is None:
        return reader.search.timeline(reader.db, filters, "event", _ALL)
    found = reader.search.containing(reader.db, reader.log.bodies, text, filters)
    return sorted({*found, *(_in_unindexed_text(reader, text, filters) if secrets else ())})


def forget_all(log: Log, numbers: Sequence[int], warnings: dict[str, None]) -> int:
    """Forget shards of any lanes. Return how many went, and add to `warnings` about the rest."""
    by_lane: dict[bytes, list[Trail]] = defaultdict(list)
    for trail in log.reader.documents(numbers):
        try:
            require_reach(log.replica_of(trail), trail, "forget")
            by_lane[trail.lane.id].append(trail)
        except NotAllowed as refusal:
            warnings[str(refusal)] = None
    forgotten = 0
    for lane, trails in ((log.lanes[key], trails) for key, trails in by_lane.items()):
        remaining = forget(lane, trails)
        forgotten += len(trails) - remaining
        if remaining:
            warnings[f"another device wrote the same in {lane.name}, and its copy stays"] = None
        if lane.roster.contested:
            warnings[f"lane {lane.name} is contested, so it hides and does not erase"] = None
        for other in lanes_with_copies(log, trails):
            warnings[f"lane {other} has a copy, under another id: forget that too"] = None
    return forgotten


def tombstone(trail: Trail, shard: Shard) -> Plain:
    lane = trail.lane
    generation = generations.of_forget(trail.entries, shard, lane.identity.public, lane.role)
    content = Content(fingerprint=shard.content.fingerprint)
    return Plain(Kind.FORGET, trail.id, generation, 0, "", (), content)


def forget(lane: Lane, trails: Sequence[Trail]) -> int:
    """Return how many of them remain, because a writer's tombstone missed another's capture."""
    shards = [(trail, merge(trail.entries)) for trail in trails]
    write_new(lane, [tombstone(trail, shard) for trail, shard in shards if shard])
    if lane.role == Role.ADMIN:
        return 0
    after = trails_of(lane, [trail.id for trail in trails]).values()
    return sum(merge(trail.entries) is not None for trail in after)


def lanes_with_copies(log: Log, trails: Sequence[Trail]) -> set[str]:
    """Name the other lanes in which one of these shards, all of one lane, is live."""
    others = [lane for lane in log.lanes.values() if lane.id_key and lane is not trails[0].lane]
    merged = [merge(trail.entries) for trail in trails] if others else []
    ids = [id_in(lane, shard.content.fingerprint) for lane in others for shard in merged if shard]
    return {trail.lane.name for trail in log.reader.shards(ids) if merge(trail.entries)}


def store_unforgotten(log: Log, shards: Sequence[Prepared], lane: str) -> list[Status]:
    """A tombstone belongs to one lane, so a changed route could carry a message past it."""
    writable = (other for other in log.lanes.values() if other.role in (Role.WRITER, Role.ADMIN))
    ids = {
        id_in(other, shard.content.fingerprint): shard.content.fingerprint
        for other in writable
        if other.id_key and other.name != lane
        for shard in shards
        if shard.content.kind == "import"
    }
    trails = log.reader.shards(list(ids))
    gone = {ids[t.id] for t in trails if tombstones(t.entries) and not merge(t.entries)}
    stored = iter(store(log, [s for s in shards if s.content.fingerprint not in gone], lane))
    return ["forgotten" if s.content.fingerprint in gone else next(stored).status for s in shards]


def rescue_some(lane: Lane) -> int:
    """Revive shards whose erasure is waiting on the brake. Returns how many; 0 when done."""
    lane.require(Role.ADMIN, "undo a mass forget")
    waiting = erasure.braked_rows(lane)[:STEP]
    trails = LogReader(lane.db, {lane.number: lane}).touched_by(waiting)
    revived = [pair for trail in trails for pair in _revived(lane, trail)]
    lane.write([plain for plain, _ in revived], [learned for _, learned in revived])
    erasure.release_brake(lane, waiting)
    return len(waiting)


def _revived(lane: Lane, trail: Trail) -> Iterator[tuple[Plain, int]]:
    """Yield what the brake kept, restated above every tombstone, with its learned times."""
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
    present = {_identity_and_text(entry) for entry in in_effect(trail.entries)}
    for entry in carried(spared, shard):
        if _identity_and_text(entry) not in present and (
            entry.kind != Kind.RETRACT or shard.retraction
        ):
            plain = restated(spared, shard, entry, id_in(lane, fingerprint))
            plain.generation, plain.content.fingerprint = generation, fingerprint
            yield plain, entry.learned


def _identity_and_text(entry: Stored) -> tuple[int, bytes, str]:
    return entry.kind, entry.opened.content.operation, entry.opened.content.body


def _in_unindexed_text(reader: Reader, text: str, filters: Filters) -> list[int]:
    """Secrets and the reasons for retractions are only in the log."""
    plain = structs.replace(filters, retracted=False, max_sensitivity=Sensitivity.PRIVATE)
    every, indexed = (reader.search.timeline(reader.db, f, "event", _ALL) for f in (filters, plain))
    phrase = text.casefold()
    return [
        trail.document
        for batch in batches(sorted({*every} - {*indexed}), STEP)
        for trail in reader.log.documents(batch)
        if any(
            phrase in e.opened.content.body.casefold()
            for e in in_effect(trail.entries)
            if e.kind != Kind.MARK
        )
    ]
