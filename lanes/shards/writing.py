"""Capturing a shard, and adding to it."""

from collections.abc import Sequence

from msgspec import structs

from lanes.intake.drafts import Prepared
from lanes.intake.facts import MESSAGE, message_of
from lanes.intake.prepare import ATTACHMENTS, attachment_fingerprint, is_attachment
from lanes.intake.redaction.spans import MARKER_START
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import LogReader, Trail
from lanes.shards.results import Captured, Status
from protocol import generations
from protocol.entries import Content, Kind, Sensitivity
from protocol.errors import NotAllowed
from protocol.facts import Role
from protocol.merge import NO_EXPIRY, Shard, merge, time_precedence, tombstones
from protocol.primitives import digest, encode
from protocol.sealing import Plain, shard_id

OPERATION_BYTES = 12


def trails_of(lane: Lane, ids: Sequence[bytes]) -> dict[bytes, Trail]:
    return {trail.id: trail for trail in LogReader(lane.db, {lane.number: lane}).shards(ids)}


def id_in(lane: Lane, fingerprint: bytes) -> bytes:
    if lane.id_key is None:
        raise NotAllowed(f"this device has not been given the keys of lane {lane.name}")
    return shard_id(lane.id_key, fingerprint)


def write_new(lane: Lane, entries: Sequence[Plain]) -> None:
    """Stamp each entry with the time and an operation id of its own, and write them."""
    now, random = lane.world.now(), lane.world.entropy(OPERATION_BYTES * len(entries))
    for start, entry in zip(range(0, len(random), OPERATION_BYTES), entries, strict=True):
        entry.content.operation = random[start : start + OPERATION_BYTES]
        entry.content.time = now
    lane.write(entries)


def capture(lane: Lane, shards: Sequence[Prepared], revive: bool = False) -> list[Captured]:
    lane.require_in_use(Role.WRITER, "write")
    ids = [id_in(lane, shard.content.fingerprint) for shard in shards]
    first_place = {identifier: index for index, identifier in reversed([*enumerate(ids)])}
    captured: dict[int, Captured] = {}
    # Repeats within the batch wait for a second pass, when they are ordinary duplicates.
    repeats = [index for index, identifier in enumerate(ids) if first_place[identifier] != index]
    for indexes in filter(None, (sorted(first_place.values()), repeats)):
        known = trails_of(lane, [ids[index] for index in indexes])
        entries = []
        for index in indexes:
            identifier, new = ids[index], shards[index]
            trail = known.get(identifier)
            shard = merge(trail.entries) if trail else None
            if trail and shard and (new.is_closed or (tombstones(trail.entries) and not revive)):
                new = _with_stored_text(shard, new)
            status, generation = _decide(lane, trail, shard, new, revive)
            retracted = bool(shard and shard.retraction and not revive)
            captured[index] = Captured(identifier, status, retracted)
            if generation is not None:
                clear = (Kind.CAPTURE, identifier, generation, new.sensitivity)
                entries.append(Plain(*clear, new.title, new.tags, new.content))
        write_new(lane, entries)
    return [captured[index] for index in range(len(ids))]


def store(log: Log, shards: Sequence[Prepared], lane: str, revive: bool = False) -> list[Captured]:
    """Capture these shards, with the amendments that an export gave them."""
    captured = capture(log.named(lane), shards, revive)
    _restore_notes(log.named(lane), shards)
    return captured


def revise(log: Log, trail: Trail, shard: Shard, kind: Kind, content: Content) -> None:
    lane = log.replica_of(trail)
    until = shard.content.valid_until
    has_expired = until is not None and until <= lane.world.now()
    if kind == Kind.VERIFY and content.valid_until is None and has_expired:
        content.valid_until = NO_EXPIRY  # What is still true has not expired.
    entries = [annotation(trail, shard, kind, content)]
    if kind == Kind.RETRACT:
        require_reach(lane, trail, "retract")
        standing = [each for each in attachments_of(lane, shard) if not each[1].retraction]
        entries += (annotation(*each, kind, Content()) for each in standing)
    write_new(lane, entries)


def annotation(trail: Trail, shard: Shard, kind: Kind, content: Content) -> Plain:
    content.fingerprint = shard.content.fingerprint
    generation = generations.of_annotation(trail.entries, shard, trail.lane.identity.public)
    return Plain(kind, trail.id, generation, shard.sensitivity, "", (), content)


