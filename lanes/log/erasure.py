"""Which payloads tombstones erase, and when. Keepers run this too: it needs headers alone."""

from collections.abc import Sequence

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
from protocol.merge import killers, tombstones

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
            graves = tombstones(trail.entries)
            for entry in trail.entries:
                rows.append(entry.row)
                reaching = killers(entry, graves)
                if reaching and entry.row not in absent:
                    due, grave = min((brake.due(grave.row), grave.row) for grave in reaching)
                    doomed.append((entry.row, lane.number, grave, due))
                elif entry.row in absent and not reaching:
                    missing.append((entry.row, lane.number))
        for table, found in (("doomed", doomed), ("missing", missing)):
            query = f"DELETE FROM {table} WHERE row IN (SELECT value FROM json_each(?))"
            db.execute(query, (str(rows),))
            insert_rows(db, f"INSERT INTO {table}", found)
        lane.has_doomed |= bool(doomed)
        lane.recount_gaps(rows)


def due_rows(db: Connection, lanes: Sequence[Lane], now: int, limit: int) -> list[int]:
    """A contested lane erases nothing: its tombstones may be a thief's."""
    query = f"SELECT row FROM doomed WHERE due <= ? AND lane IN ({_erasing(lanes)}) LIMIT ?"
    return column(db, query, now, limit)


def erase(db: Connection, lanes: Sequence[Lane], rows: Sequence[int], now: int) -> None:
    """The rows are checked again, since the roster may have changed after they were chosen."""
    still_due = f"""SELECT row FROM doomed WHERE row IN (SELECT value FROM json_each(?))
        AND +due <= ? AND lane IN ({_erasing(lanes)})"""
    with transaction(db):
        for action in ("UPDATE entry SET payload = NULL", "DELETE FROM doomed"):
            db.execute(f"{action} WHERE row IN ({still_due})", (str(list(rows)), now))


def braked_rows(lane: Lane) -> list[int]:
    """Tombstones that hide their shards, and are waiting to erase them."""
    query = "SELECT DISTINCT tombstone FROM doomed WHERE due > ? AND lane = ?"
    return column(lane.db, query, lane.world.now(), lane.number)


def caught_rows(lane: Lane, trail: Trail) -> set[int]:
    """A shard's payloads that only the brake has kept."""
    query = "SELECT row FROM doomed WHERE row IN (SELECT value FROM json_each(?)) AND +due > 0"
    return set(column(lane.db, query, str([entry.row for entry in trail.entries])))


def release_brake(lane: Lane, tombstone_rows: Sequence[int]) -> None:
    with transaction(lane.db):
        for table in ("doomed", "erasure"):
            query = (
                f"UPDATE {table} SET due = 0 WHERE tombstone IN (SELECT value FROM json_each(?))"
            )
            lane.db.execute(query, (str(list(tombstone_rows)),))


def _erasing(lanes: Sequence[Lane]) -> str:
    return ",".join(str(lane.number) for lane in lanes if not lane.roster.contested)


class _Brake:
    def __init__(self, lane: Lane) -> None:
        self._lane, self._now = lane, lane.world.now()
        query = "SELECT count(*) FROM erasure WHERE counted > ? AND lane = ?"
        self._used: int = value(lane.db, query, self._now - DAY, lane.number)

    def due(self, tombstone: int) -> int:
        lane = self._lane
        due: int | None = value(lane.db, "SELECT due FROM erasure WHERE tombstone = ?", tombstone)
        if due is None:
            allowed = self._used < DAILY_ALLOWANCE
            self._used += allowed
            counted, due = (self._now, 0) if allowed else (None, self._now + GRACE)
            row = (tombstone, lane.number, counted, due)
            lane.db.execute("INSERT INTO erasure VALUES (?, ?, ?, ?)", row)
        return due
