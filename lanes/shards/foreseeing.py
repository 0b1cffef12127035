"""What a roster change or a fork would do to the shards, worked out before it is done."""

from collections.abc import Sequence

from msgspec import Struct

from lanes.log.lane import Lane
from lanes.log.past import Past
from lanes.log.reader import LogReader, Trail
from lanes.system.database import column
from protocol.facts import Fact
from protocol.merge import Shard, merge
from protocol.roster import NOT_STORED, Roster, RosterEnvelope

SAMPLES = 5
STEP_ROWS = 500


class Group(Struct):
    ids: set[bytes] = set()
    samples: list[tuple[Trail, Shard]] = []

    def add(self, trail: Trail, shard: Shard) -> None:
        if trail.id not in self.ids and len(self.samples) < SAMPLES:
            self.samples.append((trail, shard))
        self.ids.add(trail.id)


class Difference:
    def __init__(self) -> None:
        self.lost, self.gained, self.changed = Group(), Group(), Group()

    def compare(self, present: Sequence[Trail], foreseen: Sequence[Trail]) -> None:
        for now, then in zip(present, foreseen, strict=True):
            before, after = merge(now.entries), merge(then.entries)
            if before and not after:
                self.lost.add(now, before)
            elif after and not before:
                self.gained.add(then, after)
            elif before and after and _appearance(before) != _appearance(after):
                # A sample must not show what is secret on either side.
                after.sensitivity = max(before.sensitivity, after.sensitivity)
                self.changed.add(then, after)


def of_facts(lane: Lane, facts: Sequence[Fact]) -> Difference:
    """A new envelope descends from all that is here, so it can change only what is now held."""
    roster = lane.roster
    stated = RosterEnvelope(NOT_STORED, b"", lane.identity.public, NOT_STORED, facts)

    def ancestry(number: int) -> int:
        return -1 if number == NOT_STORED else roster.ancestry(number)

    foreseen = Roster([*roster.envelopes, stated], ancestry, roster.settled)
    query = """SELECT row FROM held CROSS JOIN envelope ON number = held.envelope
        CROSS JOIN entry ON row >= first_row AND row < first_row + entries WHERE held.lane = ?"""
    rows, difference = column(lane.db, query, lane.number), Difference()
    readers = [LogReader(lane.db, {lane.number: lane}, judge) for judge in (roster, foreseen)]
    for start in range(0, len(rows), STEP_ROWS):
        difference.compare(*(r.touched_by(rows[start : start + STEP_ROWS]) for r in readers))
    return difference


def compare_some(lane: Lane, past: Past, difference: Difference, after_row: int) -> int | None:
    """Compare the next rows with what a fork takes. Return the last row, or None when done."""
    reader = LogReader(lane.db, {lane.number: lane})
    if (span := reader.span_after(after_row, STEP_ROWS)) is None:
        return None
    taken = [past.undo(trail) for trail in past.reader(lane.db).touched_between(*span)]
    difference.compare(reader.touched_between(*span), taken)
    return span[1]


def _appearance(shard: Shard) -> object:
    notes = [note.row for note in shard.amendments]
    labels = (shard.title, sorted(shard.tags), shard.sensitivity, shard.content.valid_until)
    return shard.content.body, labels, notes, shard.retraction is None
