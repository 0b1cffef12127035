"""Which generation an author gives a new entry.

Generations come in eras. An admin's tombstone takes the last of its era, and only an admin's
revival starts the next. So it reaches every revival that was written without knowing of it.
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
    # Not the highest of all: a held entry would lift this writer's revival into another era.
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
    return min(max(shard.generation, forgotten_by(entries, author) + 1), LAST_GENERATION)


def forgotten_by(entries: Sequence[Stored], author: bytes) -> int:
    """A writer's tombstone can leave a shard live, and still kills what that writer adds to it."""
    return next((grave.generation for grave in tombstones(entries) if grave.author == author), -1)
