"""The tables of log.db. Its format number is how many of these migrations it has had."""

from pathlib import Path

from lanes.system.database import Connection, connect, value
from protocol.errors import MemlaneError

MIGRATIONS = [
    """
    CREATE TABLE lane (number INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB NOT NULL UNIQUE);

    -- In arrival order. `parents` holds envelope numbers, as a msgpack array.
    CREATE TABLE envelope (
        number INTEGER PRIMARY KEY AUTOINCREMENT, lane INTEGER NOT NULL, id BLOB NOT NULL UNIQUE,
        author BLOB NOT NULL, depth INTEGER NOT NULL, learned INTEGER NOT NULL,
        first_row INTEGER NOT NULL, entries INTEGER NOT NULL, parents BLOB NOT NULL,
        signature BLOB NOT NULL, header BLOB NOT NULL
    );

    -- An envelope's entries take consecutive rows. An erased or missing payload is NULL.
    CREATE TABLE entry (
        row INTEGER PRIMARY KEY AUTOINCREMENT, envelope INTEGER NOT NULL, shard BLOB NOT NULL,
        kind INTEGER NOT NULL, generation INTEGER NOT NULL, sensitivity INTEGER NOT NULL,
        learned INTEGER NOT NULL, payload BLOB
    );
    CREATE INDEX entry_by_shard ON entry (shard);
    CREATE INDEX tombstone_by_shard ON entry (shard) WHERE kind = 4;

    -- What peers' cursors count: each envelope, and again whenever a payload of it comes late.
    -- `entries` is the lane's running total.
    CREATE TABLE arrival (
        lane INTEGER, position INTEGER, envelope BLOB NOT NULL, chain BLOB NOT NULL,
        entries INTEGER NOT NULL, PRIMARY KEY (lane, position)
    ) WITHOUT ROWID;
    CREATE TABLE cursor (
        lane INTEGER, member BLOB, position INTEGER NOT NULL, chain BLOB NOT NULL,
        PRIMARY KEY (lane, member)
    ) WITHOUT ROWID;

    CREATE TABLE head (envelope INTEGER PRIMARY KEY, lane INTEGER NOT NULL);
    CREATE TABLE held (envelope INTEGER PRIMARY KEY, lane INTEGER NOT NULL);

    -- Envelopes with roster facts, and their ancestors (a bit each) once that has been asked.
    CREATE TABLE roster (envelope INTEGER PRIMARY KEY, lane INTEGER NOT NULL, ancestry BLOB);

    -- Payloads absent with no tombstone to explain it, and those that a tombstone will erase.
    CREATE TABLE missing (row INTEGER PRIMARY KEY, lane INTEGER NOT NULL);
    CREATE TABLE doomed (
        row INTEGER PRIMARY KEY, lane INTEGER NOT NULL, tombstone INTEGER NOT NULL,
        due INTEGER NOT NULL
    );
    CREATE INDEX doomed_by_due ON doomed (due);

    -- When each tombstone may erase. `counted` is when it used the day's allowance, if it did.
    CREATE TABLE erasure (
        tombstone INTEGER PRIMARY KEY, lane INTEGER NOT NULL, counted INTEGER, due INTEGER NOT NULL
    );
    CREATE INDEX erasure_by_count ON erasure (counted) WHERE counted IS NOT NULL;

    -- Rows whose meaning changed after they were stored, for the index to read again.
    CREATE TABLE revisit (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        first_row INTEGER NOT NULL, last_row INTEGER NOT NULL
    );
    """,
]


def connect_log(path: Path | str) -> Connection:
    return connect(
        path,
        "page_size = 4096",
        "synchronous = FULL",  # A write is acknowledged only once it is on disk.
        "fullfsync = ON",  # On macOS, reaching the disk takes this too.
        "wal_autocheckpoint = 256",  # Overwriting the journal syncs faster than extending it.
        "cache_size = -3000",
    )


def migrate(db: Connection) -> None:
    version: int = value(db, "PRAGMA user_version")
    if version > len(MIGRATIONS):
        raise MemlaneError(f"log.db has format {version}, from a later memlane: upgrade memlane")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        try:  # A script commits any open transaction first, so it has to begin its own.
            db.executescript(f"BEGIN IMMEDIATE; {script}\n; PRAGMA user_version = {number}; COMMIT")
        finally:
            db.rollback()


def last_row(db: Connection) -> int:
    return _last_given(db, "entry")


def skip_rows(db: Connection, count: int) -> None:
    """Leave this many row numbers unused, like those of a lane that has been erased."""
    db.execute("UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'entry'", (count,))


def last_envelope(db: Connection) -> int:
    return _last_given(db, "envelope")


def last_revisit(db: Connection) -> int:
    return value(db, "SELECT max(number) FROM revisit") or 0


def _last_given(db: Connection, table: str) -> int:
    """Return the last row id that the table gave out, even if that row has been deleted since."""
    return value(db, "SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0
