"""Long passes over the log, in reads so short that the write-ahead log can still be truncated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from lanes.log.lane import Lane
from lanes.log.opening import LOG, DamagedLog
from lanes.log.reader import LogReader, Trail
from lanes.system.database import Connection
from protocol import limits
from protocol.envelopes import Envelope, payload_digest, read_header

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


def shards_after(
    reader: LogReader, row: int, past_damage: bool = False
) -> tuple[int | None, list[Trail]]:
    """Return the last row of the next span, if any, and the shards first captured within it.

    SQLite does not notice every changed byte, and a changed payload only fails to open. So that no
    caller takes a part for the whole, that is an error unless `past_damage` is set.
    """
    if (span := reader.span_after(row, SPAN_ROWS)) is None:
        return None, []
    first, last = span
    trails = reader.touched_between(first, last)
    if not past_damage:
        _require_intact(reader.db, [e.row for t in trails for e in t.entries if not e.plain])
    return last, [trail for trail in trails if first <= trail.document <= last]


def _require_intact(db: Connection, rows: list[int]) -> None:
    query = """SELECT header, row - first_row, payload FROM entry CROSS JOIN envelope
        ON number = envelope WHERE row IN (SELECT value FROM json_each(?)) AND payload NOT NULL"""
    header_of = lru_cache(1)(read_header)
    for header, place, payload in db.execute(query, (str(rows),)).fetchall() if rows else ():
        if header_of(header).entries[place].digest != payload_digest(payload):
            raise DamagedLog(Path(LOG), "a payload differs from its digest")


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
