"""Lanes at a glance: their counts, and what in them waits for a decision."""

from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec import Struct

from lanes.index.reader import Reader
from lanes.index.views import moment
from lanes.log.lane import NEVER, Lane
from lanes.log.past import suggest, time_of
from lanes.log.reader import LogReader
from lanes.system.database import Connection, column, value
from protocol import recovery
from protocol.entries import Kind, Sensitivity
from protocol.envelopes import read_header
from protocol.facts import Accept, Admit, Fact, Forked, Revoke, Role, SetRole, printable
from protocol.merge import merge
from protocol.roster import Roster

SAMPLES, SAMPLE_CHARS = 3, 240


class Harm(Struct):
    """The options for a fork that goes back to before the first sign of a theft."""

    suspects: list[str]
    as_of: str  # This is a time, or a mark such as `@12` if the clock was set back.


class OthersFork(Struct):
    device: str
    without: list[str]


class LaneSummary(Struct, kw_only=True):
    name: str
    id: str
    role: str  # or `joining`, or `removed`
    members: int  # These are devices, so a recovery key is not counted.
    shards: int  # live and readable here, so none on a keeper
    entries: int
    heads: list[str]
    held: int  # envelopes
    missing: int  # payloads
    unreadable: int  # entries
    pending_forgets: int
    contested: bool
    hidden: bool = False
    readable: bool = True  # This device has the lane's first key.
    was_admin: bool = False
    declined: int = 0  # These held envelopes are left out of `held`.
    forgets_wait: bool = False  # None of the pending forgets will erase by itself.
    contested_by: list[str] = []
    removed_by: list[str] = []
    late_revokes: list[tuple[str, str]] = []  # Each is the author, and the member it names.
    harm: Harm | None = None
    forks: list[OthersFork] = []
    forked_to: str | None = None
    left_behind: list[str] = []  # These members are not in the fork that took the lane's place.
    recovery_keys: int = 0
    only_key: bool = False  # No other device can read the lane, and no recovery key is in it.
    recovery_revoked: bool = False  # Its recovery key was put out, and not replaced.
    shares_key: bool = False
    original: str | None = None  # This device is a copy of that member, and has not met it since.


class Summary(Struct, kw_only=True):
    shards: int  # live
    unindexed: int
    unembedded: int
    lanes: list[LaneSummary]


class HeldEnvelope(Struct):
    id: str
    device: str
    learned_time: datetime
    entries: int
    forgets: int
    facts: list[str]  # how it would change the roster
    samples: list[str] = []
    declined: bool = False
    stored: bool = True  # A late revoke may be known only by a notice, which cannot be accepted.


def summarise(reader: Reader, lanes: Iterable[Lane]) -> Summary:
    unindexed = reader.index.backlog(reader.log.db)
    every = list(lanes)
    log, shards = reader.log.db, reader.search.counts(reader.db)

    def of(lane: Lane) -> LaneSummary:
        heads = "SELECT id FROM head CROSS JOIN envelope ON number = envelope WHERE head.lane = ?"
        braked = "SELECT count(DISTINCT tombstone) FROM doomed WHERE due > ? AND lane = ?"
        missing = value(log, "SELECT count(*) FROM missing WHERE lane = ?", lane.number)
        locked = value(reader.db, "SELECT count(*) FROM locked WHERE lane = ?", lane.number)
        roster, me, declined = lane.roster, lane.identity.public, set(lane.membership.declined)
        query = "SELECT id FROM held CROSS JOIN envelope ON number = envelope WHERE held.lane = ?"
        held = set(column(log, query, lane.number))
        timed = "SELECT 1 FROM doomed WHERE due > ? AND due < ? AND lane = ? LIMIT 1"
        pending = value(log, braked, lane.world.now(), lane.number)
        removers = {
            e.author for found in (roster.revokes, roster.noticed) for e in found.get(me, ())
        }
        parties = {party for key, e in roster.contests for party in (key, e.author)}
        late = {(e.author, key) for key, e in roster.late_revokes if e.id not in declined}
        codes, original = recovery.in_force(roster), lane.membership.original
        readers = {key for key, member in lane.others.items() if member.role > Role.KEEPER}
        ousted = roster.recovery_keys - recovery.retired(roster)
        return LaneSummary(
            name=lane.name,
            id=lane.id.hex(),
            role=lane.role_name,
            members=len(lane.roster.devices),
            shards=shards.get(lane.number, 0),
            entries=lane.entries,
            heads=sorted(head.hex() for head in column(log, heads, lane.number)),
            held=len(held - declined),
            missing=missing,
            unreadable=max(locked - missing, 0),
            pending_forgets=pending,
            contested=roster.contested,
            hidden=lane.membership.hidden,
            readable=lane.id_key is not None,
            was_admin=me in roster.standing,
            declined=len(held & declined),
            forgets_wait=pending > 0
            and not value(log, timed, lane.world.now(), NEVER, lane.number),
            contested_by=_handles(roster, parties),
            removed_by=_handles(roster, removers - {me}),
            late_revokes=sorted((roster.handle_of(by), roster.handle_of(key)) for by, key in late),
            harm=harm_in(log, lane),
            forks=[
                OthersFork(roster.name_of(key), _handles(roster, without))
                for key, without in forks_in(lane).items()
            ],
            forked_to=lane.membership.forked_to,
            left_behind=sorted(map(roster.name_of, left_behind(lane, every))),
            recovery_keys=len(codes),
            only_key=lane.role == Role.ADMIN and not codes and readers <= {original},
            recovery_revoked=bool(ousted) and not codes,
            shares_key=lane.membership.shares_key,
            original=roster.handle_of(original) if original and original in lane.others else None,
        )

    found, unembedded = [*map(of, every)], reader.search.unembedded(reader.db)
    live = sum(lane.shards for lane in found if not lane.hidden)
    return Summary(shards=live, unindexed=unindexed, unembedded=unembedded, lanes=found)


