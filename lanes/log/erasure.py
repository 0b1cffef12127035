"""Which payloads tombstones erase, and when. Keepers run this too, since it needs only headers.

A payload is in one of these states:

- Present: no tombstone reaches it.
- Doomed: a tombstone reaches it. It is erased when it is due, unless the lane is contested.
  It is due at once if the tombstone was written here or fits the day's allowance. Otherwise it is
  *braked*, and due in seven days or when the user says so. A tombstone that another device copied
  from another lane is always braked, because nobody chose to forget this device's shard.
- Erased: it is NULL, and a tombstone reaches it.
- Missing: it is NULL with no tombstone to explain that, so peers are asked for it.
"""

from collections.abc import Iterable, Sequence

from lanes.log.lane import Lane
from lanes.log.reader import LogReader, Trail
from lanes.system.database import (
    Connection,
    batches,
    column,
    insert_rows,
    marks,
    transaction,
    value,
)
from protocol.entries import CARRIED, EARLIEST_TIME, Kind
from protocol.merge import covering, tombstones

DAY = 86_400_000_000
# The brake against a stolen laptop: past this many a day from elsewhere, erasing waits.
DAILY_ALLOWANCE = 100
GRACE = 7 * DAY


def settle(lane: Lane, shards: Sequence[bytes]) -> None:
    """Work out afresh which of these shards' payloads are doomed, and which are missing."""
    db, brake = lane.db, _Brake(lane)
    for batch in batches(shards, 1024):
        query = f"SELECT row FROM entry WHERE shard IN ({marks(batch)}) AND payload IS NULL"
        absent = set(column(db, query, *batch))
        rows, doomed, missing = [], [], []
        for trail in LogReader(db, {lane.number: lane}).shards(batch):
            forgets = tombstones(trail.entries)
            for entry in trail.entries:
                rows.append(entry.row)
                reaching = covering(entry, forgets)
                if reaching and entry.row not in absent:
                    due, tombstone = min(
                        (brake.due(each.row, each.sensitivity == CARRIED), each.row)
                        for each in reaching
                    )
                    doomed.append((entry.row, lane.number, tombstone, due))
                elif entry.row in absent and not reaching:
                    missing.append((entry.row, lane.number))
        for table, found in (("doomed", doomed), ("missing", missing)):
            query = f"DELETE FROM {table} WHERE row IN (SELECT value FROM json_each(?))"
            db.execute(query, (str(rows),))
            insert_rows(db, f"INSERT INTO {table}", found)
        lane.has_doomed |= bool(doomed)
        lane.recount_gaps(rows)


def due_rows(db: Connection, lanes: Iterable[Lane], now: int, limit: int) -> list[int]:
    """A contested lane erases nothing: its tombstones may be a thief's."""
    query = f"SELECT row FROM doomed WHERE due <= ? AND lane IN ({_erasing(lanes)}) LIMIT ?"
    return column(db, query, now, limit)


def erase(db: Connection, lanes: Iterable[Lane], rows: Sequence[int], now: int) -> None:
    """The rows are checked again, since the roster may have changed after they were chosen."""
    still_due = f"""SELECT row FROM doomed WHERE row IN (SELECT value FROM json_each(?))
        AND +due <= ? AND lane IN ({_erasing(lanes)})"""
    with transaction(db):
        for action in ("UPDATE entry SET payload = NULL", "DELETE FROM doomed"):
            db.execute(f"{action} WHERE row IN ({still_due})", (str(list(rows)), now))


def braked_rows(lane: Lane) -> list[int]:
    """Return the tombstones that hide their shards, and are waiting to erase them."""
    query = "SELECT DISTINCT tombstone FROM doomed WHERE due > ? AND lane = ? ORDER BY 1"
    return column(lane.db, query, lane.world.now(), lane.number)


def is_braking(lane: Lane) -> bool:
    query = "SELECT 1 FROM doomed WHERE due > ? AND lane = ? LIMIT 1"
    return bool(value(lane.db, query, lane.world.now(), lane.number))


