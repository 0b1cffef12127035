"""Checking the index against the log."""

from functools import partial
from itertools import zip_longest

from lanes.index.documents import memory_in
from lanes.index.reader import Reader
from lanes.log.reader import Trail
from lanes.log.walking import Visitor
from lanes.search.types import ABSENT, RETRACTED
from lanes.storage import Storage
from lanes.system.database import DatabaseThread

_RECHECKED = 1000


async def search_problems(storage: Storage) -> list[str]:
    """This needs the index's own thread, so it goes in steps."""
    found = []
    for ids in await storage.on_index(lambda index: index.search.spans_to_check(index.db)):
        await storage.stand_aside()
        found += await storage.on_index(lambda index, ids: index.search.check(index.db, ids), ids)
    return list(dict.fromkeys(found))


async def misindexed(storage: Storage, thread: DatabaseThread, visit: Visitor) -> int:
    """Count the shards that the index lacks, invents or has in the wrong state.

    `visit` is given each shard on the way, to spare a second pass over the log.
    """
    expected = bytearray()
    await storage.visit_shards(partial(_note, expected), visit)
    await storage.catch_up()
    suspects = await thread.run(_differing, expected, await storage.survey(_indexed))
    if not (sample := suspects[:_RECHECKED]):
        return 0
    # Whatever was written during the pass differs too: only a shard that did not change counts.
    before = await storage.survey(_logged, sample)
    await storage.catch_up()
    indexed, after = await storage.survey(_indexed), await storage.peek(_logged, sample)
    states = zip(sample, before, after, strict=True)
    wrong = sum(was == now != sum(indexed[n : n + 1]) for n, was, now in states)
    return len(suspects) if wrong == len(sample) else wrong


def _logged(reader: Reader, numbers: list[int]) -> list[int]:
    trails = [trail for trail in reader.log.documents(numbers) if not trail.lane.membership.erasing]
    states = {trail.document: _state(trail) for trail in trails}
    return [states.get(number, ABSENT) for number in numbers]


def _state(trail: Trail) -> int:
    if (shard := memory_in(trail)) is None:
        return ABSENT
    return RETRACTED if shard.retraction else shard.sensitivity + 1


def _indexed(reader: Reader) -> bytes:
    return reader.search.shard_states(reader.db)


def _note(states: bytearray, trail: Trail) -> None:
    if trail.document >= len(states):
        states += bytes(trail.document + 1024 - len(states))
    states[trail.document] = _state(trail)


def _differing(one: bytearray, other: bytes) -> list[int]:
    return [n for n, (a, b) in enumerate(zip_longest(one, other, fillvalue=ABSENT)) if a != b]
