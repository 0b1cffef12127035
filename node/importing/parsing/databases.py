"""Other programs' SQLite files, read without changing them, and only where they have changed."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct, msgpack

from node.importing.parsing.reading import Reading, Seen

WATCHED_ROWS = 200
LONG_SESSION = 50  # in messages; a shorter one keeps its checkpoint only while it is active
_ACTIVE_SESSIONS = 3
_BUSY_SECONDS = 2


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    with path.open("rb") as file:
        uses_wal = file.read(19)[18:] == b"\x02"
    # Without its -wal file nobody has the database open, and SQLite would leave one behind.
    is_closed = uses_wal and not Path(f"{path}-wal").exists()
    uri = f"{path.absolute().as_uri()}?mode=ro{'&immutable=1' if is_closed else ''}"
    with closing(
        sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True, check_same_thread=False)
    ) as db:
        db.text_factory = lambda data: data.decode(errors="replace")
        yield db


class _Table(Struct, array_like=True):
    rows: dict[int, tuple[int, int]] = {}  # by rowid, checksums of what it is and of its version
    active: list[str] = []  # the sessions that were last written to, the latest last
    sessions: dict[str, Seen] = {}


class GrowingDatabase:
    """One pass over a database whose sessions gain rows, and change their latest rows in place."""

    def __init__(self, reading: Reading, db: sqlite3.Connection) -> None:
        self._reading, self._db = reading, db
        self._tables = reading.restore(dict[str, _Table], by_thread=True)

    def sessions(self, table: str) -> dict[str, Seen]:
        return self._tables.setdefault(table, _Table()).sessions

    def changes(
        self, table: str, columns: str, versions: Callable[[], Mapping[str, str]]
    ) -> dict[str, set[object]]:
        """Return the sessions to read, each with the messages that are known to have changed.

        `columns` selects a row's session, its message and its version. SQLite numbers a new row
        above all others, so only the latest rows are compared. If they are all gone or renumbered,
        the `versions` of all sessions are compared instead, and one that differs is read whole.
        The active sessions are always returned, since a row may change in place without a trace.
        """
        sessions, saved = self.sessions(table), self._tables[table]
        select = f"SELECT rowid, {columns} FROM {table}"
        query = f"{select} WHERE rowid >= ? ORDER BY rowid"
        rows = self._db.execute(query, (min(saved.rows, default=None),)).fetchall()
        sums = {row[0]: _checksums(row) for row in rows}
        changed: dict[str, set[object]] = {}
        if any(at in sums and sums[at][0] == known for at, (known, _) in saved.rows.items()):
            rows = [row for row in rows if sums[row[0]] != saved.rows.get(row[0])]
            for _, session, message, _ in rows:
                if session and isinstance(session, str):
                    changed.setdefault(session, set()).add(message)
                    sessions.setdefault(session, Seen()).version = ""
        else:
            query = f"{select} ORDER BY rowid DESC LIMIT {WATCHED_ROWS}"
            rows = self._db.execute(query).fetchall()[::-1]
            sums = {row[0]: _checksums(row) for row in rows}
            for session, version in versions().items():
                if (seen := sessions.setdefault(session, Seen())).version != version:
                    seen.version, seen.checkpoint, changed[session] = version, None, set()
        written = [*saved.active, *(row[1] for row in rows if row[1] in sessions)]
        unchanged = {session: set[object]() for session in saved.active if session not in changed}
        saved.active = list(dict.fromkeys(reversed(written)))[:_ACTIVE_SESSIONS][::-1]
        saved.rows = dict(list(sums.items())[-WATCHED_ROWS:])
        return unchanged | changed

    def repeat_if_asked(self, seen: Seen, thread: str) -> None:
        """Call this before reading a session."""
        if thread in self._reading.repeated:
            self._reading.repeated.remove(thread)
            seen.count, seen.checksum, seen.recent, seen.checkpoint = 0, 0, [], None

    def save(self) -> None:
        self._reading.messages = 0
        for table in self._tables.values():
            for session, seen in table.sessions.items():
                self._reading.messages += seen.messages
                if seen.messages < LONG_SESSION and session not in table.active:
                    seen.checkpoint = None
        self._reading.state = msgpack.encode(self._tables)


def _checksums(row: tuple[object, ...]) -> tuple[int, int]:
    return zlib.crc32(repr(row[1:3]).encode()), zlib.crc32(repr(row[3]).encode())


def tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
