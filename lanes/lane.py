"""This node's copy of one lane: what is known of it, kept in step with the log."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgpack
from msgspec import Struct

from lanes.database import Connection, batches, column, marks, transaction, value
from lanes.keys import Membership
from protocol.envelopes import Envelope, facts_of, read_header
from protocol.facts import Key, Role
from protocol.graph import START_OF_CHAIN, ancestry, ancestry_from_heads
from protocol.keyring import unbox_key
from protocol.messages import Cursor
from protocol.primitives import Entropy, Identity
from protocol.replica import FetchTurn
from protocol.roster import Member, Roster, RosterEnvelope, SignedHeader
from protocol.sealing import KEY_HINT_BYTES, Plain, id_key, key_id


class World(Struct):
    """Time and chance, passed in so that a simulation can replay them."""

    now: Callable[[], int]
    entropy: Entropy


class Lane:
    """Written on the log's thread. Others may read `roster`, `keys` and `id_key`, which are
    replaced rather than changed."""

    incomplete: dict[bytes, None]  # envelope ids, in order

    def __init__(self, db: Connection, number: int, membership: Membership, world: World) -> None:
        self.db, self.number, self.membership, self.world = db, number, membership, world
        self.id = membership.lane
        self.identity = Identity(membership.seed)
        self.turn = FetchTurn()
        self.keys = {key_id(key)[:KEY_HINT_BYTES]: key for key in membership.keys}
        self.id_key: bytes | None = None
        self.recent: dict[bytes, Envelope] = {}
        self.just_sealed: dict[bytes, Plain] = {}  # by payload: spares the index opening them
        self.has_doomed = False  # set for the eraser, which clears it
        self.unsaved_cursors: dict[bytes, Cursor] = {}
        self._reload()

    @property
    def name(self) -> str:
        return self.membership.name

    @property
    def role(self) -> Role | None:
        """None until this device's admit has arrived, and after its revoke has."""
        member = self.roster.members.get(self.identity.public)
        return member.role if member else None

    @property
    def has_arrived(self) -> bool:
        return self.identity.public in self.roster.ever_admitted

    @property
    def introduced(self) -> Sequence[Member]:
        return () if self.has_arrived else self.membership.introduced

    @property
    def admits(self) -> Sequence[SignedHeader]:
        return self.membership.admits

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with transaction(self.db):
                yield
        except BaseException:
            self._reload()
            raise

    def extend_roster(self, arrived: Sequence[RosterEnvelope]) -> None:
        self._take_keys(arrived)
        self._set_roster([*self.roster.envelopes, *arrived])

    def key(self, identifier: bytes) -> bytes | None:
        key = self.keys.get(identifier[:KEY_HINT_BYTES])
        return key if key and key_id(key) == identifier else None

    def recount_gaps(self, rows: Sequence[int]) -> None:
        """These rows may have entered or left `missing`."""
        query = """SELECT id, EXISTS (
            SELECT 1 FROM missing WHERE row >= first_row AND row < first_row + entries
        ) FROM envelope WHERE number IN (
            SELECT envelope FROM entry WHERE row IN (SELECT value FROM json_each(?)))"""
        found = self.db.execute(query, (str(list(rows)),)).fetchall()
        if any(bool(lacks) != (identifier in self.incomplete) for identifier, lacks in found):
            incomplete = self.incomplete | dict.fromkeys(identifier for identifier, _ in found)
            for identifier in (identifier for identifier, lacks in found if not lacks):
                del incomplete[identifier]
            self.incomplete = incomplete

    def has_cursor(self, cursor: Cursor) -> bool:
        if cursor.position == self.end:
            return cursor.chain == self.chain
        query = "SELECT chain FROM arrival WHERE lane = ? AND position = ?"
        return bool(value(self.db, query, self.number, cursor.position) == cursor.chain)

    def arrivals_after(self, position: int, limit: int) -> tuple[list[bytes], Cursor]:
        query = """SELECT envelope, chain FROM arrival WHERE lane = ? AND position > ?
            ORDER BY position LIMIT ?"""
        rows = self.db.execute(query, (self.number, position, limit)).fetchall()
        if not rows:
            return [], Cursor(self.end, self.chain)
        return [identifier for identifier, _ in rows], Cursor(position + len(rows), rows[-1][1])

    def just_written(self, envelope_id: bytes) -> Envelope | None:
        return self.recent.get(envelope_id)

    def absent(self, ids: Sequence[bytes]) -> list[bytes]:
        present: set[bytes] = set()
        for batch in batches(ids, 512):
            query = f"SELECT id FROM envelope WHERE id IN ({marks(batch)}) AND +lane = ?"
            present.update(column(self.db, query, *batch, self.number))
        return [identifier for identifier in dict.fromkeys(ids) if identifier not in present]

    def load(self, envelope_id: bytes) -> Envelope | None:
        query = """SELECT header, signature, first_row, first_row + entries FROM envelope
            WHERE id = ? AND lane = ?"""
        for header, signature, *rows in self.db.execute(query, (envelope_id, self.number)):
            query = "SELECT payload FROM entry WHERE row >= ? AND row < ? ORDER BY row"
            return Envelope(header, signature, column(self.db, query, *rows))
        return None

    def cursor_of(self, member: bytes) -> Cursor:
        query = "SELECT position, chain FROM cursor WHERE lane = ? AND member = ?"
        saved = self.db.execute(query, (self.number, member)).fetchall() or [(0, START_OF_CHAIN)]
        return self.unsaved_cursors.get(member) or Cursor(*saved[0])

    def save_cursor(self, member: bytes, cursor: Cursor) -> None:
        """Written later, by `flush_cursors`: a stale cursor costs only a few repeated ids."""
        if cursor != self.cursor_of(member):
            self.unsaved_cursors[member] = cursor

    def flush_cursors(self) -> None:
        if self.unsaved_cursors:
            with transaction(self.db):
                for member, cursor in self.unsaved_cursors.items():
                    row = (self.number, member, cursor.position, cursor.chain)
                    self.db.execute("INSERT OR REPLACE INTO cursor VALUES (?, ?, ?, ?)", row)
            self.unsaved_cursors.clear()

    def _reload(self) -> None:
        db, lane = self.db, (self.number,)
        query = """SELECT position, chain, entries FROM arrival WHERE lane = ?
            ORDER BY position DESC LIMIT 1"""
        last = db.execute(query, lane).fetchall() or [(0, START_OF_CHAIN, 0)]
        self.entries: int = last[0][2]
        self.end: int = last[0][0]
        self.chain: bytes = last[0][1]
        query = """SELECT number, id FROM head CROSS JOIN envelope ON number = envelope
            WHERE head.lane = ?"""
        self.heads: dict[int, bytes] = dict(db.execute(query, lane).fetchall())
        query = """SELECT number, id, author, depth, header, ancestry
            FROM roster CROSS JOIN envelope ON number = envelope WHERE roster.lane = ?"""
        envelopes = []
        self._ancestries: dict[int, int] = {}
        for number, identifier, author, depth, header, bits in db.execute(query, lane).fetchall():
            facts = facts_of(read_header(header))
            envelopes.append(RosterEnvelope(number, identifier, author, depth, facts))
            if bits:
                self._ancestries[number] = int.from_bytes(bits, "little")
        self._take_keys(envelopes)
        self._set_roster(envelopes)
        query = """SELECT DISTINCT envelope.id FROM missing CROSS JOIN entry USING (row)
            CROSS JOIN envelope ON envelope.number = entry.envelope WHERE missing.lane = ?"""
        self.incomplete = dict.fromkeys(column(db, query, self.number))

    def _set_roster(self, envelopes: Sequence[RosterEnvelope]) -> None:
        self.roster: Roster = Roster(envelopes, self._ancestry)
        if self.roster.create and (first_key := self.key(self.roster.create.first_key)):
            self.id_key = id_key(first_key)

    def _take_keys(self, envelopes: Iterable[RosterEnvelope]) -> None:
        keys, me = dict(self.keys), self.identity
        for fact in (f for envelope in envelopes for f in envelope.facts if isinstance(f, Key)):
            hint = fact.key_id[:KEY_HINT_BYTES]
            for member, box in fact.boxes:
                wanted = member == me.public and hint not in keys
                if wanted and (key := unbox_key(me, fact.key_id, box)):
                    keys[hint] = key
        self.keys = keys

    def _ancestry(self, number: int) -> int:
        def parents_of(child: int) -> list[int]:
            packed = value(self.db, "SELECT parents FROM envelope WHERE number = ?", child)
            return list(msgpack.unpackb(packed)) if packed else []  # gone: the lane is being erased

        if number not in self._ancestries:
            known = max((n for n in self._ancestries if n < number), default=0)
            if self.heads and max(self.heads) - number < number - known:  # the shorter walk
                found = ancestry_from_heads(number, parents_of, self.heads)
            else:
                found = ancestry(number, parents_of, self._ancestries)
            self._ancestries[number] = found
            if self.db.in_transaction:  # kept, so that no start has to walk the lane
                bits = found.to_bytes(number // 8 + 1, "little")
                self.db.execute("UPDATE roster SET ancestry = ? WHERE envelope = ?", (bits, number))
        return self._ancestries[number]
