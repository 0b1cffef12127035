"""This node's copy of one lane: what is known of it, and the one way to add to it.

Own writes and peers' envelopes alike go through an `Appender`, inside one transaction:

1. An envelope is stored only after its parents, and only if its author was ever granted writing.
2. The roster is worked out again, and envelopes whose role has changed are listed for the index.
3. Lane keys are passed on to any member that lacks one.
4. Tombstones are matched with the payloads that they erase.

If the transaction fails, the lane's state in memory is read again from the log.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

import msgpack
from msgspec import Struct, json, structs

from lanes.log.membership import Membership
from lanes.log.schema import last_envelope, last_row
from lanes.system.database import (
    Connection,
    batches,
    column,
    insert_rows,
    marks,
    transaction,
    value,
)
from protocol import limits, notices, settling
from protocol.entries import Entry, Kind
from protocol.envelopes import (
    Envelope,
    Verified,
    envelope_id,
    facts_of,
    payload_digest,
    read_header,
    sign,
    verify,
)
from protocol.errors import InvalidInput, NotAllowed, Rejected
from protocol.facts import Admit, Fact, Key, Role
from protocol.graph import (
    START_OF_CHAIN,
    ancestry,
    ancestry_from_heads,
    extend_chain,
    first_difference,
)
from protocol.keyring import box_key, choose_key, keys_to_send, readers, unbox_key
from protocol.messages import Cursor
from protocol.primitives import Entropy, Identity, encode
from protocol.replica import FetchTurn
from protocol.roster import Heard, Member, Roster, RosterEnvelope, SignedHeader
from protocol.sealing import KEY_HINT_BYTES, Plain, id_key, key_id, seal

BATCH_BYTES = limits.MIB
PUSHED_BYTES = 64 * limits.KIB
PUSHED_ENVELOPES = 32
BULK, REMEMBERED_ENTRIES, REMEMBERED_BYTES = 64, 4000, 6000
BOXES_PER_FACT = FACTS_PER_ENVELOPE = 60  # together, within the limit on a header
NEVER = 2**62  # A tombstone that is due at this time erases only when the user confirms it.
TELLING_PERIOD = 90 * 86_400_000_000
Sealed = Sequence[tuple[Entry, bytes]]


Settle = Callable[["Lane", Sequence[bytes]], None]  # as `erasure.settle`


class World(Struct):
    """Time and chance, passed in so that a simulation can replay them."""

    now: Callable[[], int]
    entropy: Entropy


class Lane:
    """Only the log's thread changes a lane. Others may read `roster`, `keys` and `id_key`, which
    are replaced rather than changed."""

    incomplete: dict[bytes, None]  # the ids of envelopes that lack a payload, in order
    _chosen: tuple[Roster, bytes] | None = None  # the sealing key, while the roster stays the same

    def __init__(
        self,
        db: Connection,
        number: int,
        membership: Membership,
        world: World,
        settle: Settle,
        save: Callable[[Membership], None],
    ) -> None:
        self.settle, self._save = settle, save
        self.db, self.number, self.membership, self.world = db, number, membership, world
        self.id = membership.lane
        self.identity = Identity(membership.seed)
        self.turn = FetchTurn()
        self.keys = {key_id(key)[:KEY_HINT_BYTES]: key for key in membership.keys}
        self.id_key: bytes | None = None
        self.recent: dict[bytes, Envelope] = {}
        self.just_sealed: dict[bytes, Plain] = {}  # by payload, so the index need not decrypt
        self.has_doomed = False  # The eraser clears this.
        self.unsaved_cursors: dict[bytes, Cursor] = {}
        self._reload()
        if self.admits and self._keep_settled(settling.inherit(self.roster, self.admits[-1])):
            self._set_roster(self.roster.envelopes)

    @property
    def name(self) -> str:
        return self.membership.name

    @property
    def role(self) -> Role | None:
        """This is None until this device's admit has arrived, and again after its revoke has."""
        member = self.roster.members.get(self.identity.public)
        return member.role if member else None

    @property
    def role_name(self) -> str:
        outside = "removed" if self.has_arrived else "joining"
        return outside if self.role is None else self.role.name.lower()

    @property
    def has_arrived(self) -> bool:
        return self.identity.public in self.roster.ever_admitted

    @property
    def introduced(self) -> Sequence[Member]:
        return () if self.has_arrived else self.membership.introduced

    @property
    def others(self) -> dict[bytes, Member]:
        """The other devices that are members."""
        return {key: m for key, m in self.roster.devices.items() if key != self.identity.public}

    @property
    def is_alone(self) -> bool:
        """The device that this one was restored from does not count until the two have met."""
        return self.role == Role.ADMIN and self.others.keys() <= {self.membership.original}

    @property
    def admits(self) -> Sequence[SignedHeader]:
        return self.membership.admits

    @property
    def has_news_for_removed(self) -> bool:
        """Whether a device that this one revoked lately has yet to come and be told."""
        since, me = self.world.now() - TELLING_PERIOD, self.identity.public
        return any(
            revoke.author == me != key and revoke.learned > since
            for key, revokes in self.roster.revokes.items()
            if key not in self.membership.told and key not in self.roster.recovery_keys
            if key in self.roster.ever_admitted
            for revoke in revokes
        )

    def remember(self, **changes: object) -> None:
        """Change what the key file says of this lane."""
        if (membership := structs.replace(self.membership, **changes)) != self.membership:
            self._save(membership)
            self.membership = membership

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
        before, had_arrived = self.roster, self.has_arrived
        envelopes = [*before.envelopes, *arrived]
        if had_arrived:
            self._keep_settled(settling.settle_by_time(before, self.world.now()))
        self._set_roster(envelopes)
        if had_arrived and self._keep_settled(settling.hear_members(before, self.roster, arrived)):
            self._set_roster(envelopes)

    def settle_keys(self) -> Heard:
        """Settle every key that is out now, without waiting for the contest period to end."""
        if self._keep_settled(settling.settle(self.roster, settling.out_of_power(self.roster))):
            self._set_roster(self.roster.envelopes)
        return self.roster.settled

    def notices_for(self, outsider: bytes | None) -> list[SignedHeader]:
        if outsider not in self.roster.ever_admitted:
            outsider = None
        kept = {envelope_id(n.header): (n.header, n.signature) for n in self.membership.notices}
        query = "SELECT header, signature FROM envelope WHERE id = ?"
        headers, room = [], limits.NOTICE_BYTES
        for told in notices.to_tell(self.roster, self.identity.public, outsider):
            signed = kept.get(told.id) or self.db.execute(query, (told.id,)).fetchall()[0]
            if len(signed[0]) <= room:
                headers.append(signed)
                room -= len(signed[0])
        return headers[: limits.NOTICES]

    def note_told(self, outsider: bytes) -> None:
        if outsider in self.roster.revokes and outsider not in self.membership.told:
            self.remember(told=[*self.membership.told, outsider])

    def hear(self, headers: Sequence[SignedHeader]) -> None:
        def news() -> list[notices.Notice]:
            return notices.worth_keeping(headers, self.id, self.roster, self.world.now())

        if not (self.has_arrived and news()):
            return
        with self._appending():
            old = self.roster
            self.extend_roster(())  # Keys whose time has run out are settled before they are heard.
            unstored = {notice.id for notice in old.notices}
            kept = [n for n in self.membership.notices if envelope_id(n.header) in unstored]
            self.remember(notices=[*kept, *news()])
            self._set_roster(old.envelopes)

    def mark_missing(self, rows: Sequence[int]) -> None:
        """Drop these rows' damaged payloads, so that peers are asked for good ones."""
        listed = (str(list(rows)),)
        chosen = "row IN (SELECT value FROM json_each(?))"
        with self.transaction():
            self.db.execute(f"UPDATE entry SET payload = NULL WHERE {chosen}", listed)
            query = f"SELECT DISTINCT shard FROM entry WHERE {chosen}"
            self.settle(self, column(self.db, query, *listed))

    def key(self, identifier: bytes) -> bytes | None:
        key = self.keys.get(identifier[:KEY_HINT_BYTES])
        return key if key and key_id(key) == identifier else None

    def recount_gaps(self, rows: Sequence[int]) -> None:
        """Bring `incomplete` up to date, after these rows may have entered or left `missing`."""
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
        lacking: list[bytes] = []
        for batch in batches(list(dict.fromkeys(ids)), 512):
            among = f"FROM envelope WHERE id IN ({marks(batch)}) AND +lane = ?"
            # Mostly all are here or none is, and counting is much quicker than listing.
            if (stored := value(self.db, f"SELECT count(*) {among}", *batch, self.number)) == 0:
                lacking += batch
            elif stored < len(batch):
                present = set(column(self.db, f"SELECT id {among}", *batch, self.number))
                lacking += (identifier for identifier in batch if identifier not in present)
        return lacking

    def load(self, identifier: bytes) -> Envelope | None:
        return self.load_some([identifier], 1)[0]

    def load_some(self, ids: Sequence[bytes], size: int) -> list[Envelope | None]:
        """A damaged payload goes as missing. A peer would refuse it, and all that follows it."""
        # A cross join keeps the order of its left side, and SQLite reads no further than asked.
        query = """SELECT key, first_row, signature, iif(row > first_row, NULL, header), row,
                CAST(payload AS BLOB)
            FROM json_each(?) AS wanted CROSS JOIN envelope
                ON envelope.id = unhex(value) AND +lane = ?
            LEFT JOIN entry ON row >= first_row AND row < first_row + entries"""
        listed = json.encode([identifier.hex() for identifier in ids]).decode()
        found: list[Envelope | None] = [None] * len(ids)
        damaged: list[int] = []
        with closing(self.db.execute(query, (listed, self.number))) as cursor:
            for place, run in groupby(cursor, itemgetter(0)):
                rows = list(run)
                _, first_row, signature, header, *_ = rows[0]
                payloads = [payload for *_, row, payload in rows if row is not None]
                found[place] = envelope = Envelope(header or b"", signature, payloads)
                for index in _damaged_payloads(ids[place], envelope):
                    payloads[index] = None
                    damaged.append(first_row + index)
                if (size := size - envelope.size) <= 0:
                    del found[place + 1 :]
                    break
        if damaged:
            self.mark_missing(damaged)
        return found

    def cursor_of(self, member: bytes) -> Cursor:
        query = "SELECT position, chain FROM cursor WHERE lane = ? AND member = ?"
        saved = self.db.execute(query, (self.number, member)).fetchall() or [(0, START_OF_CHAIN)]
        return self.unsaved_cursors.get(member) or Cursor(*saved[0])

    def save_cursor(self, member: bytes, cursor: Cursor) -> None:
        """`flush_cursors` writes it later, since a stale cursor costs only a few repeated ids."""
        if cursor != self.cursor_of(member):
            self.unsaved_cursors[member] = cursor

    def flush_cursors(self) -> None:
        if self.unsaved_cursors:
            with transaction(self.db):
                for member, cursor in self.unsaved_cursors.items():
                    row = (self.number, member, cursor.position, cursor.chain)
                    self.db.execute("INSERT OR REPLACE INTO cursor VALUES (?, ?, ?, ?)", row)
            self.unsaved_cursors.clear()

    def receive(
        self, envelopes: Sequence[Envelope | Verified], learned: Sequence[Sequence[int]] = ()
    ) -> None:
        """`learned` gives each envelope's entries their times, when a backup is restored."""
        rejection = None
        with self._appending() as appender:
            appender.look_up(
                [e.id if isinstance(e, Verified) else envelope_id(e.header) for e in envelopes]
            )
            try:
                for index, envelope in enumerate(envelopes):
                    verified = envelope if isinstance(envelope, Verified) else verify(envelope)
                    appender.append(verified, learned[index] if learned else ())
            except Rejected as error:
                rejection = error
            appender.judge()
            if not self.has_arrived:
                self._store_own_admit(appender)
        if rejection:
            raise rejection

    def require(self, role: Role, action: str) -> None:
        if self.role is None:
            why = "has been removed from it" if self.has_arrived else "is still receiving it"
            raise NotAllowed(f"cannot {action} in lane {self.name}: this device {why}")
        if self.role < role:
            raise NotAllowed(
                f"cannot {action} in lane {self.name}: this device is a {self.role.name.lower()}"
                f" there, and that takes the role of {role.name.lower()}"
            )

    def require_in_use(self, role: Role, action: str) -> None:
        """Like `require`, for what a user adds to a lane, which must not be a hidden one."""
        if self.membership.hidden:
            raise NotAllowed(
                f"cannot {action} in lane {self.name}: it only holds what a merge hid, until "
                "`memlane lane rescue personal` or `memlane lane erase personal`"
            )
        self.require(role, action)

    def write(self, entries: Sequence[Plain], learned: Sequence[int] = ()) -> None:
        """Seal, sign and store these entries, all or none."""
        if not entries:
            return
        self.require(Role.WRITER, "write")
        sealed = seal(self.id, self.sealing_key(), entries, self.world.entropy)
        if len(entries) >= BULK and len(self.just_sealed) < REMEMBERED_ENTRIES:
            pairs = zip((payload for _, payload in sealed), entries, strict=True)
            self.just_sealed.update(pair for pair in pairs if len(pair[0]) < REMEMBERED_BYTES)
        times = iter(learned)
        with self._appending() as appender:
            for run in _runs(sealed):
                self._sign(appender, (), run, [*islice(times, len(run))])

    def state(self, *facts: Fact) -> Verified:
        """Sign and store roster facts."""
        with self._appending() as appender:
            return self._sign(appender, facts)

    def sealing_key(self) -> bytes:
        """Return a key that no removed member holds, and make one if there is none."""
        if self._chosen and self._chosen[0] is self.roster:
            return self._chosen[1]
        key = choose_key(self.roster, self.key)
        if key is None:
            key = self.world.entropy(32)
            # Any member past the first few gets its box as the key is passed on.
            first = dict.fromkeys([self.identity.public, *readers(self.roster)[:BOXES_PER_FACT]])
            self.state(Key(key_id(key), True, [(to, self._box(key, to)) for to in first]))
        self._chosen = (self.roster, key)
        return key

    def _box(self, key: bytes, member: bytes) -> bytes:
        return self._boxes(key, member, self.id if member in self.roster.recovery_keys else b"")

    @cached_property
    def _boxes(self) -> Callable[[bytes, bytes, bytes], bytes]:
        return lru_cache(maxsize=16384)(box_key)

    @contextmanager
    def _appending(self) -> Iterator["Appender"]:
        """Keys are passed on in the same transaction, so that no crash leaves a member without."""
        roster = self.roster
        try:
            with self.transaction():
                appender = Appender(self)
                yield appender
                appender.judge()
                if self.roster is not roster and self.role in (Role.WRITER, Role.ADMIN):
                    self._pass_on_keys(appender)
                appender.finish()
        except BaseException:
            self.recent.clear()
            raise

    def _store_own_admit(self, appender: "Appender") -> None:
        """The inviter may have lost the admit to a restore, and no device should read unlisted."""
        for header, signature in self.admits[-1:]:
            with suppress(Rejected):  # It is refused until its parents are here.
                appender.append(verify(Envelope(header, signature, [])))

    def _pass_on_keys(self, appender: "Appender") -> None:
        facts = [
            Key(fact.key_id, False, list(boxes))
            for fact in keys_to_send(self.roster, self.key, self._box)
            for boxes in batches(fact.boxes, BOXES_PER_FACT)
        ]
        for batch in batches(facts, FACTS_PER_ENVELOPE):
            self._sign(appender, batch)

    def _sign(
        self,
        appender: "Appender",
        facts: Sequence[Fact],
        sealed: Sealed = (),
        learned: Sequence[int] = (),
    ) -> Verified:
        while len(self.heads) > limits.PARENTS:  # What follows must descend from every head.
            oldest = [*islice(self.heads.values(), limits.PARENTS)]
            appender.append(sign(self.identity, self.id, oldest))
        signed = sign(self.identity, self.id, [*self.heads.values()], facts, sealed)
        if len(signed.envelope.header) > limits.HEADER_BYTES or len(facts) > limits.FACTS:
            raise InvalidInput("that is too much for one envelope: do it in smaller parts")
        appender.append(signed, learned, own=True)
        if signed.envelope.size <= PUSHED_BYTES:
            self.recent[signed.id] = signed.envelope
            if len(self.recent) > PUSHED_ENVELOPES:
                del self.recent[next(iter(self.recent))]
        return signed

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
        query = """SELECT number, id, author, depth, learned, header, ancestry
            FROM roster CROSS JOIN envelope ON number = envelope WHERE roster.lane = ?"""
        envelopes = []
        self._ancestries: dict[int, int] = {}
        rows = db.execute(query, lane).fetchall()
        for number, identifier, author, depth, learned, header, bits in rows:
            facts = facts_of(read_header(header))
            envelopes.append(RosterEnvelope(number, identifier, author, depth, facts, learned))
            if bits:
                self._ancestries[number] = int.from_bytes(bits, "little")
        self._take_keys(envelopes)
        self._set_roster(envelopes)
        query = """SELECT DISTINCT envelope.id FROM missing CROSS JOIN entry USING (row)
            CROSS JOIN envelope ON envelope.number = entry.envelope WHERE missing.lane = ?"""
        self.incomplete = dict.fromkeys(column(db, query, self.number))

    def _keep_settled(self, settled: Heard) -> bool:
        """Return whether anything changed."""
        if settled == self.membership.settled:
            return False
        self.remember(settled={key: list(heard) for key, heard in settled.items()})
        return True

    def _set_roster(self, envelopes: Sequence[RosterEnvelope]) -> None:
        heard = [notice.read() for notice in self.membership.notices]
        self.roster: Roster = Roster(envelopes, self._ancestry, self.membership.settled, heard)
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
            return (
                list(msgpack.unpackb(packed)) if packed else []
            )  # None are left of an erased lane.

        if number not in self._ancestries:
            known = max((n for n in self._ancestries if n < number), default=0)
            if self.heads and max(self.heads) - number < number - known:  # Take the shorter walk.
                found = ancestry_from_heads(number, parents_of, self.heads)
            else:
                found = ancestry(number, parents_of, self._ancestries)
            self._ancestries[number] = found
            if self.db.in_transaction:  # It is saved, so that no start has to walk the lane.
                bits = found.to_bytes(number // 8 + 1, "little")
                self.db.execute("UPDATE roster SET ancestry = ? WHERE envelope = ?", (bits, number))
        return self._ancestries[number]


def _damaged_payloads(identifier: bytes, envelope: Envelope) -> list[int]:
    """Return their places. A damaged header, or a lost row, leaves no way to tell."""
    if envelope_id(envelope.header) != identifier:
        return []
    entries = read_header(envelope.header).entries
    if len(entries) != len(envelope.payloads):
        return []
    return [
        index
        for index, payload in enumerate(envelope.payloads)
        if payload is not None and payload_digest(payload) != entries[index].digest
    ]


def _runs(sealed: Sealed) -> Iterator[Sealed]:
    """Cut entries into envelopes. A peer would refuse an oversized payload, and all after it."""
    start = size = 0
    for index, (_, payload) in enumerate(sealed):
        if len(payload) > limits.PAYLOAD_BYTES:
            raise InvalidInput(f"a shard is over the limit of {limits.BODY_BYTES} bytes")
        if index - start == limits.ENTRIES or size >= BATCH_BYTES:
            yield sealed[start:index]
            start, size = index, 0
        size += len(payload)
    yield sealed[start:]


class _Place(NamedTuple):
    number: int
    depth: int
    first_row: int


class Appender:
    """One batch of envelopes. Use it in the lane's transaction, and `finish` before the end."""

    def __init__(self, lane: Lane) -> None:
        self.lane, self.db = lane, lane.db
        self._first_row = self._next_row = last_row(lane.db) + 1
        self._last_number = last_envelope(lane.db)
        self._places: dict[bytes, _Place | None] = {}  # by envelope id
        self._unsettled: list[bytes] = []  # shards for `settle` to look at
        # The roster is worked out once for a batch, however many facts the batch holds.
        self._unjudged: list[tuple[bytes, int, bytes]] = []  # author, number and id
        self._with_facts: list[RosterEnvelope] = []
        self._granted: dict[bytes, Role] = {}
        # These are written together, since statements cost more than rows do.
        self._envelopes: list[tuple[object, ...]] = []
        self._entries: list[tuple[object, ...]] = []
        self._arrivals: list[tuple[object, ...]] = []
        self._saved_heads = set(lane.heads)
        self._first_roster = lane.roster

    def look_up(self, ids: Sequence[bytes]) -> None:
        """`append` does this for itself, but one query for a whole batch is quicker."""
        unknown = [identifier for identifier in ids if identifier not in self._places]
        for batch in batches(unknown, 1024) if unknown else ():
            query = f"""SELECT id, number, depth, first_row FROM envelope
                WHERE id IN ({marks(batch)}) AND +lane = ?"""
            rows = self.db.execute(query, (*batch, self.lane.number)).fetchall()
            self._places |= dict.fromkeys(batch) | {row[0]: _Place(*row[1:]) for row in rows}

    def append(self, verified: Verified, learned: Sequence[int] = (), own: bool = False) -> None:
        """Raises Rejected before it changes anything. Copies bring their `learned` times."""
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
        rest = (len(header.entries), encode(parents), envelope.signature, envelope.header)
        self._envelopes.append(found_at + rest)
        self._store_entries(verified, number, learned or [now] * len(header.entries), own)
        if facts := header.facts and facts_of(header):
            self._note_facts(RosterEnvelope(number, verified.id, header.author, depth, facts, now))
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
            self._unsettled += self._new_unsettled()
        if self._unsettled:
            self.lane.settle(self.lane, list(dict.fromkeys(self._unsettled)))
        roster = self.lane.roster
        if roster.removed and (self._unsettled or roster is not self._first_roster):
            self._stop_the_clock()

    def _stop_the_clock(self) -> None:
        """A braked forget may be a thief's if a revoke follows it, or if its author or this device
        is out. Neither seven days nor a wrong clock may then carry it out."""
        lane = self.lane
        query = """SELECT DISTINCT tombstone, author FROM doomed CROSS JOIN entry
            ON entry.row = tombstone CROSS JOIN envelope ON number = envelope
            WHERE due > 0 AND due < ? AND doomed.lane = ?"""
        before, now = (
            (roster.revokes, roster.noticed) for roster in (self._first_roster, lane.roster)
        )
        is_alarmed = before != now or lane.identity.public in lane.roster.removed
        braked = self.db.execute(query, (NEVER, lane.number)).fetchall()
        rows = [row for row, author in braked if is_alarmed or author not in lane.roster.members]
        for table in ("doomed", "erasure") if rows else ():
            chosen = "tombstone IN (SELECT value FROM json_each(?))"
            self.db.execute(f"UPDATE {table} SET due = ? WHERE {chosen}", (NEVER, str(rows)))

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
            # Tombstones written here were confirmed here, so the brake does not count them.
            exempt = [(row[0], self.lane.number, None, 0) for row in rows if row[3] == Kind.FORGET]
            insert_rows(self.db, "INSERT INTO erasure", exempt)

    def _new_unsettled(self) -> list[bytes]:
        """Return the shards of the new rows that meet a tombstone or lack their payload."""
        query = f"""SELECT shard FROM entry AS new WHERE row >= ? AND (payload IS NULL OR EXISTS (
            SELECT 1 FROM entry INDEXED BY tombstone_by_shard
            WHERE kind = {Kind.FORGET:d} AND shard = new.shard))"""
        return column(self.db, query, self._first_row)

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
        """Return the strongest role ever granted to a key, counting a stranger as a keeper."""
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
        """Revisit the earlier envelopes that the new roster holds, or no longer holds."""
        limited = (*new.revokes, *new.role_changes, *new.settled)
        since = dict.fromkeys(limited if old.accepted != new.accepted else (), 0)  # by author
        for key in old.ever_admitted:
            spared = old.spared.get(key, -1), new.spared.get(key, -1)
            if old.terms_of(key) != new.terms_of(key):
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
