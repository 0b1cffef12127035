"""Storing verified envelopes: the one way into the log, for own writes and peers' alike."""

from collections.abc import Sequence
from typing import NamedTuple

import msgpack

from lanes import erasure
from lanes.database import batches, column, insert_rows, marks
from lanes.lane import Lane
from lanes.schema import last_envelope, last_row
from protocol.entries import Kind
from protocol.envelopes import Verified, facts_of
from protocol.errors import Rejected
from protocol.facts import Admit, Role
from protocol.graph import extend_chain, first_difference
from protocol.roster import Roster, RosterEnvelope


class _Place(NamedTuple):
    number: int
    depth: int
    first_row: int


class Appender:
    """Use inside the lane's transaction, and `finish` before it ends."""

    def __init__(self, lane: Lane) -> None:
        self.lane, self.db = lane, lane.db
        self._first_row = self._next_row = last_row(lane.db) + 1
        self._last_number = last_envelope(lane.db)
        self._places: dict[bytes, _Place | None] = {}  # by envelope id
        self._unsettled: list[bytes] = []
        # The roster is worked out once for a batch, however many facts the batch holds.
        self._unjudged: list[tuple[bytes, int, bytes]] = []  # author, number and id
        self._with_facts: list[RosterEnvelope] = []
        self._granted: dict[bytes, Role] = {}
        # Written together, since statements cost more than rows do.
        self._envelopes: list[tuple[object, ...]] = []
        self._entries: list[tuple[object, ...]] = []
        self._arrivals: list[tuple[object, ...]] = []
        self._saved_heads = set(lane.heads)

    def look_up(self, ids: Sequence[bytes]) -> None:
        """`append` does this for itself, but one query for a whole batch is quicker."""
        for batch in batches([id_ for id_ in ids if id_ not in self._places], 1024):
            query = f"""SELECT id, number, depth, first_row FROM envelope
                WHERE id IN ({marks(batch)}) AND +lane = ?"""
            rows = self.db.execute(query, (*batch, self.lane.number)).fetchall()
            self._places |= dict.fromkeys(batch) | {row[0]: _Place(*row[1:]) for row in rows}

    def append(self, verified: Verified, learned: Sequence[int] = (), own: bool = False) -> None:
        """Raises Rejected before it changes anything. `learned` keeps copied entries' times."""
        lane, header, envelope = self.lane, verified.header, verified.envelope
        if verified.lane != lane.id:
            raise Rejected("lane", "an envelope belongs to another lane")
        self.look_up([verified.id, *header.parents])
        if stored := self._places[verified.id]:
            self._fill_gaps(verified, stored.first_row)
            return
        known = [place for parent in header.parents if (place := self._places[parent])]
        if len(known) != len(header.parents):
            raise Rejected("parents", "an envelope came before its parents")
        if header.parents and self._ever(header.author) < Role.WRITER:
            self.judge()
            if self._ever(header.author) < Role.WRITER:
                raise Rejected("author", "an envelope's author was never admitted to write")

        now, first_row = lane.world.now(), self._next_row
        parents = sorted(parent.number for parent in known)
        depth = max((parent.depth + 1 for parent in known), default=0)
        number = self._last_number = self._last_number + 1
        self._places[verified.id] = _Place(number, depth, first_row)
        found_at = (number, lane.number, verified.id, header.author, depth, now, first_row)
        rest = (len(header.entries), msgpack.packb(parents), envelope.signature, envelope.header)
        self._envelopes.append(found_at + rest)
        self._store_entries(verified, number, learned or [now] * len(header.entries), own)
        if facts := facts_of(header):
            self._note_facts(RosterEnvelope(number, verified.id, header.author, depth, facts))
        self._unjudged.append((header.author, number, verified.id))
        for parent in parents:
            lane.heads.pop(parent, None)
        lane.heads[number] = verified.id
        self._record_arrival(verified.id)

    def judge(self) -> None:
        """Bring the roster, and the list of held envelopes, up to what has been appended."""
        lane, old = self.lane, self.lane.roster
        self._flush()
        if self._with_facts:
            lane.extend_roster(self._with_facts)
            self._rejudge(old, lane.roster)
        held = [(e[1], lane.number) for e in self._unjudged if lane.roster.role_in(*e) is None]
        insert_rows(self.db, "INSERT INTO held", held)
        self._unjudged, self._with_facts = [], []

    def finish(self) -> None:
        self.judge()
        if self._next_row > self._first_row:
            self._unsettled += erasure.unsettled_since(self.db, self._first_row)
        if self._unsettled:
            erasure.settle(self.lane, list(dict.fromkeys(self._unsettled)))

    def _store_entries(
        self, verified: Verified, number: int, learned: Sequence[int], own: bool
    ) -> None:
        entries = zip(verified.header.entries, learned, verified.envelope.payloads, strict=True)
        rows = [
            (row, number, e.shard, e.kind, e.generation, e.sensitivity, time, payload)
            for row, (e, time, payload) in enumerate(entries, self._next_row)
        ]
        self._entries += rows
        self._next_row += len(rows)
        self.lane.entries += len(rows)
        if own:
            erasure.exempt_own(self.lane, [row[0] for row in rows if row[3] == Kind.FORGET])

    def _fill_gaps(self, verified: Verified, first_row: int) -> None:
        payloads = verified.envelope.payloads
        last = first_row + len(payloads) - 1
        gaps = column(self.db, "SELECT row FROM missing WHERE row BETWEEN ? AND ?", first_row, last)
        filled = [row for row in gaps if payloads[row - first_row] is not None]
        for row in filled:
            query = "UPDATE entry SET payload = ? WHERE row = ?"
            self.db.execute(query, (payloads[row - first_row], row))
            self.db.execute("DELETE FROM missing WHERE row = ?", (row,))
        if filled:
            self._revisit(first_row, last)
            self._record_arrival(verified.id)

    def _ever(self, key: bytes) -> Role:
        """The strongest role ever granted to a key, counting a stranger as a keeper."""
        member = self.lane.roster.ever_admitted.get(key)
        return max(member.role if member else Role.KEEPER, self._granted.get(key, Role.KEEPER))

    def _note_facts(self, arrived: RosterEnvelope) -> None:
        row = (arrived.number, self.lane.number)
        self.db.execute("INSERT INTO roster VALUES (?, ?, NULL)", row)
        self._with_facts.append(arrived)
        if self._ever(arrived.author) == Role.ADMIN:
            for admit in (fact for fact in arrived.facts if isinstance(fact, Admit)):
                self._granted[admit.member] = max(admit.role, self._ever(admit.member))

    def _rejudge(self, old: Roster, new: Roster) -> None:
        """Revisit the earlier envelopes whose standing has changed."""

        def role_of(roster: Roster, key: bytes) -> Role | None:
            return roster.admitted[key].role if key in roster.admitted else None

        since = dict.fromkeys(new.revokes if old.accepted != new.accepted else (), 0)  # by author
        for key in old.ever_admitted:
            spared = old.spared.get(key, -1), new.spared.get(key, -1)
            if role_of(old, key) != role_of(new, key):
                since[key] = 0
            elif spared[0] != spared[1]:
                since.setdefault(key, first_difference(*spared))
        for batch in batches(list(since), 8192):
            query = f"""SELECT author, number, id, first_row, entries FROM envelope
                WHERE number >= ? AND number < ? AND lane = ? AND author IN ({marks(batch)})"""
            span = min(since.values()), self._unjudged[0][1]
            rows = self.db.execute(query, (*span, self.lane.number, *batch))
            for author, number, identifier, first_row, count in rows.fetchall():
                role = new.role_in(author, number, identifier)
                if role != old.role_in(author, number, identifier):
                    self.db.execute("DELETE FROM held WHERE envelope = ?", (number,))
                    if role is None:
                        row = (number, self.lane.number)
                        self.db.execute("INSERT INTO held VALUES (?, ?)", row)
                    self._revisit(first_row, first_row + count - 1)

    def _revisit(self, first_row: int, last: int) -> None:
        if last >= first_row:
            self.db.execute("INSERT INTO revisit VALUES (NULL, ?, ?)", (first_row, last))
            query = "SELECT shard FROM entry WHERE row BETWEEN ? AND ?"
            self._unsettled += column(self.db, query, first_row, last)

    def _record_arrival(self, identifier: bytes) -> None:
        lane = self.lane
        lane.end, lane.chain = lane.end + 1, extend_chain(lane.chain, identifier)
        self._arrivals.append((lane.number, lane.end, identifier, lane.chain, lane.entries))

    def _flush(self) -> None:
        db, lane = self.db, self.lane
        # FAIL spares SQLite a copy of each page: any error rolls the whole transaction back.
        insert_rows(db, "INSERT OR FAIL INTO envelope", self._envelopes)
        insert_rows(db, "INSERT OR FAIL INTO entry", self._entries)
        insert_rows(db, "INSERT OR FAIL INTO arrival", self._arrivals)
        if passed := [*self._saved_heads - lane.heads.keys()]:
            db.execute(f"DELETE FROM head WHERE envelope IN ({marks(passed)})", passed)
        heads = [(number, lane.number) for number in lane.heads.keys() - self._saved_heads]
        insert_rows(db, "INSERT INTO head", heads)
        self._envelopes, self._entries, self._arrivals = [], [], []
        self._saved_heads = set(lane.heads)
