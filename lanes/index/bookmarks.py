"""bookmarks.db: small facts of this device, by name, which the log cannot give back.

They hold paths, so the file is encrypted as the index is. Names that start with `file:` say how
much of a history the log has. They are dropped when the log no longer reaches as far as it did.
"""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, msgpack

from lanes.log.schema import last_row
from lanes.system.database import (
    Connection,
    connect_encrypted,
    insert_rows,
    is_corruption,
    remove_database,
    transaction,
    truncate_journal,
    value,
)

logger = logging.getLogger(__name__)

T = TypeVar("T")
FILE = "bookmarks.db"
OF_THE_LOG = "file:"


class Extent(Struct):
    """How far the log reached when bookmarks were last saved."""

    row: int
    lanes: list[tuple[bytes, int, bytes]]  # Each is a lane's id, its last position and its chain.


class BookmarkFile:
    """Only one thread uses this. `tell` is given what the user should hear of."""

    def __init__(self, folder: Path, key: bytes, log: Connection, tell: Callable[[str], None]):
        self._path, self._key, self._log, self._tell = folder / FILE, key, log, tell
        self._db: Connection = None
        if not self._use(self._fits_log):
            self.drop_those_of_the_log()

    def read(self) -> dict[str, bytes]:
        return self._use(lambda db: dict(db.execute("SELECT name, data FROM bookmark").fetchall()))

    def save(self, changed: Mapping[str, bytes | None]) -> None:
        query = """SELECT id, position, chain FROM lane CROSS JOIN arrival ON lane = number
            AND position = (SELECT max(position) FROM arrival WHERE lane = number)"""
        extent = Extent(last_row(self._log), self._log.execute(query).fetchall())

        def write(db: Connection) -> None:
            with transaction(db):
                rows = [(name, data) for name, data in changed.items() if data is not None]
                insert_rows(db, "INSERT OR REPLACE INTO bookmark", rows)
                for name in [name for name, data in changed.items() if data is None]:
                    db.execute("DELETE FROM bookmark WHERE name = ?", (name,))
                db.execute("INSERT OR REPLACE INTO extent VALUES (1, ?)", (msgpack.encode(extent),))

        self._use(write)

    def drop_those_of_the_log(self) -> None:
        self.save({name: None for name in self.read() if name.startswith(OF_THE_LOG)})

    def truncate_journal(self) -> bool:
        return self._use(truncate_journal)

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _fits_log(self, db: Connection) -> bool:
        if not (saved := value(db, "SELECT data FROM extent")):
            return True
        extent, log = msgpack.decode(saved, type=Extent), self._log
        query = """SELECT chain IS ? FROM lane
            LEFT JOIN arrival ON lane = number AND position = ? WHERE id = ?"""
        # A lane that was left has no row, and takes nothing away from the others' bookmarks.
        found = [value(log, query, chain, end, lane) for lane, end, chain in extent.lanes]
        return extent.row <= last_row(log) and 0 not in found

    def _use(self, work: Callable[[Connection], T]) -> T:
        try:
            return work(self._connected())
        except Exception as error:
            if not is_corruption(error):
                raise
        self.close()
        remove_database(self._path)
        said = f"{self._path} was damaged, and starts afresh: `memlane scan` reads everything again"
        logger.warning(said)
        self._tell(said)
        return work(self._connected())

    def _connected(self) -> Connection:
        if self._db is None:
            self._db = db = connect_encrypted(self._path, self._key, "cache_size = -200")
            db.execute("CREATE TABLE IF NOT EXISTS bookmark (name TEXT PRIMARY KEY, data BLOB)")
            db.execute("CREATE TABLE IF NOT EXISTS extent (id INTEGER PRIMARY KEY, data BLOB)")
        return self._db