def tombstone_rows(db: Connection, lane: Lane, learned_after: int = EARLIEST_TIME) -> list[int]:
    query = f"""SELECT row FROM entry INDEXED BY tombstone_by_shard
        CROSS JOIN envelope ON number = envelope
        WHERE kind = {Kind.FORGET:d} AND lane = ? AND envelope.learned > ?"""
    return column(db, query, lane.number, learned_after)


def count_unforgotten(lane: Lane) -> int:
    """Count the live shards by their headers, which takes no key and no index."""
    query = f"""SELECT count(*) FROM (SELECT 1 FROM entry CROSS JOIN envelope ON number = envelope
        WHERE lane = ? GROUP BY shard HAVING max(iif(kind = {Kind.CAPTURE:d}, generation, -1))
        > max(iif(kind = {Kind.FORGET:d}, generation, -1)))"""
    return int(value(lane.db, query, lane.number))


def would_brake_peers(db: Connection, lane: Lane, more: int) -> bool:
    """Whether this many more tombstones would pass the other devices' allowance for the day."""
    return more + len(tombstone_rows(db, lane, lane.world.now() - DAY)) > DAILY_ALLOWANCE


def authors_of(lane: Lane, rows: Sequence[int]) -> list[str]:
    query = """SELECT DISTINCT author FROM entry CROSS JOIN envelope ON number = envelope
        WHERE row IN (SELECT value FROM json_each(?))"""
    return sorted(map(lane.roster.name_of, column(lane.db, query, str(list(rows)))))


def erased_before_brake(lane: Lane) -> int:
    """Count the shards that the allowance let through, from the day that the brake came on."""
    query = """SELECT count(*) FROM erasure WHERE lane = ?1
        AND counted > (SELECT min(due) FROM doomed WHERE lane = ?1 AND due > ?2) - ?3"""
    return int(value(lane.db, query, lane.number, lane.world.now(), GRACE + DAY))


def brake_from(lane: Lane, first_row: int) -> None:
    """Make the tombstones from this row on wait, whatever the day's allowance."""
    due = (lane.world.now() + GRACE, lane.number, first_row)
    with transaction(lane.db):
        for change in ("doomed SET due = ?", "erasure SET counted = NULL, due = ?"):
            lane.db.execute(f"UPDATE {change} WHERE lane = ? AND tombstone >= ?", due)


def caught_rows(lane: Lane, trail: Trail) -> set[int]:
    """Return the rows of a shard's payloads that only the brake has kept."""
    query = "SELECT row FROM doomed WHERE row IN (SELECT value FROM json_each(?)) AND +due > 0"
    return set(column(lane.db, query, str([entry.row for entry in trail.entries])))


def release_brake(lane: Lane, tombstone_rows: Sequence[int]) -> None:
    with transaction(lane.db):
        for table in ("doomed", "erasure"):
            query = (
                f"UPDATE {table} SET due = 0 WHERE tombstone IN (SELECT value FROM json_each(?))"
            )
            lane.db.execute(query, (str(list(tombstone_rows)),))


def _erasing(lanes: Iterable[Lane]) -> str:
    return ",".join(str(lane.number) for lane in lanes if not lane.roster.contested)


class _Brake:
    def __init__(self, lane: Lane) -> None:
        self._lane, self._now = lane, lane.world.now()
        query = "SELECT count(*) FROM erasure WHERE counted > ? AND lane = ?"
        self._used: int = value(lane.db, query, self._now - DAY, lane.number)

    def due(self, tombstone: int, is_carried: bool) -> int:
        lane = self._lane
        due: int | None = value(lane.db, "SELECT due FROM erasure WHERE tombstone = ?", tombstone)
        if due is None:
            allowed = self._used < DAILY_ALLOWANCE and not (
                is_carried or lane.membership.recovering
            )
            self._used += allowed
            counted, due = (self._now, 0) if allowed else (None, self._now + GRACE)
            row = (tombstone, lane.number, counted, due)
            lane.db.execute("INSERT INTO erasure VALUES (?, ?, ?, ?)", row)
        return due
