"""Common terms' postings in the full parts, stored in a form that is read in one piece.

FTS5 gives a term's occurrences one row at a time, which takes many times as long. A packed row
is only a copy: `fulltext` deletes it when the term changes, and tidying packs it again.
"""

import time

import numpy as np

from lanes.search.columns import Array, integers
from lanes.search.compressing import compressed, decompressed
from lanes.search.fulltext import table_of
from lanes.system.database import Connection, value

WORTH_PACKING = 64  # A term is packed if this many documents of a part have it.
RARE_AT_ONCE = 4096
STEP_SECONDS = 0.01

Postings = tuple[Array, Array]  # Postings are ascending ids, and how often each has the term.
NOWHERE: Postings = np.zeros(0, np.uint16), np.zeros(0, np.uint8)


def pack_some(db: Connection) -> bool:
    """Pack the next few terms of a full part. Return False if there were none to look at."""
    query = """SELECT number, packed_to FROM part
        WHERE kind = 'body' AND packed_to NOT NULL
        AND number < (SELECT max(number) FROM part WHERE kind = 'body') LIMIT 1"""
    for part, term in db.execute(query).fetchall():
        deadline = time.monotonic() + STEP_SECONDS
        while term is not None and time.monotonic() < deadline:
            term = _pack_next(db, part, term)
        query = "UPDATE part SET packed_to = ? WHERE kind = 'body' AND number = ?"
        db.execute(query, (term, part))
        return True
    return False


def unpacked(data: bytes) -> Postings:
    low, high, times = np.frombuffer(decompressed(data), np.uint8).reshape(3, -1)
    return (high.astype(np.uint16) << 8 | low).cumsum(dtype=np.uint16), times.copy()


def distinct(ids: Array) -> Postings:
    """Do what np.unique with counts does, but quickly for ids that are nearly in order."""
    if not len(ids):
        return ids, ids
    ids = np.sort(ids, kind="stable")
    edges = np.concatenate(([0], np.flatnonzero(ids[1:] != ids[:-1]) + 1, [len(ids)]))
    return ids[edges[:-1]], edges[1:] - edges[:-1]


def counted(rowids: Array) -> Postings:
    """Return one part's postings, given a rowid for each occurrence."""
    if not len(rowids):
        return NOWHERE
    ids, times = distinct(rowids)
    return ids.astype(np.uint16), np.minimum(times, 255).astype(np.uint8)


def _pack_next(db: Connection, part: int, after: str) -> str | None:
    """Pack the next common term, if it is near. Return the last term looked at, if any is left."""
    table = table_of("body", part)
    query = f"""SELECT term, doc FROM (SELECT term, doc, row_number() OVER () AS place
        FROM {table}_terms WHERE term >= ?) WHERE doc >= ? OR place = ? LIMIT 1"""
    # No term has a space, so this bound passes over just the one that was looked at.
    for term, documents in db.execute(query, (f"{after} ", WORTH_PACKING, RARE_AT_ONCE)).fetchall():
        is_packed = value(db, "SELECT 1 FROM packed WHERE part = ? AND term = ?", part, term)
        if documents >= WORTH_PACKING and not is_packed:
            rowids = value(db, f"SELECT group_concat(doc) FROM {table}_at WHERE term = ?", term)
            data = _packed(counted(integers(rowids)))
            db.execute("INSERT INTO packed VALUES (?, ?, ?)", (part, term, data))
        return str(term)
    return None


def _packed(postings: Postings) -> bytes:
    """The gaps between ids are small, so their high bytes compress well when kept together."""
    ids, times = postings
    gaps = np.diff(ids, prepend=np.uint16(0))
    return compressed(np.stack([gaps & 255, gaps >> 8, times]).astype(np.uint8).tobytes())
