"""Long passes over the log, in reads so short that the write-ahead log can still be truncated."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import product

from msgspec import Struct

from lanes.log.lane import Lane
from lanes.log.reader import LogReader, Trail
from lanes.log.schema import connect_log
from lanes.system.database import Connection, DatabaseThread
from lanes.vault import Vault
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


@asynccontextmanager
async def side_thread(vault: Vault) -> AsyncIterator[DatabaseThread]:
    """Neither a capture nor a recall ever queues behind work on this thread."""
    thread = DatabaseThread(lambda: connect_log(vault.folder / "log.db"))
    try:
        await thread
        yield thread
    finally:
        await thread.close()


def arrivals_after(db: Connection, lane: Lane, position: int) -> list[Arrival]:
    """The next page, parents first. An envelope comes again when a payload of it came late."""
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
    """The last row of the next span, if there is one, and the shards first captured within it."""
    if (span := reader.span_after(row, SPAN_ROWS)) is None:
        return None, []
    first, last = span
    return last, [t for t in reader.touched_between(first, last) if first <= t.document <= last]


async def visit_shards(vault: Vault, thread: DatabaseThread, *visitors: Visitor) -> None:
    """Show each shard that this device can read to the visitors, on that thread."""
    lanes = {lane.number: lane for lane in list(vault.log.lanes.values()) if lane.id_key}

    def step(after: int) -> int | None:
        last, trails = shards_after(LogReader(thread.db, lanes), after)
        for trail, visit in product(trails, visitors):
            visit(trail)
        return last

    row: int | None = 0
    while row is not None:
        await vault.indexing.stand_aside()
        row = await thread.run(step, row)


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