def require_reach(lane: Lane, trail: Trail, verb: str) -> None:
    """A writer's retract and forget reach only its own entries."""
    lane.require(Role.WRITER, verb)
    if not may_withdraw(structs.replace(trail, lane=lane)):
        raise NotAllowed(
            f"cannot {verb} {trail.id.hex()[:8]}: another device wrote it, and in lane "
            f"{lane.name} this device is a writer. Ask an admin"
        )


def may_withdraw(trail: Trail) -> bool:
    lane = trail.lane
    own = (e.kind == Kind.CAPTURE and e.author == lane.identity.public for e in trail.entries)
    return lane.role == Role.ADMIN or (lane.role == Role.WRITER and any(own))


def next_generation(trail: Trail) -> int:
    return generations.of_revival(trail.entries, trail.lane.role)


def attachments_of(lane: Lane, part: Shard) -> list[tuple[Trail, Shard]]:
    """Return those attachments of this part's message that this device may retract."""
    if part.content.kind != MESSAGE or is_attachment(part.content):
        return []
    message = message_of(part.content)
    ids = [id_in(lane, attachment_fingerprint(message, n)) for n in range(ATTACHMENTS)]
    shards = [(t, merge(t.entries)) for t in trails_of(lane, ids).values() if may_withdraw(t)]
    return [(trail, shard) for trail, shard in shards if shard]


def _with_stored_text(shard: Shard, new: Prepared) -> Prepared:
    """Return a capture that cannot change what the shard says, though it may relabel it.

    A live shard with a tombstone may be a redacted copy, and its source still has the old text.
    """
    old, given = shard.content, new.content
    content = structs.replace(
        old,
        origin="",
        event_time=given.event_time,
        estimated=given.estimated,
        valid_until=given.valid_until,
        utility=given.utility,
    )
    if _names_project_better(given, old) and MARKER_START not in old.project:
        content.domain, content.project = given.domain, given.project
    tags = tuple(shard.tags) if given.kind == MESSAGE else new.tags
    sensitivity = Sensitivity(max(new.sensitivity, shard.sensitivity))
    return structs.replace(
        new, title=shard.title, tags=tags, sensitivity=sensitivity, content=content
    )


def _decide(
    lane: Lane, trail: Trail | None, shard: Shard | None, new: Prepared, revive: bool
) -> tuple[Status, int | None]:
    """Return the status, and the generation to write under if anything is to be written."""
    if new.is_closed and not shard:
        return "forgotten", None
    if trail is None:
        return "created", 0
    forgets = tombstones(trail.entries)
    if shard and not (revive and shard.retraction):
        own_forget = generations.forgotten_by(trail.entries, lane.identity.public)
        writes = _changes(shard, new) and shard.generation > own_forget
        return "duplicate", shard.generation if writes else None
    if not shard and not forgets:
        return "created", 0
    if not revive:
        return "forgotten", None
    if shard:
        require_reach(lane, trail, "revive")
    elif any(tombstone.role == Role.ADMIN for tombstone in forgets):
        lane.require(Role.ADMIN, "revive what an admin forgot")
    return "created", next_generation(trail)


def _changes(shard: Shard, new: Prepared) -> bool:
    old, content = shard.content, new.content
    return (
        new.sensitivity > shard.sensitivity
        or content.length > old.length
        or (content.event_time is not None and time_precedence(content) < time_precedence(old))
        or not set(new.tags) <= set(shard.tags)
        or content.valid_until not in (None, old.valid_until)
        or content.utility not in (None, old.utility)
        or _names_project_better(content, old)
    )


def _names_project_better(new: Content, old: Content) -> bool:
    """Release 0.1.0 stored the messages of all folders of one name under `local/NAME`."""
    if new.kind != "import" or old.domain != f"local/{old.project}":
        return False
    is_a_guess = new.domain.startswith("local/") and new.project != old.project
    return new.domain not in ("", old.domain) and not is_a_guess


def _restore_notes(lane: Lane, shards: Sequence[Prepared]) -> None:
    """A note keeps its time. Its operation id follows from it, so two devices add it once."""
    notes = {id_in(lane, shard.content.fingerprint): shard.notes for shard in shards if shard.notes}
    entries = []
    for trail in trails_of(lane, list(notes)).values():
        if shard := merge(trail.entries):
            present = {(n.opened.content.body, n.opened.content.time) for n in shard.amendments}
            for text, time in dict.fromkeys(notes[trail.id]):
                if (text, time) not in present:
                    operation = digest(b"note", encode((text, time)), trail.id, OPERATION_BYTES)
                    content = Content(operation, time, body=text)
                    entries.append(annotation(trail, shard, Kind.AMEND, content))
    lane.write(entries)
