"""index.db, which is derived from the log and follows it in short steps that are safe to repeat.

Each step does the first of these that is due, and saves its `Progress` in the same commit:

1. A lane has gained a key, so the entries that would not open are read again.
2. The log lists rows whose meaning has changed, so their shards are read again.
3. There are new rows, so the next span of them is read.

Taking words out is slow. If a step would take out many, it queues their shards, which then go a few
at a time, and the step is taken again.

No step applies a change. It merges all of a shard's entries, and stores the result.
An index that does not fit the log starts again.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import sqlite_vec
from msgspec import DecodeError, Struct, msgpack

from lanes import search
from lanes.index import landmarks
from lanes.index.bookmarks import OF_THE_LOG, BookmarkFile
from lanes.index.documents import documents_of, memory_in
from lanes.log.lane import Lane
from lanes.log.reader import LogReader, Trail
from lanes.log.schema import last_revisit, last_row
from lanes.search.models import Loader
from lanes.system.database import (
    Connection,
    DatabaseError,
    column,
    connect_encrypted,
    insert_rows,
    integrity,
    is_corruption,
    is_disk_fault,
    is_locked,
    release_cache,
    remove_database,
    transaction,
    truncate_journal,
    value,
)
from protocol.merge import covering, tombstones

logger = logging.getLogger(__name__)

FORMAT = (2, search.VERSION)
BATCH_ROWS = 1000
NEAR_ROWS = 200


class Progress(Struct):
    """How much of the log the index reflects."""

    format: tuple[int, ...] = FORMAT
    row: int = 0
    revisit: int = 0
    witness: tuple[int, bytes] | None = None  # an envelope, to notice a log that was put back
    keys: dict[int, int] = {}  # by lane; a new key may open entries that stayed shut


def connect_index(path: Path, key: bytes) -> Connection:
    db = connect_encrypted(path, key, "cache_size = -6000", "wal_autocheckpoint = 2000")
    db.enable_load_extension(True)
    sqlite_vec.load(db)
    db.enable_load_extension(False)
    return db


class Index:
    """Only one thread uses this. Readers share `search`, over connections of their own."""

    progress: Progress
    is_busy = False  # working through a long backlog

    def __init__(
        self,
        path: Path,
        key: bytes,
        log: Connection,
        lanes: Mapping[int, Lane],
        models: Loader,
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`tell` is given what the user should hear of."""
        self.path, self.key, self._models, self._tell = path, key, models, tell
        self._lanes, self._log = lanes, LogReader(log, lanes)
        self.db: Connection = None
        # Shards that a caller has just written, and will expect to find. Any thread may add.
        self.awaited: deque[bytes] = deque()
        self.queued: deque[list[int]] = deque()  # Each run of shards is to lose its words.
        self._bookmarks = BookmarkFile(path.parent, key, log, tell)
        if not path.exists() and last_row(log):
            tell("the index was missing, and is made afresh from the log")
        try:
            self._open()
            self._hand_over_bookmarks()
            if self.progress.format != FORMAT:
                self._tell("the index is rebuilt from the log once, for this version")
                self.reset()
            elif not self._matches_log():
                self.reset("did not match the log")
        except (DatabaseError, MemoryError, DecodeError) as error:
            if not (isinstance(error, DecodeError) or self.is_damaged(error)):
                self.close()
                raise
            self.reset("was damaged")

    def is_damaged(self, error: BaseException) -> bool:
        """Whether the file is to blame for an error, and not the log, the disk or a bug."""
        if is_disk_fault(error) or is_locked(error):
            return False
        is_in_words = getattr(error, "sqlite_errorname", "") == "SQLITE_CORRUPT_VTAB"
        return is_in_words or bool(self.problems())

    def problems(self) -> list[str]:
        """This uses a connection of its own, so that it reads the disk rather than a cache."""
        try:
            db = connect_index(self.path, self.key)
        except (DatabaseError, MemoryError) as error:
            return [str(error) or "a page cannot be decrypted"] if is_corruption(error) else []
        with closing(db):
            return integrity(db)

    def reset(self, why: str = "") -> None:
        """Start afresh. `why` is left out when nothing was wrong."""
        if why:
            logger.warning("rebuilding the index, which %s", why)
            self._tell(f"the index {why}, and is rebuilt from the log; no shard was lost with it")
        if self.db:
            self.db.close()
        self.db = None
        remove_database(self.path)
        self._open()

    def close(self) -> None:
        self._bookmarks.close()
        if self.db:
            self.db.close()
        self.db = None

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            with transaction(self.db):
                yield
        except BaseException:
            self._load()
            raise
        self.search.committed()

    def save_progress(self) -> None:
        with self.writing():
            self._save(self.progress)

    def rest(self) -> None:
        release_cache(self.db)
        release_cache(self._log.db)
        self.search.rest()

    def truncate_journal(self) -> bool:
        self._bookmarks.truncate_journal()
        return truncate_journal(self.db)

    def bookmarks(self) -> dict[str, bytes]:
        return self._bookmarks.read()

    def save_bookmarks(self, changed: Mapping[str, bytes | None]) -> None:
        self._bookmarks.save(changed)

    def backlog(self, log: Connection) -> int:
        """Count the log rows still to be read. Any thread may ask, with its own connection."""
        progress = self.progress
        query = "SELECT total(last_row - first_row + 1) FROM revisit WHERE number > ?"
        return last_row(log) - progress.row + int(value(log, query, progress.revisit))

    def goal(self, log: Connection) -> Progress:
        """Return where the index will stand once it reflects the log as it is now."""
        return Progress(FORMAT, last_row(log), last_revisit(log), None, self._key_counts())

    def has_reached(self, goal: Progress) -> bool:
        now = self.progress
        return now.row >= goal.row and now.revisit >= goal.revisit and now.keys == goal.keys

    def catch_up_if_near(self, near_rows: int = NEAR_ROWS) -> bool:
        """Catch up if that is quick, and say whether it was."""
        goal = self.goal(self._log.db)
        while not self.has_reached(goal):
            if self.backlog(self._log.db) > near_rows:
                self.is_busy = True
                return False
            if self.queued:
                return False
            if not self.step():
                break
        return True

    def step(self) -> bool:
        """Take one step, and say whether there was anything to do."""
        if self._apply_queued():
            return True
        log, before = self._log.db, self.progress
        end = last_row(log)  # Whatever is stored after this waits for the next step.
        keys = self._key_counts()
        query = "SELECT * FROM revisit WHERE number > ? LIMIT 256"
        revisits = log.execute(query, (before.revisit,)).fetchall()
        if keys == before.keys and end == before.row and not revisits:
            self.is_busy = False
            return False
        self.is_busy = end - before.row > NEAR_ROWS
        after = Progress(FORMAT, before.row, before.revisit, None, keys)
        readable = self._readable()
        with self.writing():
            if keys != before.keys:
                after.row = min([before.row, *map(self._start_of, keys.keys() - before.keys)])
                self._apply(readable.touched_by(column(self.db, "SELECT row FROM locked")))
            elif revisits:
                rows: list[int] = []
                while revisits and len(rows) < BATCH_ROWS:
                    after.revisit, first, last = revisits.pop(0)
                    rows += range(first, last + 1)
                self._apply(readable.touched_by(rows))
            elif span := readable.span_after(before.row, BATCH_ROWS):
                self._apply(readable.touched_between(*span))
                after.row = span[1]
            else:
                after.row = end
            if self.queued:
                return True
            self._save(after)
        self.progress, self.is_busy = after, end - after.row > NEAR_ROWS
        return True

    def refresh(self) -> None:
        """Catch up if that is quick, and otherwise take the awaited shards ahead of the backlog."""
        shards = list(self.awaited)
        if not self.catch_up_if_near() and shards:
            with self.writing():
                self._apply(self._readable().shards(shards), may_queue=False)
                self._save(self.progress)
        for _ in shards:
            self.awaited.popleft()

    def purge(self, rows: Sequence[int]) -> bool:
        """Drop what these doomed rows put here, while the log can still say what that was.

        This takes one short step, and must be called again for as long as it returns True.
        """
        if self._apply_queued():
            return True
        with self.writing():
            self._apply(self._readable().touched_by(rows))
        return bool(self.queued)

    def purge_some_of(self, lane: Lane) -> bool:
        with self.writing():
            removed = self.search.remove_some_of(self.db, self._log.bodies, lane.number)
            landmarks.remove(self.db, removed)
            return bool(removed)

    def improve(self, accessed: Sequence[int]) -> bool:
        """Take one short step of what can wait for a quiet moment, and say whether more remains."""
        with self.writing():
            if accessed:
                self.search.note_access(self.db, accessed)
            if self.search.pack(self.db):
                return True
            embedded = self.search.embed(self.db, self._log.bodies, 256)
            return bool(embedded) or self.search.tidy(self.db)

    def scrub(self) -> bool:
        """Take one step of clearing removed words from the file, and say whether more remains."""
        with self.writing():
            return self.search.scrub(self.db)

    def _key_counts(self) -> dict[int, int]:
        return {n: len(lane.keys) for n, lane in self._lanes.items() if lane.id_key}

    def _readable(self) -> LogReader:
        lanes = self._lanes.items()
        open_lanes = {n: lane for n, lane in lanes if lane.id_key and not lane.membership.erasing}
        return LogReader(self._log.db, open_lanes)

    def _apply_queued(self) -> bool:
        """Apply the next queued run, as the log now has it. Return False if there is none."""
        if not self.queued:
            return False
        with self.writing():
            self._apply(self._readable().documents(self.queued[0]), may_queue=False)
        self.queued.popleft()
        return True

    def _apply(self, trails: Sequence[Trail], may_queue: bool = True) -> None:
        documents, live, gone, locked, opened = [], [], [], [], []
        for trail in trails:
            if shard := memory_in(trail):
                documents += documents_of(self._log, trail, shard)
                live.append((trail, shard))
            elif trail.document:
                gone.append(trail.document)
            forgets = tombstones(trail.entries) if len(trail.entries) > 1 else ()
            for entry in trail.entries:
                if entry.plain or covering(entry, forgets):
                    opened.append(entry.row)
                else:
                    locked.append((entry.row, trail.lane.number))
        body_rows = dict.fromkeys(gone, 0) | {
            d.id: d.body_row for d in documents if d.id == d.shard
        }
        if may_queue and len(steps := self.search.erasing_steps(self.db, body_rows)) > 1:
            self.queued.extend(steps)
            return
        self.search.remove(self.db, self._log.bodies, gone)
        landmarks.remove(self.db, gone)
        self.search.put(self.db, self._log.bodies, documents)
        landmarks.put(self.db, live)
        if value(self.db, "SELECT 1 FROM locked LIMIT 1"):
            query = "DELETE FROM locked WHERE row IN (SELECT value FROM json_each(?))"
            self.db.execute(query, (str(opened),))
        insert_rows(self.db, "INSERT OR IGNORE INTO locked", locked)

    def _start_of(self, lane: int) -> int:
        query = """SELECT first_row - 1 FROM arrival CROSS JOIN envelope ON id = arrival.envelope
            WHERE arrival.lane = ? AND position = 1"""
        start: int | None = value(self._log.db, query, lane)
        return self.progress.row if start is None else start

    def _save(self, progress: Progress) -> None:
        newest = "SELECT number, id FROM envelope ORDER BY number DESC LIMIT 1"
        progress.witness = next(iter(self._log.db.execute(newest).fetchall()), None)
        self.db.execute("INSERT OR REPLACE INTO meta VALUES (1, ?)", (msgpack.encode(progress),))

    def _open(self) -> None:
        self.db = connect_index(self.path, self.key)
        if not value(self.db, "SELECT count(*) FROM sqlite_schema"):
            with transaction(self.db):
                self.db.execute("CREATE TABLE meta (id INTEGER PRIMARY KEY, progress BLOB)")
                self.db.execute("CREATE TABLE locked (row INTEGER PRIMARY KEY, lane INTEGER)")
                search.Search().create(self.db)
                landmarks.create(self.db)
                self._save(Progress(revisit=last_revisit(self._log.db)))
        self._load()

    def _hand_over_bookmarks(self) -> None:
        """Version 0.1.0 kept the bookmarks in this file."""
        if value(self.db, "SELECT 1 FROM sqlite_schema WHERE name = 'bookmark'"):
            rows, fits = self.db.execute("SELECT * FROM bookmark").fetchall(), self._matches_log()
            self.save_bookmarks(
                {n: data for n, data in rows if fits or not n.startswith(OF_THE_LOG)}
            )
            self._bookmarks.truncate_journal()  # This puts them on the disk before they go here.
            self.db.execute("DROP TABLE bookmark")

    def _load(self) -> None:
        self.search = search.Search(self._models)
        saved = value(self.db, "SELECT progress FROM meta")
        self.progress = msgpack.decode(saved or b"", type=Progress)

    def _matches_log(self) -> bool:
        progress, log = self.progress, self._log.db
        if progress.row > last_row(log):
            return False
        query = "SELECT id FROM envelope WHERE number = ?"
        return not progress.witness or value(log, query, progress.witness[0]) == progress.witness[1]
