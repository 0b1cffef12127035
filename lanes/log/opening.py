"""Opening a home's key file and log, and refusing a pair that would pass for an empty memory.

A first start writes keys with no lane, then the log's tables, and only then a lane's keys. So keys
that name a lane prove that there was a log, wherever a crash fell.
"""

from collections.abc import Collection
from pathlib import Path

from lanes.log.keys import START_AFRESH, KeyFile, Keys, copy_of, read_copy
from lanes.log.lanes import Log
from lanes.system.database import Connection, StorageError, column, value
from protocol.errors import MemlaneError, Rejected
from protocol.primitives import digest

LOG, KEYS = "log.db", "keys"
RESCUED = "log.db.rescued"  # A node writes this as it stops, if its log was deleted under it.


class DamagedLog(StorageError):
    def __init__(self, path: Path, how: object) -> None:
        super().__init__(
            f"{path} is damaged ({how}): run `memlane doctor --salvage`, which keeps all that is "
            "readable"
        )


class LostLog(StorageError):
    def __init__(self, path: Path, how: str) -> None:
        super().__init__(
            f"{path} {how}: run `memlane down` and put it back. Or run `memlane doctor --salvage`, "
            "which refills a new log from your other devices, and then `memlane restore FILE` if "
            "you have a backup"
        )


def open_keys(folder: Path) -> KeyFile:
    """Return the home's keys, which are made only if nothing shows that it ever had any."""
    path, spare = folder / KEYS, read_copy(folder / KEYS)
    if not path.exists() and (_size(folder / LOG) or (spare and spare.memberships)):
        step = f"copy {copy_of(path)} to it" if spare else "put it back"
        raise MemlaneError(
            f"{path} is missing, and {LOG} cannot be read without it: {step}. Or {START_AFRESH}"
        )
    return KeyFile(path)


def require_log(folder: Path, keys: Keys) -> None:
    """Call this first, since SQLite makes a missing file and drops an empty one's journal."""
    path = folder / LOG
    if keys.memberships and not _size(path):
        raise LostLog(path, "is empty" if path.exists() else "is missing")


def open_log(folder: Path, db: Connection, key_file: KeyFile) -> Log:
    keys, stamp = key_file.keys, value(db, "PRAGMA application_id")
    version = value(db, "PRAGMA user_version")
    if keys.memberships and not version:
        raise LostLog(folder / LOG, "is empty")
    has_lanes = value(db, "SELECT 1 FROM sqlite_schema WHERE name = 'lane'")
    lanes = column(db, "SELECT id FROM lane") if has_lanes else []
    if not fits(keys, lanes, stamp):
        raise mismatch(folder, lanes, stamp)
    try:
        log = Log(db, key_file)
    except (Rejected, TypeError, ValueError) as error:  # A damaged row may hold any value.
        raise DamagedLog(folder / LOG, "a lane's members cannot be read") from error
    if not stamp:
        db.execute(f"PRAGMA application_id = {stamp_of(keys)}")
    return log


def stamp_of(keys: Keys) -> int:
    """The log's header holds this. It tells apart two devices that have the same lanes."""
    return int.from_bytes(digest(b"stamp", keys.index_key, size=4)) >> 1 or 1


def fits(keys: Keys, lanes: Collection[bytes], stamp: int) -> bool:
    """A lane enters the key file before the log and leaves it after, so the log never has more."""
    return stamp in (0, stamp_of(keys)) and {*lanes} <= {each.lane for each in keys.memberships}


def copy_fits(folder: Path, lanes: Collection[bytes], stamp: int) -> bool:
    spare = read_copy(folder / KEYS)
    return bool(spare and fits(spare, lanes, stamp))


def mismatch(folder: Path, lanes: Collection[bytes], stamp: int) -> MemlaneError:
    path = folder / KEYS
    step = (
        f"copy {copy_of(path)} over it, which does"
        if copy_fits(folder, lanes, stamp)
        else f"put back the right one. If the keys are right, run `memlane doctor --salvage`. "
        f"If they are lost, {START_AFRESH}"
    )
    return MemlaneError(
        f"{path} does not belong with {LOG}, so one of them is another install's or an older "
        f"copy: {step}"
    )


def strangers(folder: Path) -> MemlaneError:
    return MemlaneError(
        f"{folder / KEYS} opens no lane of {LOG}, so nothing was changed: put back the right keys. "
        f"If these are right, move {LOG} away and run `memlane doctor --salvage`. If the right "
        f"ones are lost, {START_AFRESH}"
    )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
