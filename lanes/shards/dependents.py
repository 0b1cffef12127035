"""Makes attachments and later parts share the fate of their message.

A device may store an outcome before it hears that its message was forgotten, and release 0.1.0
knows of no attachments. So each device looks for such shards when it has news of either.
"""

from collections.abc import Sequence

from lanes.index.reader import Reader
from lanes.intake.facts import message_of
from lanes.intake.prepare import POSITIONS_PER_RECORD, is_attachment
from lanes.log import erasure
from lanes.log.lanes import Log
from lanes.log.reader import Trail
from lanes.log.schema import last_row
from lanes.shards.copying import restated
from lanes.shards.forgetting import tombstone
from lanes.shards.writing import annotation, id_in, may_withdraw, trails_of, write_new
from protocol.entries import Content, Kind
from protocol.merge import Shard, merge, tombstones
from protocol.sealing import Plain


def suspects(reader: Reader) -> list[int]:
    """Return the shards that may have been left behind by their message."""
    return reader.search.left_behind(reader.db, POSITIONS_PER_RECORD)


def bring_into_line(log: Log, numbers: Sequence[int]) -> list[int]:
    """Withdraw these shards as their messages were. Return those that belong to no message."""
    independent, trails = [], log.reader.documents(numbers)
    for lane in log.lanes.values():
        if lane.id_key is None or lane.roster.contested or lane.membership.erasing:
            continue
        dependents = []
        for trail in trails:
            if trail.lane is lane and (shard := merge(trail.entries)):
                if (message := message_of(shard.content)) == shard.content.fingerprint:
                    independent.append(trail.document)
                elif may_withdraw(trail):
                    dependents.append((trail, shard, id_in(lane, message)))
        messages = trails_of(lane, [identifier for *_, identifier in dependents])
        at_once: list[Plain] = []
        braked: list[Plain] = []
        waiting = set(erasure.braked_rows(lane)) if messages else set()
        for trail, shard, identifier in dependents:
            if of_message := messages.get(identifier):
                is_braked = any(entry.row in waiting for entry in of_message.entries)
                (braked if is_braked else at_once).extend(_following(of_message, trail, shard))
        write_new(lane, at_once)
        if braked:  # The message's forget may be a thief's, and a rescue must bring back both.
            first_row = last_row(log.db) + 1
            write_new(lane, braked)
            erasure.brake_from(lane, first_row)
    return independent


def _following(of_message: Trail, trail: Trail, shard: Shard) -> list[Plain]:
    """Return the entries that do to a shard what was done to its message."""
    if (message := merge(of_message.entries)) is None:
        # A shard above the tombstone's generation was revived, perhaps just ahead of its message.
        is_reached = any(t.reaches(shard.capture) for t in tombstones(of_message.entries))
        return [tombstone(trail, shard)] if is_reached else []
    if not is_attachment(shard.content):
        return []
    entries = []
    if message.sensitivity > shard.sensitivity:
        entries.append(restated(trail, shard, shard.capture, trail.id))
        entries[0].sensitivity = message.sensitivity
    if message.retraction and not shard.retraction and message.retraction.reaches(shard.capture):
        entries.append(annotation(trail, shard, Kind.RETRACT, Content()))
    return entries
