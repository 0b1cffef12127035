"""Reading shards' entries back from the log, opened and ready to merge."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from lanes.log.lane import Lane
from lanes.system.database import Connection, batches, marks, value
from protocol.entries import Kind
from protocol.facts import Role
from protocol.merge import Stored
from protocol.sealing import Plain, shard_id, unseal

SPAN_BYTES = 2 << 20
_COLUMNS = "row, envelope, shard, kind, generation, sensitivity, learned, payload"


class Trail(Struct, gc=False):
    """Every entry that the log holds about one shard. Merging them gives the shard's state."""

    lane: Lane
    id: bytes
    entries: list[Stored]  # by row

    @property
    def document(self) -> int:
        """The shard's number in the index, or 0 while no capture of it has arrived."""
        for entry in self.entries:
            if entry.kind == Kind.CAPTURE:
                return entry.row
        return 0

    def device(self, entry: Stored) -> str:
        """Only an admin is believed when it says that it copied another device's entry."""
        origin = entry.plain.content.origin if entry.plain and entry.role == Role.ADMIN else ""
        return origin or self.lane.roster.name_of(entry.author)


class Judge(Protocol):
    def role_in(self, author: bytes, number: int, envelope_id: bytes) -> Role | None: ...


class LogReader:
    """`lanes` is by number. A `roster` judges the entries in place of their lane's own."""

    def __init__(
        self, db: Connection, lanes: Mapping[int, Lane], roster: Judge | None = None
    ) -> None:
        self.db, self.lanes, self._roster = db, lanes, roster

    def shards(self, ids: Sequence[bytes]) -> list[Trail]:
        unique = list(dict.fromkeys(ids))
        return [
            trail
            for batch in batches(unique, 1024)
            for trail in self._trails(f"shard IN ({marks(batch)})", batch)
        ]

    def starting_with(self, low: bytes, high: bytes, limit: int) -> list[Trail]:
        inner = "SELECT DISTINCT shard FROM entry WHERE shard BETWEEN ? AND ? LIMIT ?"
        return self._trails(f"shard IN ({inner})", (low, high, limit))

    def touched_by(self, rows: Sequence[int]) -> list[Trail]:
        """Return the shards to which these rows belong."""
        inner = "SELECT shard FROM entry WHERE row IN (SELECT value FROM json_each(?))"
        return self._trails(f"shard IN ({inner})", (str(list(rows)),))

    def touched_between(self, first_row: int, last_row: int) -> list[Trail]:
        inner = "SELECT shard FROM entry WHERE row BETWEEN ? AND ?"
        return self._trails(f"shard IN ({inner})", (first_row, last_row))

    def span_after(self, row: int, size: int) -> tuple[int, int] | None:
        """Return the next run of rows that starts in one of these lanes. Long bodies shorten it."""
        query = f"""SELECT max(first_row, ?1 + 1) FROM envelope
            WHERE number >= (SELECT envelope FROM entry WHERE row > ?1 LIMIT 1) AND entries
            AND +lane IN ({",".join(map(str, self.lanes))}) LIMIT 1"""
        first: int | None = value(self.db, query, row)
        if first is None:
            return None
        query = "SELECT max(row), total(length(payload)) FROM entry WHERE row BETWEEN ? AND ?"
        while True:
            [(last, stored)] = self.db.execute(query, (first, first + size - 1)).fetchall()
            if stored <= SPAN_BYTES or size == 1:
                return first, last or first
            size = max(int(size * 0.9 * SPAN_BYTES / stored), 1)

    def documents(self, numbers: Sequence[int]) -> list[Trail]:
        """Return the shards with these numbers in the index, in the order given."""
        by_number = {trail.document: trail for trail in self.touched_by(numbers)}
        return [by_number[number] for number in numbers if number in by_number]

    def bodies(self, rows: Sequence[int]) -> dict[int, str]:
        query = """SELECT row, lane, kind, shard, generation, sensitivity, payload
            FROM entry CROSS JOIN envelope ON number = envelope
            WHERE row IN (SELECT value FROM json_each(?)) AND payload IS NOT NULL"""
        found = {}
        for row, number, *clear, payload in self.db.execute(query, (str(list(rows)),)).fetchall():
            lane = self.lanes.get(number)
            if lane and (plain := unseal(lane.id, lane.keys, tuple(clear), payload)):
                found[row] = plain.content.body
        return found

    def _trails(self, condition: str, arguments: Sequence[object]) -> list[Trail]:
        query = f"SELECT {_COLUMNS} FROM entry WHERE {condition}"
        rows = self.db.execute(query, arguments).fetchall()
        rows.sort()
        envelopes = self._envelopes({row[1] for row in rows})
        trails: dict[tuple[int, bytes], Trail] = {}
        for row, envelope, shard, kind, generation, sensitivity, learned, payload in rows:
            if envelope not in envelopes:
                continue
            lane, author, role, depth, identifier = envelopes[envelope]
            plain = payload and _open(lane, (kind, shard, generation, sensitivity), payload)
            rank = (depth, identifier, row)
            entry = Stored(
                row, learned, kind, generation, sensitivity, author, role, rank, plain or None
            )
            if trail := trails.get((lane.number, shard)):
                trail.entries.append(entry)
            else:
                trails[lane.number, shard] = Trail(lane, shard, [entry])
        return list(trails.values())

    def _envelopes(
        self, numbers: set[int]
    ) -> dict[int, tuple[Lane, bytes, Role | None, int, bytes]]:
        query = """SELECT number, lane, author, depth, id FROM envelope
            WHERE number IN (SELECT value FROM json_each(?))"""
        found = {}
        rows = self.db.execute(query, (str(list(numbers)),)).fetchall()
        for number, lane_number, author, depth, identifier in rows:
            if lane := self.lanes.get(lane_number):
                role = (self._roster or lane.roster).role_in(author, number, identifier)
                found[number] = (lane, author, role, depth, identifier)
        return found


def _open(lane: Lane, clear: tuple[int, bytes, int, int], payload: bytes) -> Plain | None:
    if lane.id_key is None:
        return None
    if lane.just_sealed and (plain := lane.just_sealed.pop(payload, None)):
        return (
            plain
            if (plain.kind, plain.shard, plain.generation, plain.sensitivity) == clear
            else None
        )
    plain = unseal(lane.id, lane.keys, clear, payload)
    if plain is None or shard_id(lane.id_key, plain.content.fingerprint) != plain.shard:
        return None
    return plain
