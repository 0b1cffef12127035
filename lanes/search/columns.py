"""Every document's numbers, as arrays indexed by document id.

On disk they are compressed chunks, and rows of `unpacked` for changes too small to be worth
rewriting a chunk. The writer changes the arrays in place and readers take no lock: a new document
is hidden until its transaction commits, and a change or removal shows a moment early.
"""

from mmap import ACCESS_COPY, mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanes.search.compressing import compressed, decompressed
from lanes.search.types import BodyReader
from lanes.system.database import Connection, insert_rows

Array = NDArray[Any]

BIT_COLUMNS = ("bits0", "bits1", "bits2", "bits3")
# Zero always means "none", so that a column nobody uses takes no memory.
RECORD = np.dtype(
    [
        ("body_row", "<i4"),
        ("lane", "<i4"),
        ("origin", "<i4"),
        ("heading", "<i4"),
        ("thread", "<i4"),
        ("position", "<i8"),
        ("sensitivity", "u1"),
        ("event_time", "<i8"),
        ("learned_time", "<i8"),
        ("retracted_time", "<i8"),
        ("valid_until", "<i8"),
        ("verified_time", "<i8"),
        ("merit", "<f4"),  # This is what the prior and the marks add up to.
        ("linked", "?"),
        ("amended", "?"),
        ("recaptured", "?"),
        ("manner", "u1"),
        ("shard", "<i4"),
        # The columns from here on follow from the body alone.
        ("digest", "<u4"),
        ("checksum", "<u4"),  # This is the CRC of the text that FTS5 was given.
        ("length", "<i4"),
        ("label", "<u4"),
        ("asks", "?"),
        ("edits", "?"),
        *((name, "<u8") for name in BIT_COLUMNS),
        ("model", "<u4"),  # This is the tag of the model that the bits came from.
    ]
)
NAMES: tuple[str, ...] = RECORD.names or ()
BODY_COLUMNS = list(NAMES[NAMES.index("digest") :])

ALL_IDS = range(2**31)
CHUNK = 2048
WORTH_A_CHUNK = 128
FEW_VALUES = 6  # Comparing a column with this many values is quicker than looking each cell up.


class View:
    """The columns at one length, however the writer grows them meanwhile."""

    def __init__(self, arrays: dict[str, Array], size: int) -> None:
        self._arrays = arrays
        self.size = size

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name][: self.size]

    def shards(self) -> Array:
        """Return a mask of the ids that are committed shards, as opposed to amendments and gaps."""
        own: Array = self["is_shard"] & self["committed"]
        return own

    def amendments(self) -> Array:
        """Return the ids of the committed documents that are not shards."""
        return np.flatnonzero(self["committed"] > self["is_shard"])

    def texts(self, bodies: BodyReader, ids: Array) -> list[str]:
        """Read these documents' bodies from the log. One that cannot be read is empty."""
        rows = self["body_row"][ids].tolist()
        opened = bodies([row for row in rows if row])
        return [opened.get(row, "") for row in rows]


