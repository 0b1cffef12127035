"""The pairs of shards that a model may see, and the links written between shards."""

from collections.abc import Sequence
from typing import NamedTuple

from lanes.index.reader import Reader
from lanes.intake.drafts import Prepared
from lanes.log.lane import Lane
from lanes.log.lanes import Log
from lanes.log.reader import LogReader, Trail
from lanes.search.types import Filters, Query
from lanes.shards import writing
from protocol.entries import Content, Kind, Sensitivity
from protocol.errors import InvalidInput
from protocol.merge import Shard, merge
from protocol.sealing import Plain

NEIGHBOURS = 3
NOTE_CHARS = 2000
_QUERY_CHARS = 500
_INVERSE = {"duplicates": "duplicates", "supersedes": "superseded_by", "conflicts": "conflicts"}


class Note(NamedTuple):
    trail: Trail
    shard: Shard

    @property
    def text(self) -> str:
        return f"{self.shard.title}\n{self.shard.content.body}".strip()[:NOTE_CHARS]


def neighbours_of(reader: Reader, identifier: bytes) -> list[bytes]:
    """Return the nearest normal shards of the same lane."""
    for note in _sendable(reader.log, [identifier]):
        filters = Filters(lanes=[note.trail.lane.number], max_sensitivity=Sensitivity.NORMAL)
        text = note.text[:_QUERY_CHARS]
        query = Query(
            text=text, filters=filters, limit=NEIGHBOURS + 1, now=note.trail.lane.world.now()
        )
        ranked = reader.search.rank(reader.db, reader.log.bodies, query)
        near = reader.log.documents([found.shard for found in ranked])
        return [trail.id for trail in near if trail.id != identifier][:NEIGHBOURS]
    return []


def pair(log: LogReader, ids: Sequence[bytes]) -> list[Note]:
    """Return the earlier and the later, if both may be sent and nothing links them yet."""
    notes = _sendable(log, ids)
    if len(notes) != 2:
        return []
    earlier, later = sorted(notes, key=lambda note: (note.shard.event_time, note.trail.document))
    targets = {link.opened.content.target for link in later.shard.links}
    return [] if earlier.shard.content.fingerprint in targets else [earlier, later]


def link(log: Log, ids: Sequence[bytes], relation: str) -> None:
    """The pair is read again, since either shard may have gone while the model thought."""
    if notes := pair(log.reader, ids):
        earlier, later = notes
        entries = [_link(later, relation, earlier), _link(earlier, _INVERSE[relation], later)]
        writing.write_new(log.replica_of(later.trail), entries)


def require_supersedable(lane: Lane, older: Trail, newer: Prepared) -> None:
    name = older.id.hex()[:8]
    if older.lane.id != lane.id:
        raise InvalidInput(f"{name} is in lane {older.lane.name}: capture the new note there too")
    if writing.id_in(lane, newer.content.fingerprint) == older.id:
        raise InvalidInput(f"{name} has this very text, and cannot supersede itself")
    for trail in writing.trails_of(lane, [older.id]).values():
        links = shard.links if (shard := merge(trail.entries)) else ()
        said = {(link.opened.content.kind, link.opened.content.target) for link in links}
        # Links cannot be taken back, so each of the two would hide the other for ever.
        if ("supersedes", newer.content.fingerprint) in said:
            raise InvalidInput(f"{name} superseded this very text: word the new note differently")


def supersede(lane: Lane, older: bytes, newer: bytes) -> None:
    """Link the two, unless they are linked so already or either has been forgotten."""
    trails = writing.trails_of(lane, [older, newer])
    notes = [
        Note(trails[i], s)
        for i in (older, newer)
        if i in trails and (s := merge(trails[i].entries))
    ]
    if len(notes) == 2:
        old, new = notes
        said = {(link.opened.content.kind, link.opened.content.target) for link in new.shard.links}
        if ("supersedes", old.shard.content.fingerprint) not in said:
            writing.write_new(
                lane, [_link(new, "supersedes", old), _link(old, "superseded_by", new)]
            )


def _link(note: Note, relation: str, other: Note) -> Plain:
    content = Content(kind=relation, target=other.shard.content.fingerprint)
    return writing.annotation(note.trail, note.shard, Kind.LINK, content)


def _sendable(log: LogReader, ids: Sequence[bytes]) -> list[Note]:
    return [
        Note(trail, shard)
        for trail in log.shards(ids)
        if (shard := merge(trail.entries))
        and shard.sensitivity == Sensitivity.NORMAL
        and not shard.retraction
    ]
