"""What can still be read of a log, gathered into a sound one in memory. No file is written.

Nothing is believed for where it lies. An envelope counts by its signature, and a payload by its
digest in a header or, if its envelope is lost, because a lane's key opens it.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgpack
from msgspec import Struct

from lanes.index.reader import export_page
from lanes.log import opening
from lanes.log.keys import KeyFile, Keys
from lanes.log.lane import Lane
from lanes.log.lanes import REAL_WORLD, Log
from lanes.log.reader import LogReader, Trail
from lanes.log.schema import connect_log, last_envelope, last_row, migrate
from lanes.system.database import column, insert_rows, value
from lanes.system.pages import Pages
from protocol.entries import LATEST_TIME, Kind
from protocol.envelopes import Envelope, Header, payload_digest, verify_header
from protocol.errors import Rejected
from protocol.facts import Admit, Create, Role
from protocol.roster import RosterEnvelope
from protocol.sealing import key_id, unseal

_NULL = type(None)
# A row's table is known by the types of its values. A rowid's own column is stored as NULL.
_ENVELOPE = (_NULL, int, bytes, bytes, int, int, int, int, bytes, bytes, bytes)
_ENTRY = (_NULL, int, bytes, int, int, int, int, bytes)


class Signed(Struct):
    """An envelope that was found, with its number and time of arrival in the damaged log."""

    number: int
    arrived: int
    id: bytes
    header: Header
    data: bytes
    signature: bytes

    @property
    def lane(self) -> bytes:
        return self.header.lane or self.id


class _Payload(Struct, gc=False):
    row: int
    envelope: int
    clear: tuple[int, bytes, int, int]  # kind, shard, generation and sensitivity
    learned: int
    data: bytes


class Remains:
    def __init__(self, path: Path, keys: Keys) -> None:
        self.db = connect_log(":memory:")
        migrate(self.db)
        self._payloads: dict[bytes, _Payload] = {}  # by digest, until an envelope claims them
        with closing(Pages(path)) as pages:
            self.stamp, self.is_cut_short = pages.application_id, pages.is_cut_short
            found = self._gather(pages)
        self.lanes_found = {each.lane for each in found.values()}
        memberships = [each for each in keys.memberships if not each.erasing]
        # The key file has the envelopes by which this device founded or entered each lane.
        for membership in memberships:
            for data, signature in filter(None, (membership.founding, *membership.admits)):
                for each in _signed(0, REAL_WORLD.now(), data, signature):
                    found.setdefault(each.id, each)
        self.envelopes: dict[bytes, list[Signed]] = {each.lane: [] for each in memberships}
        self._lost_parents: set[bytes] = set()
        self._store(found)
        self.log = self._opened(Keys(keys.index_key, memberships))
        for lane in self.log.lanes.values():
            self._stand_in_for_lost_facts(lane)
        self._unclaimed = self._adopt_payloads()

    @property
    def unreadable(self) -> int:
        """Count the entries that are known to have been there, and were not forgotten."""
        query = f"""SELECT count(*) FROM entry AS lost WHERE payload IS NULL AND NOT EXISTS (
            SELECT 1 FROM entry WHERE kind = {Kind.FORGET:d} AND shard = lost.shard)"""
        return int(value(self.db, query)) + self._unclaimed

    @property
    def lost_envelopes(self) -> int:
        """This is a lower bound: an envelope is known to be lost if another names it."""
        return len(self._lost_parents)

    def load(self, signed: Signed) -> tuple[Envelope, list[int]]:
        """Return the envelope with the payloads that are left, and each entry's learned time."""
        query = """SELECT payload, entry.learned FROM envelope CROSS JOIN entry
            ON row >= first_row AND row < first_row + entries WHERE id = ? ORDER BY row"""
        rows = self.db.execute(query, (signed.id,)).fetchall()
        return Envelope(signed.data, signed.signature, [r[0] for r in rows]), [r[1] for r in rows]

    def held(self, lane: Lane) -> set[bytes]:
        """Return the ids of the envelopes that a revoke holds."""
        query = "SELECT author, number, id FROM envelope WHERE lane = ?"
        rows = self.db.execute(query, (lane.number,)) if lane.roster.revokes else ()
        return {row[2] for row in rows if lane.roster.role_in(*row) is None}

    def trails(self, lane: Lane) -> Iterator[list[Trail]]:
        reader, row = LogReader(self.db, {lane.number: lane}), 0
        while span := reader.span_after(row, 500):
            yield reader.touched_between(*span)
            row = span[1]

    def export(self, lane: str | None) -> Iterator[bytes]:
        lanes = self.log.lanes.values() if lane is None else [self.log.named(lane)]
        readable = {each.number: each for each in lanes if each.id_key}
        after: int | None = 0
        while after is not None:
            after, lines = export_page(self.db, readable, after, REAL_WORLD.now())
            yield lines

    def _gather(self, pages: Pages) -> dict[bytes, Signed]:
        found = {}
        for rowid, values in pages.rows():
            shape = tuple(map(type, values))
            if shape == _ENVELOPE:
                for each in _signed(rowid, _time(values[5]), values[10], values[9]):
                    found[each.id] = each
            elif shape == _ENTRY:
                _, envelope, shard, kind, generation, sensitivity, learned, data = values
                clear = (kind, shard, generation, sensitivity)
                payload = _Payload(rowid, envelope, clear, _time(learned), data)
                self._payloads[payload_digest(data)] = payload
        return found

    def _store(self, found: dict[bytes, Signed]) -> None:
        lanes = {lane: number for number, lane in enumerate(self.envelopes, 1)}
        insert_rows(self.db, "INSERT INTO lane", [(n, lane) for lane, n in lanes.items()])
        places: dict[bytes, tuple[int, int]] = {}  # This has each envelope's number and depth.
        heads: dict[bytes, set[bytes]] = defaultdict(set)
        for each in _parents_first(found):
            claimed = [self._payloads.pop(entry.digest, None) for entry in each.header.entries]
            if each.lane not in lanes:
                continue
            parents = {*each.header.parents}
            if lost := parents - places.keys():
                # A lost envelope most likely followed all that had arrived before it.
                self._lost_parents |= lost
                parents = parents - lost | heads[each.lane]
            heads[each.lane] = heads[each.lane] - parents | {each.id}
            depth = max((places[parent][1] + 1 for parent in parents), default=int(bool(lost)))
            entries = [
                (e.shard, e.kind, e.generation, e.sensitivity)
                + ((payload.learned, payload.data) if payload else (each.arrived, None))
                for e, payload in zip(each.header.entries, claimed, strict=True)
            ]
            links = msgpack.packb(sorted(places[parent][0] for parent in parents))
            head = (lanes[each.lane], each.id, each.header.author, depth, each.arrived)
            number = self._insert(head, (links, each.signature, each.data), entries)
            places[each.id] = (number, depth)
            self.envelopes[each.lane].append(each)
            if each.header.facts:
                row = (number, lanes[each.lane])
                self.db.execute("INSERT INTO roster (envelope, lane) VALUES (?, ?)", row)

    def _insert(
        self, head: tuple[Any, ...], tail: tuple[bytes, bytes, bytes], entries: list[Any]
    ) -> int:
        """`head` and `tail` are the envelope's columns on either side of those for its rows."""
        number, first = last_envelope(self.db) + 1, last_row(self.db) + 1
        insert_rows(self.db, "INSERT INTO envelope", [(number, *head, first, len(entries), *tail)])
        rows = [(row, number, *entry) for row, entry in enumerate(entries, first)]
        insert_rows(self.db, "INSERT INTO entry", rows)
        return number

    def _opened(self, keys: Keys) -> Log:
        key_file = KeyFile(None)
        key_file.save(keys)
        return Log(self.db, key_file)

    def _stand_in_for_lost_facts(self, lane: Lane) -> None:
        """The log stored an envelope only if its author was admitted, so where that admit is
        lost, one is assumed. The stand-ins serve for reading, and are never signed."""
        me, membership = lane.identity.public, lane.membership
        query = "SELECT min(number) FROM envelope WHERE lane = ?"
        first = value(self.db, query, lane.number) or 0
        if lane.roster.create is None and membership.keys:
            create = Create(lane.name, me.hex()[:8], key_id(membership.keys[0]))
            lane.extend_roster([RosterEnvelope(first, lane.id, me, 0, [create])])
        known = {member.key: (member.role, member.name) for member in membership.introduced}
        authors = {each.header.author for each in self.envelopes[lane.id]}
        admits = [
            Admit(author, *known.get(author, (Role.WRITER, author.hex()[:8])))
            for author in sorted(authors - lane.roster.ever_admitted.keys())
        ]
        if admits and lane.roster.create:
            founder = lane.roster.envelopes[0].author
            lane.extend_roster([RosterEnvelope(first, bytes(32), founder, 1, admits)])

    def _adopt_payloads(self) -> int:
        """Give the payloads of lost envelopes a stand-in that this device wrote. Return how many
        are left out, because no key opens them or a removed member may have written them."""
        by_envelope = defaultdict(list)
        for payload in sorted(self._payloads.values(), key=lambda payload: payload.row):
            by_envelope[payload.envelope].append(payload)
        self.adopted: set[bytes] = set()
        lanes = [lane for lane in self.log.lanes.values() if not self.held(lane)]
        adopted = 0
        for number, payloads in by_envelope.items():
            for lane in lanes:
                entries = [
                    (p.clear[1], p.clear[0], *p.clear[2:], p.learned, p.data)
                    for p in payloads
                    if unseal(lane.id, lane.keys, p.clear, p.data)
                ]
                if entries:
                    identifier = payload_digest(entries[0][-1])
                    depth = self._depth_before(lane, number)
                    head = (lane.number, identifier, lane.identity.public, depth, 0)
                    self._insert(head, (msgpack.packb([]), b"", b""), entries)
                    self.adopted.add(identifier)
                    adopted += len(entries)
        # A payload that was changed is already counted as absent from its own envelope.
        numbers = {each.number for found in self.envelopes.values() for each in found}
        loose = sum(len(found) for number, found in by_envelope.items() if number not in numbers)
        self._payloads.clear()
        return max(loose - adopted, 0)

    def _depth_before(self, lane: Lane, number: int) -> int:
        earlier = (each.id for each in reversed(self.envelopes[lane.id]) if each.number < number)
        query = "SELECT depth FROM envelope WHERE id = ?"
        return sum(column(self.db, query, next(earlier, b""))) + 1


