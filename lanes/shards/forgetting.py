"""Forgetting: writing tombstones, and keeping what they name from being imported again.

`choosing` finds the shards first, and `reviving` undoes a forget. A tombstone hides its shard at
once. `log.erasure` works out which payloads it erases, and when.
"""

from collections.abc import Sequence

from msgspec import structs

from lanes.intake.drafts import Prepared
from lanes.intake.facts import session_keys
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import LogReader, Trail
from lanes.shards.results import Status
from lanes.shards.writing import OPERATION_BYTES, id_in, store, trails_of, write_new
from lanes.system.database import column
from protocol import generations
from protocol.entries import CARRIED, Content, Kind
from protocol.facts import Role
from protocol.merge import Shard, merge, tombstones
from protocol.sealing import Plain


def forget_numbered(log: Log, numbers: Sequence[int]) -> int:
    """Forget these shards, which are all of one lane, and return how many went."""
    trails = [trail for trail in log.reader.documents(numbers) if merge(trail.entries)]
    return len(trails) - forget(log.replica_of(trails[0]), trails) if trails else 0


def forget(lane: Lane, trails: Sequence[Trail]) -> int:
    """Return how many of them remain, because a writer's tombstone missed another's capture."""
    shards = [(trail, merge(trail.entries)) for trail in trails]
    write_new(lane, [tombstone(trail, shard) for trail, shard in shards if shard])
    if lane.role == Role.ADMIN:
        return 0
    after = trails_of(lane, [trail.id for trail in trails]).values()
    return sum(merge(trail.entries) is not None for trail in after)


def tombstone(trail: Trail, shard: Shard) -> Plain:
    lane = trail.lane
    generation = generations.of_forget(trail.entries, shard, lane.identity.public, lane.role)
    # The thread's name will be erased, so its digest tells importing which session this was.
    session = b"".join(session_keys(shard.content)[-1:])
    content = Content(fingerprint=shard.content.fingerprint, target=session)
    return Plain(Kind.FORGET, trail.id, generation, 0, "", (), content)


def withdrawing_rows(lane: Lane) -> list[int]:
    query = f"""SELECT row FROM entry CROSS JOIN envelope ON number = envelope
        WHERE lane = ? AND kind IN ({Kind.RETRACT:d}, {Kind.FORGET:d})"""
    return column(lane.db, query, lane.number)


def remember_withdrawn(lane: Lane, rows: Sequence[int], target: Lane) -> None:
    """Write a tombstone in the target for each of these rows' shards that this device captured,
    that is forgotten or retracted, and that the target has never had."""
    contents: dict[bytes, Content] = {}
    for trail in LogReader(lane.db, {lane.number: lane}).touched_by(rows):
        captors = {entry.author for entry in trail.entries if entry.kind == Kind.CAPTURE}
        if lane.identity.public not in captors:
            continue
        shard = merge(trail.entries)
        if shard is None:
            gone = [e.plain.content for e in trail.entries if e.kind == Kind.FORGET and e.plain]
        else:
            gone = [tombstone(trail, shard).content] if shard.retraction else []
        contents |= {id_in(target, content.fingerprint): content for content in gone}
    known, world = trails_of(target, list(contents)), target.world
    entries = []
    for identifier in sorted(contents.keys() - known.keys()):
        operation = world.entropy(OPERATION_BYTES)
        content = structs.replace(contents[identifier], operation=operation, time=world.now())
        entries.append(Plain(Kind.FORGET, identifier, 0, CARRIED, "", (), content))
    target.write(entries)


def store_imported(log: Log, shards: Sequence[Prepared], lane: str, revive: bool) -> list[Status]:
    """With `revive`, what was forgotten comes back. What was retracted stays retracted."""
    gone = set() if revive else _withdrawn_elsewhere(log, shards, lane)
    stored = iter(store(log, [s for s in shards if s.content.fingerprint not in gone], lane))
    statuses: list[Status] = [
        "forgotten" if shard.content.fingerprint in gone else next(stored).status
        for shard in shards
    ]
    if revive:
        again = [index for index, status in enumerate(statuses) if status == "forgotten"]
        revived = store(log, [shards[index] for index in again], lane, revive=True)
        for index, captured in zip(again, revived, strict=True):
            statuses[index] = captured.status
    return statuses


def _withdrawn_elsewhere(log: Log, shards: Sequence[Prepared], lane: str) -> set[bytes]:
    """Return the fingerprints of the messages that were forgotten or retracted in another lane,
    and that this one lacks. Importing them here would carry them past that."""
    writable = (other for other in log.lanes.values() if other.role in (Role.WRITER, Role.ADMIN))
    ids = {
        id_in(other, shard.content.fingerprint): shard.content.fingerprint
        for other in writable
        if other.id_key and other.name != lane
        for shard in shards
        if shard.content.kind == "import"
    }
    gone = {ids[trail.id] for trail in log.reader.shards(list(ids)) if _is_withdrawn(trail)}
    here = {id_in(log.named(lane), fingerprint): fingerprint for fingerprint in gone}
    return gone - {here[identifier] for identifier in trails_of(log.named(lane), list(here))}


def _is_withdrawn(trail: Trail) -> bool:
    shard = merge(trail.entries)
    return bool(shard.retraction if shard else tombstones(trail.entries))
