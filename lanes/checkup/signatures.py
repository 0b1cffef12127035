"""Checking the log against its own signatures and digests."""

from lanes.checkup.findings import Tally
from lanes.log.lane import Lane
from lanes.log.walking import Arrival, arrivals_after
from lanes.system.database import Connection, DatabaseThread, value
from protocol.entries import Kind
from protocol.envelopes import Header, payload_digest, verify_header
from protocol.errors import Rejected
from protocol.graph import START_OF_CHAIN, extend_chain


def signed_header(arrival: Arrival) -> Header | None:
    """Return None unless the header is the one that was signed, and each entry has its row."""
    envelope = arrival.envelope
    try:
        identifier, header = verify_header(envelope.header, envelope.signature)
    except (Rejected, TypeError):  # a damaged row may hold any type
        return None
    is_whole = identifier == arrival.id and len(header.entries) == len(envelope.payloads)
    return header if is_whole else None


def damaged_payloads(arrival: Arrival, header: Header) -> list[int]:
    pairs = enumerate(zip(header.entries, arrival.envelope.payloads, strict=True))
    return [
        index
        for index, (entry, payload) in pairs
        if payload is not None
        and not (isinstance(payload, bytes) and payload_digest(payload) == entry.digest)
    ]


async def check_lane(thread: DatabaseThread, lane: Lane) -> Tally:
    tally, place = Tally(), (0, START_OF_CHAIN)
    while (reached := await thread.run(_check_page, thread.db, lane, place, tally)) != place:
        place = reached
    return tally


def _check_page(
    db: Connection, lane: Lane, place: tuple[int, bytes], tally: Tally
) -> tuple[int, bytes]:
    position, chain = place
    for arrival in arrivals_after(db, lane, position):
        tally.envelopes += 1
        tally.entries += len(arrival.clear)
        if header := signed_header(arrival):
            tally.payloads += len(damaged_payloads(arrival, header))
            tally.absent += _absent_payloads(db, arrival)
            stated = [(e.kind, e.shard, e.generation, e.sensitivity) for e in header.entries]
            signed = (stated, header.author, extend_chain(chain, arrival.id))
            tally.rows += signed != (arrival.clear, arrival.author, arrival.chain)
        else:
            tally.unsigned += 1
        position, chain = arrival.position, arrival.chain
    return position, chain


def _absent_payloads(db: Connection, arrival: Arrival) -> int:
    query = f"SELECT 1 FROM entry WHERE kind = {Kind.FORGET:d} AND shard = ? LIMIT 1"
    entries = zip(arrival.clear, arrival.envelope.payloads, strict=True)
    return sum(payload is None and not value(db, query, clear[1]) for clear, payload in entries)
