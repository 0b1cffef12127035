"""Long passes over the log, in reads so short that the write-ahead log can still be truncated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from lanes.log.lane import Lane
from lanes.log.reader import LogReader, Trail
from lanes.system.database import Connection
from protocol import limits
from protocol.envelopes import Envelope

PAGE_ENVELOPES = 512
PAGE_BYTES = limits.MIB
SPAN_ROWS = 500
Visitor = Callable[[Trail], None]


class Arrival(Struct):
    """An envelope as the tables have it, which damage may have made untrue."""

    position: int
    id: bytes
    chain: bytes
    envelope: Envelope  # empty if its row is gone
    author: bytes = b""
    arrived: int = 0
    clear: list[tuple[int, bytes, int, int]] = []  # each entry's kind, shard, generation, level
    learned: list[int] = []


def arrivals_after(db: Connection, lane: Lane, position: int) -> list[Arrival]:
    """Return the next page, parents first. An envelope repeats if a payload of it came late."""
    query = """SELECT position, envelope, chain FROM arrival WHERE lane = ? AND position > ?
        ORDER BY position LIMIT ?"""
    page, size = [], 0
    with _snapshot(db):
        for place in db.execute(query, (lane.number, position, PAGE_ENVELOPES)).fetchall():
            page.append(_arrival(db, *place))
            size += page[-1].envelope.size
            if size >= PAGE_BYTES:
                break
    return page


def shards_after(reader: LogReader, row: int) -> tuple[int | None, list[Trail]]:
    """Return the last row of the next span, if any, and the shards first captured within it."""
    if (span := reader.span_after(row, SPAN_ROWS)) is None:
        return None, []
    first, last = span
    return last, [t for t in reader.touched_between(first, last) if first <= t.document <= last]


def _arrival(db: Connection, position: int, identifier: bytes, chain: bytes) -> Arrival:
    query = """SELECT header, signature, author, learned, first_row, first_row + entries
        FROM envelope WHERE id = ?"""
    for header, signature, author, arrived, *span in db.execute(query, (identifier,)).fetchall():
        query = """SELECT kind, shard, generation, sensitivity, learned, payload FROM entry
            WHERE row >= ? AND row < ? ORDER BY row"""
        rows = db.execute(query, span).fetchall()
        envelope = Envelope(header, signature, [row[5] for row in rows])
        clear, learned = [row[:4] for row in rows], [row[4] for row in rows]
        return Arrival(position, identifier, chain, envelope, author, arrived, clear, learned)
    return Arrival(position, identifier, chain, Envelope(b"", b"", []))


@contextmanager
def _snapshot(db: Connection) -> Iterator[None]:
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()
