"""Lanes at a glance: their counts, and what in them waits for a decision."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from lanes.index.reader import Reader
from lanes.index.views import moment
from lanes.log.lane import Lane
from lanes.system.database import column, value
from protocol.entries import Kind
from protocol.envelopes import facts_of, read_header
from protocol.facts import Admit, Key, Revoke


class LaneSummary(Struct, kw_only=True):
    name: str
    id: str
    role: str  # or `joining`, or `removed`
    members: int
    shards: int  # live and readable here, so none on a keeper
    entries: int
    heads: list[str]
    held: int  # envelopes
    missing: int  # payloads
    unreadable: int  # entries
    pending_forgets: int
    contested: bool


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


def summarise(reader: Reader, lanes: Iterable[Lane]) -> Summary:
    unindexed = reader.index.backlog(reader.log.db)
    log, shards = reader.log.db, reader.search.counts(reader.db)

    def of(lane: Lane) -> LaneSummary:
        heads = "SELECT id FROM head CROSS JOIN envelope ON number = envelope WHERE head.lane = ?"
        braked = "SELECT count(DISTINCT tombstone) FROM doomed WHERE due > ? AND lane = ?"
        missing = value(log, "SELECT count(*) FROM missing WHERE lane = ?", lane.number)
        locked = value(reader.db, "SELECT count(*) FROM locked WHERE lane = ?", lane.number)
        return LaneSummary(
            name=lane.name,
            id=lane.id.hex(),
            role=lane.role_name,
            members=len(lane.roster.members),
            shards=shards.get(lane.number, 0),
            entries=lane.entries,
            heads=sorted(head.hex() for head in column(log, heads, lane.number)),
            held=value(log, "SELECT count(*) FROM held WHERE lane = ?", lane.number),
            missing=missing,
            unreadable=max(locked - missing, 0),
            pending_forgets=value(log, braked, lane.world.now(), lane.number),
            contested=lane.roster.contested,
        )

    found, unembedded = [*map(of, lanes)], reader.search.unembedded(reader.db)
    live = sum(lane.shards for lane in found)
    return Summary(shards=live, unindexed=unindexed, unembedded=unembedded, lanes=found)


def held_envelopes(lane: Lane) -> list[HeldEnvelope]:
    query = """SELECT id, learned, header FROM held CROSS JOIN envelope ON number = envelope
        WHERE held.lane = ? ORDER BY envelope"""
    found = []
    for identifier, learned, data in lane.db.execute(query, (lane.number,)):
        header, facts = read_header(data), []
        for fact in facts_of(header):
            if isinstance(fact, Admit):
                facts.append(f"admits {fact.device} as {fact.role.name.lower()}")
            elif isinstance(fact, Revoke):
                facts.append(f"revokes {lane.roster.name_of(fact.member)}")
            elif not isinstance(fact, Key):
                facts.append("accepts other envelopes")
        forgets = sum(entry.kind == Kind.FORGET for entry in header.entries)
        who = (identifier.hex(), lane.roster.name_of(header.author), moment(learned))
        found.append(HeldEnvelope(*who, len(header.entries), forgets, facts))
    return found