class Columns:
    def __init__(self, db: Connection, ids: range = ALL_IDS) -> None:
        """Only `ids` are read from the file. They must be whole chunks."""
        self._arrays = {name: np.zeros(0, RECORD[name]) for name in NAMES}
        # These two follow from `shard`, and are not saved.
        self._arrays |= {"committed": np.zeros(0, bool), "is_shard": np.zeros(0, bool)}
        self.view = View(self._arrays, 0)
        self._written: list[Array] = []
        self._touched_threads: list[Array] = []
        self.changed_threads: set[int] = set()  # The reader empties this.
        self._load(db, ids.start, ids.stop)

    def _load(self, db: Connection, start: int, end: int) -> None:
        chunks, bounds = "chunk WHERE number >= ? AND number < ?", (start // CHUNK, end // CHUNK)
        (last,) = db.execute(f"SELECT max(number) FROM {chunks}", bounds).fetchone()
        self._grow(((last or 0) + 1) * CHUNK)
        for number, packed in db.execute(f"SELECT number, columns FROM {chunks}", bounds):
            data, offset = decompressed(packed), len(NAMES)
            for name, used in zip(NAMES, data, strict=False):
                if used:
                    values = np.frombuffer(data, RECORD[name], CHUNK, offset)
                    self._arrays[name][number * CHUNK : (number + 1) * CHUNK] = values
                    offset += values.nbytes
        ids, records = db.execute(
            "SELECT group_concat(id), unhex(group_concat(hex(record), '')) FROM unpacked"
            " WHERE id >= ? AND id < ?",
            (start, end),
        ).fetchone()
        if ids:
            self._assign(integers(ids), np.frombuffer(records, RECORD))
        self.view["committed"][:] = self.view["shard"] != 0
        self.view["is_shard"][:] = self.view["shard"] == np.arange(self.view.size, dtype=np.int32)

    def _grow(self, size: int) -> None:
        size = -(-size // CHUNK) * CHUNK
        if size <= self.view.size:
            return
        if size > len(self._arrays["shard"]):
            self._reallocate(2 * size)
        self.view = View(self._arrays, size)

    def release_gaps(self) -> None:
        """Give back the memory of long runs of removed documents."""
        self._reallocate(len(self._arrays["shard"]))

    def _reallocate(self, capacity: int) -> None:
        """Move each column in turn to new memory, without touching pages that have only zeros."""
        for name in self._arrays:
            old = self.view[name]
            # np.zeros may take used memory from the heap, and then clears every page of it.
            pages = mmap(-1, capacity * old.itemsize, access=ACCESS_COPY)
            new = np.frombuffer(pages, old.dtype)
            np.copyto(new[: len(old)], old, where=old != 0)
            self._arrays[name] = new

    def _assign(self, ids: Array, records: Array) -> None:
        self._grow(int(ids.max()) + 1)
        for name in NAMES:
            column, values = self._arrays[name], records[name]
            if column[ids].tobytes() != values.tobytes():
                column[ids] = values
        self._arrays["is_shard"][ids] = records["shard"] == ids

    def read(self, ids: Array) -> Array:
        """Return these documents' records. An unknown id has a record of zeros."""
        records = np.zeros(len(ids), RECORD)
        known = self.view["shard"].take(ids, mode="clip").astype(bool) & (ids < self.view.size)
        if known.any():
            present = ids[known]
            for name in NAMES:
                records[name][known] = self._arrays[name][present]
        return records

    def write(self, db: Connection, ids: Array, records: Array, *, erase: bool = False) -> None:
        """Store records by ascending id. With `erase`, the old ones leave the file at once."""
        self._assign(ids, records)
        self._written.append(ids)
        if erase or len(ids) >= WORTH_A_CHUNK:
            numbers, counts = np.unique(ids // CHUNK, return_counts=True)
            packed = numbers if erase else numbers[counts >= WORTH_A_CHUNK]
            for number in packed.tolist():
                self._pack(db, number)
            loose = ~np.isin(ids // CHUNK, packed)
            ids, records = ids[loose], records[loose]
        rows = [(id_, record.tobytes()) for id_, record in zip(ids.tolist(), records, strict=True)]
        insert_rows(db, "REPLACE INTO unpacked", rows)

    def _pack(self, db: Connection, number: int) -> None:
        start, end = number * CHUNK, (number + 1) * CHUNK
        columns = [self._arrays[name][start:end].tobytes() for name in NAMES]
        used = [column != bytes(len(column)) for column in columns]
        db.execute("DELETE FROM unpacked WHERE id >= ? AND id < ?", (start, end))
        if any(used):
            data = bytes(used) + b"".join(c for c, u in zip(columns, used, strict=True) if u)
            db.execute("REPLACE INTO chunk VALUES (?, ?)", (number, compressed(data)))
        else:
            db.execute("DELETE FROM chunk WHERE number = ?", (number,))

    def pack_some(self, db: Connection) -> bool:
        """Move unpacked rows into a chunk, if there are enough to slow the next start."""
        row = db.execute("SELECT id FROM unpacked LIMIT 1 OFFSET ?", (WORTH_A_CHUNK,)).fetchone()
        if row:
            self._pack(db, row[0] // CHUNK)
        return row is not None

    def touch_threads(self, threads: Array) -> None:
        if threads.any():
            self._touched_threads.append(threads)

    def publish(self) -> None:
        for ids in self._written:
            self._arrays["committed"][ids] = self._arrays["shard"][ids] != 0
        for threads in self._touched_threads:
            self.changed_threads.update(threads[threads != 0].tolist())
        self._written, self._touched_threads = [], []


def integers(text: str | None) -> Array:
    """Parse the result of SQL's group_concat."""
    return np.fromstring(text or "", np.int64, sep=",")


def among(column: Array, values: Array) -> Array:
    """Do what np.isin does, in one pass. It works only for small natural numbers."""
    if 0 < len(values) <= FEW_VALUES:
        first, *others = values.tolist()
        same: Array = column == first
        for other in others:
            same |= column == other
        return same
    wanted = np.zeros(int(values.max(initial=0)) + 2, bool)
    wanted[values] = True
    return wanted.take(column, mode="clip")


def best(scores: Array, count: int) -> Array:
    """Return the places of the `count` highest scores, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(scores, -count)[-count:]
