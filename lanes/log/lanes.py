"""The log: every lane that this node holds, and entering and leaving them."""

import os
import time
from collections.abc import ItemsView, Iterable, Iterator, Mapping, ValuesView
from typing import TypeVar

from msgspec import structs

from lanes.log import erasure
from lanes.log.keys import KeyFile
from lanes.log.lane import Lane, World
from lanes.log.membership import Membership, Source
from lanes.log.reader import LogReader, Trail
from lanes.log.schema import migrate
from lanes.system.database import Connection, column, transaction, value
from protocol import limits
from protocol.envelopes import Envelope, sign
from protocol.errors import InvalidInput, NotFound
from protocol.facts import Create, Key
from protocol.keyring import box_key
from protocol.primitives import Identity
from protocol.sealing import key_id

K = TypeVar("K")

PERSONAL = "personal"
REAL_WORLD = World(lambda: time.time_ns() // 1000, os.urandom)
ERASED_ROWS, ERASED_ENVELOPES = 2000, 1000  # One step of erasing a lane stops at either.
_LANE_TABLES = ("arrival", "cursor", "head", "held", "roster", "missing", "doomed", "erasure")


class Published(Mapping[K, Lane]):
    """The lanes, for any thread to read. The log's thread replaces the dictionary and never
    changes it, so a loop over the lanes sees them as they stood when it began."""

    def __init__(self) -> None:
        self.snapshot: dict[K, Lane] = {}

    def __getitem__(self, key: K) -> Lane:
        return self.snapshot[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self.snapshot)

    def __len__(self) -> int:
        return len(self.snapshot)

    def items(self) -> ItemsView[K, Lane]:
        return self.snapshot.items()

    def values(self) -> ValuesView[Lane]:
        return self.snapshot.values()


class Log:
    """Used on one thread, except that others may look lanes up."""

    def __init__(self, db: Connection, keys: KeyFile, world: World = REAL_WORLD) -> None:
        self.db, self.key_file, self.world = db, keys, world
        self.lanes = Published[bytes]()  # by id; those being erased are left out
        self.by_number = Published[int]()
        self.reader = LogReader(db, self.by_number)
        migrate(db)
        for membership in keys.keys.memberships:
            self._open(membership)

    def named(self, name: str) -> Lane:
        """During a first pairing two lanes share a name: the new one has it once it has arrived."""
        found = [lane for lane in self.lanes.values() if lane.name == name]
        if not found:
            known = ", ".join(sorted({lane.name for lane in self.lanes.values()}))
            raise NotFound(f"there is no lane named {name!r}; this device has: {known}")
        return max(found, key=lambda lane: (lane.has_arrived, bool(lane.membership.absorbs)))

    def has_name(self, name: str) -> bool:
        return any(lane.name == name for lane in self.lanes.values())

    def free_name(self, *wanted: str) -> str:
        numbered = (f"{wanted[-1]}-{n}" for n in range(2, limits.LANES + 2))
        return next(name for name in (*wanted, *numbered) if not self.has_name(name))

    def create(
        self, name: str, device: str, absorbs: Source | None = None, hidden: bool = False
    ) -> Lane:
        if self.has_name(check_name(name, "lane")):
            raise InvalidInput(f"there is already a lane named {name}")
        seed, key = self.world.entropy(32), self.world.entropy(32)
        founder = Identity(seed)
        box = (founder.public, box_key(key, founder.public))
        facts = (
            Create(name, check_name(device, "device"), key_id(key)),
            Key(key_id(key), True, [box]),
        )
        created = sign(founder, b"", [], facts)
        founding = (created.envelope.header, created.envelope.signature)
        return self.enter(
            Membership(created.id, name, seed, founding, absorbs=absorbs, hidden=hidden)
        )

    def enter(self, membership: Membership) -> Lane:
        if len(self.lanes) >= limits.LANES:
            raise InvalidInput(f"a device holds at most {limits.LANES} lanes: leave one first")
        if any(lane.id == membership.lane for lane in self.by_number.values()):
            raise InvalidInput("this device holds that lane already, or is still erasing it")
        self.key_file.put(membership)
        return self._open(membership)

    def reenter(self, lane: Lane, invited: Membership) -> Lane:
        """Come back under a new key, keeping what is already stored."""
        keys = list(dict.fromkeys([*lane.keys.values(), *invited.keys]))
        renewed = ("seed", "admits", "introduced", "shares_key", "original")
        fresh = {field: getattr(invited, field) for field in renewed}
        membership = structs.replace(lane.membership, keys=keys, **fresh)
        self.key_file.put(membership)
        return self._open(membership)

    def update(self, lane: Lane, **changes: object) -> None:
        membership = structs.replace(lane.membership, **changes)
        if membership.erasing and not lane.membership.erasing:
            self.key_file.note_departure(lane.id)
        self.key_file.put(membership)
        lane.membership = membership
        self._publish(self.by_number.values())

    def keep_keys(self) -> None:
        """Mend the key file, and add the lane keys that only an envelope holds. Otherwise one bad
        page could take all that was sealed under such a key."""
        self.key_file.mend()
        for lane in self.lanes.values():
            keys = list(dict.fromkeys([*lane.membership.keys, *lane.keys.values()]))
            if len(keys) > max(len(lane.membership.keys), 1):  # The first came with the lane.
                self.update(lane, keys=keys)

    def erase_some_of(self, lane: Lane) -> bool:
        """Take one short step of erasing a lane that was left, and say whether more remains."""
        db = self.db
        query = """SELECT number, coalesce(envelope.entries, 0) FROM arrival
            LEFT JOIN envelope ON envelope.id = arrival.envelope
            WHERE arrival.lane = ? ORDER BY position DESC LIMIT ?"""
        with lane.transaction():
            numbers, rows = [], 0
            for number, count in db.execute(query, (lane.number, ERASED_ENVELOPES)).fetchall():
                numbers.append(number)  # It is None for an envelope that arrived again later.
                if (rows := rows + count) >= ERASED_ROWS:
                    break
            listed = (str([*filter(None, numbers)]),)
            chosen = "number IN (SELECT value FROM json_each(?))"
            query = f"""DELETE FROM entry WHERE row IN (SELECT row FROM envelope CROSS JOIN entry
                ON row >= first_row AND row < first_row + entries WHERE {chosen})"""
            db.execute(query, listed)
            db.execute(f"DELETE FROM envelope WHERE {chosen}", listed)
            lane.end = lane.end - len(numbers) if numbers else 0
            query = "DELETE FROM arrival WHERE lane = ? AND position > ?"
            db.execute(query, (lane.number, lane.end))
            if lane.end:
                return True
            for table in _LANE_TABLES:
                db.execute(f"DELETE FROM {table} WHERE lane = ?", (lane.number,))
            db.execute("DELETE FROM lane WHERE number = ?", (lane.number,))
        self.key_file.remove(lane.id)
        self._publish(other for other in self.by_number.values() if other is not lane)
        return False

    def due_rows(self, limit: int) -> list[int]:
        return erasure.due_rows(self.db, self.lanes.values(), self.world.now(), limit)

    def erase(self, rows: list[int]) -> None:
        erasure.erase(self.db, self.lanes.values(), rows, self.world.now())
        for lane in self.lanes.values():
            lane.recent.clear()

    def flush_cursors(self) -> None:
        for lane in self.lanes.values():
            lane.flush_cursors()

    def replica_of(self, trail: Trail) -> Lane:
        if trail.lane.id not in self.lanes:
            raise NotFound(f"this device has left lane {trail.lane.name}")
        return self.lanes[trail.lane.id]

    def is_sole_member(self, lane: Lane) -> bool:
        return lane.is_alone

    def _open(self, membership: Membership) -> Lane:
        query = "SELECT number FROM lane WHERE id = ?"
        if not column(self.db, query, membership.lane):
            with transaction(self.db):
                self.db.execute("INSERT INTO lane (id) VALUES (?)", (membership.lane,))
        number = value(self.db, query, membership.lane)
        lane = Lane(self.db, number, membership, self.world, erasure.settle, self.key_file.put)
        if membership.founding and not (lane.end or membership.erasing):
            lane.receive([Envelope(*membership.founding, [])])
        self._publish([*self.by_number.values(), lane])
        return lane

    def _publish(self, lanes: Iterable[Lane]) -> None:
        self.by_number.snapshot = {lane.number: lane for lane in lanes}
        kept = (lane for lane in self.by_number.values() if not lane.membership.erasing)
        self.lanes.snapshot = {lane.id: lane for lane in kept}


def check_name(name: str, what: str) -> str:
    if not (0 < len(name) <= limits.NAME_CHARS and name.isprintable() and name == name.strip()):
        raise InvalidInput(f"a {what}'s name must be 1 to {limits.NAME_CHARS} printable characters")
    return name
