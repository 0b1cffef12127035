"""Which generation an author gives a new entry.

A generation is a counter on each entry of a shard. A forget or retract applies to the entries whose
generation is no higher than its own, so a revival has to take a higher one.

Generations come in blocks called eras. An admin's tombstone takes the last generation of its era,
and only an admin's revival starts the next era. So the tombstone also covers every revival that a
writer made without knowing of it.
"""

from collections.abc import Sequence

from protocol.entries import Kind
from protocol.errors import NotAllowed
from protocol.facts import Role
from protocol.merge import Shard, Stored, tombstones

ERA = 2**16
LAST_GENERATION = 2**32 - 1


def of_forget(entries: Sequence[Stored], shard: Shard, author: bytes, role: Role | None) -> int:
    if role == Role.ADMIN:
        return max(entry.generation for entry in entries) | (ERA - 1)
    # A writer does not take the highest generation of all the entries, because a held entry could
    # then lift this writer's next revival into another era.
    return max([shard.generation, *(e.generation for e in entries if e.author == author)])


def of_revival(entries: Sequence[Stored], role: Role | None) -> int:
    verbs = [e for e in entries if e.kind in (Kind.FORGET, Kind.RETRACT) and e.role]
    generation = 1 + max((entry.generation for entry in verbs), default=0)
    if generation > LAST_GENERATION:
        raise NotAllowed("this shard cannot be revived: change its text, and capture that")
    if generation % ERA == 0 and role != Role.ADMIN:
        raise NotAllowed("a writer cannot revive this shard again: ask an admin")
    return generation


def of_annotation(entries: Sequence[Stored], shard: Shard, author: bytes) -> int:
    generation = max(shard.generation, forgotten_by(entries, author) + 1)
    # An admin's forget that turned out to be a writer's leaves the shard live, and ends its era.
    # What its author added in the next era would escape another admin's forget.
    if generation // ERA > shard.generation // ERA:
        raise NotAllowed(
            "this device forgot that shard as it was losing the admin's role, and cannot add to "
            "it: use another device"
        )
    return generation


def forgotten_by(entries: Sequence[Stored], author: bytes) -> int:
    """Return the generation of the author's tombstone, or -1 if it has none.

    A writer's tombstone can leave a shard live, and still erases what that writer adds to it.
    """
    return next(
        (forget.generation for forget in tombstones(entries) if forget.author == author), -1
    )
