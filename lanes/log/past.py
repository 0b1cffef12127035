"""What a fork takes from its lane, when hostile members have been in it.

All that a node held at some moment is a valid lane, whatever was signed later. So a fork judges
the log by the order in which it arrived here, which no other device can change:

- With a moment alone, it takes what had arrived by then.
- With a moment and suspects, it also takes what the others have written since.
- With suspects alone, it lets them add shards and notes, but not hide or change any.
"""

from collections.abc import Collection

from msgspec import Struct, structs

from lanes.log.lane import Lane
from lanes.log.reader import LogReader, Trail
from lanes.system.database import Connection, value
from protocol.entries import Kind
from protocol.facts import Accept, Admit, Revoke, Role, SetRole
from protocol.merge import Stored, merge
from protocol.roster import Roster, RosterEnvelope

DAY = 86_400_000_000
_ONLY_ADDING = (Kind.AMEND, Kind.LINK, Kind.MARK)


class Past:
    """A lane as it would be without some members, or without what arrived after some envelope."""

    def __init__(self, lane: Lane, without: Collection[bytes], until: int | None) -> None:
        self._lane, self._until = lane, until
        self.suspects = _with_invited(lane, without, until or 0)
        self._doubted: set[bytes] = set()  # These are members' keys and envelopes' ids.
        roster = lane.roster
        if until is not None:
            kept = [e for e in roster.envelopes if self._includes(e.author, e.number)]
            roster = Roster(kept, roster.ancestry, roster.settled)
        elif without:
            self._doubted = self.suspects | _helped_by(roster, self.suspects)
            roster = self._without_backdating(roster)
        self.roster = roster

    def reader(self, db: Connection) -> LogReader:
        return LogReader(db, {self._lane.number: self._lane}, self)

    def role_in(self, author: bytes, number: int, envelope_id: bytes) -> Role | None:
        included = self._includes(author, number)
        return self.roster.role_in(author, number, envelope_id) if included else None

    def undo(self, trail: Trail) -> Trail:
        """Leave out the entries by which the suspects hid or changed this shard."""
        if not self._doubted or len(trail.entries) == 1:
            return trail
        kept: list[Stored] = []
        is_live = False
        for entry in trail.entries:
            is_trusted = self._doubted.isdisjoint((entry.author, entry.rank[1]))
            is_first = entry.kind == Kind.CAPTURE and entry.plain and not is_live
            if is_trusted or is_first or entry.kind in _ONLY_ADDING:
                kept.append(entry)
                if entry.kind == (Kind.FORGET if is_live else Kind.CAPTURE):
                    is_live = merge(kept) is not None
        # If the text is gone, the tombstone is still needed to keep a rescan from restoring it.
        return structs.replace(trail, entries=kept) if is_live else trail

    def _includes(self, author: bytes, number: int) -> bool:
        if self._until is None or number <= self._until:
            return True
        return bool(self.suspects) and author not in self.suspects

    def _without_backdating(self, roster: Roster) -> Roster:
        """A hostile revoke or change of role is taken to follow all that had arrived before it."""
        own = Revoke(self._lane.identity.public)
        hostile = {
            e.number for e in roster.envelopes if e.author in self.suspects or own in e.facts
        }

        def ancestry(number: int) -> int:
            return (2 << number) - 1 if number in hostile else roster.ancestry(number)

        return Roster(roster.envelopes, ancestry, roster.settled)


class Suggestion(Struct):
    """Who may have harmed a lane, and the last envelope that arrived before they began."""

    suspects: list[bytes]
    until: int


