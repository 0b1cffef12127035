"""Copying shards between lanes, with their times, history and tombstones.

One operation serves the first pairing, `share` and `lane fork`. Entries keep their operation ids,
so it is safe to interrupt and repeat.
"""

from collections.abc import Callable, Sequence

from msgspec import structs

from lanes.index.documents import RULES
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import Trail
from lanes.shards.results import Captured, Status
from lanes.shards.writing import id_in, trails_of
from protocol.entries import CARRIED, Kind
from protocol.facts import Role
from protocol.generations import ERA
from protocol.merge import Shard, Stored, in_effect, merge, tombstones
from protocol.sealing import Plain


def copy(trails: Sequence[Trail], target: Lane, links: bool = True) -> list[Captured]:
    """Return an outcome for each live shard. Sharing leaves out the links, which name other
    shards, and the tombstones, which would erase what others wrote in the target."""
    target.require(Role.WRITER, "write")
    left_out = () if links else (Kind.LINK, Kind.FORGET)
    sources = []
    for trail in trails:
        shard = merge(trail.entries)
        entries = [e for e in carried(trail, shard) if e.kind not in left_out]
        if not links:  # Rules that a colleague wrote must never reach the personal lane.
            entries = [e for e in entries if e.opened.content.kind != RULES]
        if entries:
            fingerprint = entries[0].opened.content.fingerprint
            sources.append((id_in(target, fingerprint), trail, shard, entries))
    known = trails_of(target, [identifier for identifier, *_ in sources])
    outcomes, copies, learned = [], [], []
    for identifier, trail, shard, entries in sources:
        status: Status = "created"
        present = known.get(identifier)
        if not links:
            entries = _in_era_of(merge(present.entries) if present else None, entries)
        if present:
            status, entries = _not_yet_in(present, entries)
        copies += [restated(trail, shard, entry, identifier) for entry in entries]
        learned += [entry.learned for entry in entries]
        if shard:
            outcomes.append(Captured(identifier, status))
    target.write(copies, learned)
    return outcomes


def share(
    log: Log, numbers: Sequence[int], lane: str, fits: Callable[[Shard], bool]
) -> list[Captured]:
    """The shards are read again, since one may have been forgotten or made private meanwhile."""
    trails = [t for t in log.reader.documents(numbers) if (s := merge(t.entries)) and fits(s)]
    return copy(trails, log.named(lane), links=False)


def carried(trail: Trail, shard: Shard | None) -> list[Stored]:
    """Return the entries to copy. The copies all have one author, so a retract or forget that
    did not reach the shard here would reach it there, and must stay behind."""
    if shard and len(trail.entries) == 1:
        return trail.entries
    entries = in_effect(trail.entries)
    if shard is None:
        return [entry for entry in entries if entry.kind == Kind.FORGET]
    oldest = min(entry.generation for entry in entries if entry.kind != Kind.FORGET)

    def counts(entry: Stored) -> bool:
        if entry.kind == Kind.FORGET:
            return entry.generation < oldest
        if entry.kind == Kind.RETRACT:
            return shard.retraction is not None or entry.generation < shard.generation
        return entry.kind != Kind.AMEND

    return sorted([*filter(counts, entries), *shard.amendments], key=lambda entry: entry.rank)


def restated(trail: Trail, shard: Shard | None, entry: Stored, identifier: bytes) -> Plain:
    """Return the entry as this device will sign it. Each capture takes the body that won."""
    plain = entry.opened
    content = structs.replace(plain.content)
    if content.origin or entry.author != trail.lane.identity.public:
        content.origin = trail.device(entry)
    if shard and entry.kind == Kind.CAPTURE:
        content.body, content.length = shard.content.body, shard.content.length
        content.extra = shard.content.extra
    sensitivity = shard.sensitivity if shard and entry.kind == Kind.CAPTURE else plain.sensitivity
    sensitivity = CARRIED if entry.kind == Kind.FORGET else sensitivity
    # Release 0.1.0 put the project into an import's title, which a keeper can read.
    title = content.agent if plain.title == f"{content.agent} · {content.project}" else plain.title
    return Plain(plain.kind, identifier, plain.generation, sensitivity, title, plain.tags, content)


def _in_era_of(live: Shard | None, entries: Sequence[Stored]) -> list[Stored]:
    """A revival in its own lane must not lift a shared shard over a tombstone in the other."""
    start, moved = live.generation // ERA * ERA if live else 0, []
    for entry in entries:
        generation = start + entry.generation % ERA
        plain = structs.replace(entry.opened, generation=generation)
        moved.append(structs.replace(entry, generation=generation, plain=plain))
    return moved


def _not_yet_in(present: Trail, entries: Sequence[Stored]) -> tuple[Status, list[Stored]]:
    forgets = tombstones(present.entries)
    forgotten = max((tombstone.generation for tombstone in forgets), default=-1)
    operations = {e.plain.content.operation for e in present.entries if e.plain and e.role}
    new = [
        entry
        for entry in entries
        if entry.generation > forgotten and entry.opened.content.operation not in operations
    ]
    if merge(present.entries):
        return "duplicate", new
    if present.lane.role != Role.ADMIN and any(
        tombstone.role == Role.ADMIN for tombstone in forgets
    ):
        return "forgotten", []
    return "created" if any(entry.kind == Kind.CAPTURE for entry in new) else "forgotten", new