def read_home(folder: Path) -> tuple[Keys, Remains]:
    """Refuse keys that are not the log's, since reading with them would find an empty memory."""
    keys = opening.open_keys(folder).keys
    remains = Remains(source_in(folder), keys)
    found = (remains.lanes_found, remains.stamp)
    are_strangers = found[0] and not found[0] & {each.lane for each in keys.memberships}
    if not opening.fits(keys, *found) and opening.copy_fits(folder, *found):
        raise opening.mismatch(folder, *found)
    if are_strangers:
        raise opening.strangers(folder)
    return keys, remains


def source_in(folder: Path) -> Path:
    log, rescued = folder / opening.LOG, folder / opening.RESCUED
    return rescued if rescued.exists() and not (log.exists() and log.stat().st_size) else log


def _signed(number: int, arrived: int, data: bytes, signature: bytes) -> Iterator[Signed]:
    with suppress(Rejected):
        yield Signed(number, arrived, *verify_header(data, signature), data, signature)


def _time(stored: int) -> int:
    return stored if 0 <= stored <= LATEST_TIME else REAL_WORLD.now()


def _parents_first(found: dict[bytes, Signed]) -> Iterator[Signed]:
    """Keep the order of arrival, except where a damaged number puts a child before its parent."""
    done: set[bytes] = set()
    stack = sorted(found.values(), key=lambda each: (each.number, bool(each.header.lane)))[::-1]
    while stack:
        each = stack[-1]
        if waiting := [found[p] for p in each.header.parents if p in found and p not in done]:
            stack += waiting
        elif stack.pop().id not in done:
            done.add(each.id)
            yield each