def suggest(db: Connection, lane: Lane, named: Collection[bytes] = ()) -> Suggestion | None:
    """The signs are a contest, a revoke of this device, and forgets that met the brake. The harm is
    taken to begin with the suspects' first forget, retract or removal in the day before."""
    roster, me = lane.roster, lane.identity.public
    against_me = [*roster.revokes.get(me, ()), *roster.noticed.get(me, ())]
    hostile = [*against_me, *(envelope for _, envelope in roster.contests)]
    hostile += [e for _, f in roster.contests for e in roster.revokes.get(f.author, ())]
    signs = [(e.number, e.author, e.learned) for e in hostile]
    query = """SELECT min(number), author, envelope.learned FROM doomed CROSS JOIN entry
        ON entry.row = tombstone CROSS JOIN envelope ON number = envelope
        WHERE due > 0 AND doomed.lane = ? GROUP BY author"""
    signs += db.execute(query, (lane.number,)).fetchall()
    allies = _with_invited(lane, named, 0)
    signs = [sign for sign in signs if sign[1] != me and (not named or sign[1] in allies)]
    if not signs:
        return None
    first, _, learned = min(signs)
    suspects = sorted({author for _, author, _ in signs} & roster.ever_admitted.keys())
    query = f"""SELECT min(number) FROM envelope WHERE lane = ? AND author = ? AND learned > ?
        AND EXISTS (SELECT 1 FROM entry WHERE row >= first_row AND row < first_row + entries
            AND kind IN ({Kind.FORGET:d}, {Kind.RETRACT:d}))"""
    starts = [value(db, query, lane.number, key, learned - DAY) for key in suspects]
    starts += [
        e.number
        for e in roster.envelopes
        if e.author in suspects
        and e.learned > learned - DAY
        and any(isinstance(fact, Revoke | SetRole) for fact in e.facts)
    ]
    query = "SELECT max(number) FROM envelope WHERE lane = ? AND number < ?"
    until = value(db, query, lane.number, min(filter(None, (first, *starts))))
    return Suggestion(suspects, until) if until else None


def last_arrived_by(db: Connection, lane: Lane, time: int) -> int | None:
    query = "SELECT max(number) FROM envelope WHERE lane = ? AND learned <= ?"
    number: int | None = value(db, query, lane.number, time)
    return number


def time_of(db: Connection, lane: Lane, number: int) -> int | None:
    """Return a time that selects this envelope, in whole seconds if that will do. There is none
    if this device's clock has since been set back."""
    learned: int = value(db, "SELECT learned FROM envelope WHERE number = ?", number)
    times = (-(-learned // 1_000_000) * 1_000_000, learned)
    return next((time for time in times if last_arrived_by(db, lane, time) == number), None)


def _first_admits(roster: Roster) -> dict[bytes, tuple[RosterEnvelope, Admit]]:
    """Return the admit of each key that arrived first. The founder has none."""
    found: dict[bytes, tuple[RosterEnvelope, Admit]] = {}
    for envelope, admit in sorted(roster.facts(Admit), key=lambda pair: pair[0].number):
        inviter = roster.ever_admitted.get(envelope.author)
        if inviter and inviter.role == Role.ADMIN and admit.member != roster.envelopes[0].author:
            found.setdefault(admit.member, (envelope, admit))
    return found


def _with_invited(lane: Lane, suspects: Collection[bytes], after: int) -> set[bytes]:
    """Add the keys that the suspects invited, since a thief can make itself any number."""
    found = set(suspects)
    for key, (envelope, _) in _first_admits(lane.roster).items():
        if envelope.author in found and envelope.number > after and key != lane.identity.public:
            found.add(key)
    return found


def _helped_by(roster: Roster, suspects: Collection[bytes]) -> set[bytes]:
    """Return the envelopes that the suspects accepted, and the keys whose old entries they gave a
    longer reach, by admitting them again or by overriding their leaving."""
    first = _first_admits(roster)
    left = {f.member for e, f in roster.facts(Revoke) if f.member == e.author}
    helped: set[bytes] = set()
    for fact in (f for e in roster.envelopes if e.author in suspects for f in e.facts):
        match fact:
            case Accept(envelopes):
                helped.update(envelopes)
            case Admit(key, role) if key in first and role > first[key][1].role:
                helped.add(key)
            case Revoke(key) if key in left:
                helped.add(key)
    return helped