def harm_in(db: Connection, lane: Lane, named: Collection[bytes] = ()) -> Harm | None:
    if (found := suggest(db, lane, named)) is None:
        return None
    time = time_of(db, lane, found.until)
    as_of = f"@{found.until}" if time is None else moment(time).isoformat().replace("+00:00", "Z")
    return Harm(_handles(lane.roster, found.suspects), as_of)


def forks_in(lane: Lane) -> dict[bytes, set[bytes]]:
    """Return the other members that have forked the lane, each with those whom it left out."""
    roster, me = lane.roster, lane.identity.public
    return {
        envelope.author: (set(fact.without) & roster.ever_admitted.keys()) - {me}
        for envelope, fact in roster.facts(Forked)
        if envelope.author != me and envelope.author in roster.members
    }


def left_behind(lane: Lane, every: Iterable[Lane]) -> set[bytes]:
    """Return the members that this device's fork parted from it. A device has a new key in each
    lane, so one that has followed is known by its name."""
    if (name := lane.membership.forked_to) is None:
        return set()
    followed = {device for new in every if new.name == name for device in _newcomers(new)}
    own = (fact for e, fact in lane.roster.facts(Forked) if e.author == lane.identity.public)
    shut_out = {lane.identity.public, *(key for fact in own for key in fact.without)}
    if lane.membership.merged_into:
        shut_out |= forks_in(lane).keys()
    return {key for key, m in lane.others.items() if m.name not in followed} - shut_out


def _newcomers(lane: Lane) -> set[str]:
    """Return the names of those admitted after this device. An earlier one may be a namesake."""
    admits = [(envelope.number, fact.member) for envelope, fact in lane.roster.facts(Admit)]
    own = max((number for number, key in admits if key == lane.identity.public), default=0)
    return {lane.others[key].name for number, key in admits if number > own and key in lane.others}


def held_envelopes(lane: Lane) -> list[HeldEnvelope]:
    roster, declined = lane.roster, set(lane.membership.declined)
    query = """SELECT id, learned, first_row, header FROM held
        CROSS JOIN envelope ON number = envelope WHERE held.lane = ? ORDER BY envelope"""
    stated = {envelope.id: envelope.facts for envelope in roster.envelopes}
    found = []
    for identifier, learned, first_row, data in lane.db.execute(query, (lane.number,)).fetchall():
        header = read_header(data)
        forgets = sum(entry.kind == Kind.FORGET for entry in header.entries)
        who = (identifier.hex(), roster.name_of(header.author), moment(learned))
        facts = _in_words(roster, stated.get(identifier, ()))
        samples = _samples(lane, range(first_row, first_row + min(len(header.entries), SAMPLES)))
        entries, is_declined = len(header.entries), identifier in declined
        found.append(HeldEnvelope(*who, entries, forgets, facts, samples, is_declined))
    for notice in (notice for notice in roster.notices if notice.id in roster.late):
        who = (notice.id.hex(), roster.name_of(notice.author), moment(notice.learned))
        facts = _in_words(roster, notice.facts)
        found.append(HeldEnvelope(*who, 0, 0, facts, [], notice.id in declined, stored=False))
    return found


def _in_words(roster: Roster, facts: Iterable[Fact]) -> list[str]:
    def role(of: Role) -> str:
        return of.name.lower()

    said = []
    for fact in facts:
        if isinstance(fact, Admit):
            said.append(f"admits {printable(fact.device)} as {role(fact.role)}")
        elif isinstance(fact, Revoke):
            said.append(f"revokes {roster.name_of(fact.member)}")
        elif isinstance(fact, SetRole):
            said.append(f"changes the role of {roster.name_of(fact.member)} to {role(fact.role)}")
        elif isinstance(fact, Accept):
            said.append("accepts other envelopes")
    return said


def _samples(lane: Lane, rows: range) -> list[str]:
    """Describe these entries. One with no text of its own is shown by its shard's."""
    samples = []
    for trail in LogReader(lane.db, {lane.number: lane}).touched_by(rows):
        shard = merge(trail.entries)
        is_secret = any(entry.sensitivity >= Sensitivity.SECRET for entry in trail.entries)
        for entry in trail.entries:
            if entry.row in rows and entry.plain and entry.kind in tuple(Kind):
                text = entry.plain.content.body or (shard.content.body if shard else "")
                shown = "(secret)" if is_secret else " ".join(text[:SAMPLE_CHARS].split())
                samples.append(f"{Kind(entry.kind).name.lower()}: {shown}")
    return samples


def _handles(roster: Roster, keys: Iterable[bytes]) -> list[str]:
    return sorted(map(roster.handle_of, keys))
