"""Envelopes: batches of entries under one signature, linked into a hash graph."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from protocol import limits
from protocol.entries import Bytes32, Entry
from protocol.errors import Rejected
from protocol.facts import Create, Fact, read_fact
from protocol.primitives import (
    Identity,
    Record,
    decode,
    decoder_for,
    digest,
    encode,
    signed_by,
)

ENVELOPE_FORMAT = 1


class Header(Record):
    version: int
    lane: bytes  # This is empty in the envelope that creates the lane.
    author: Bytes32
    parents: Annotated[list[Bytes32], Meta(max_length=limits.PARENTS)]
    facts: Annotated[list[bytes], Meta(max_length=limits.FACTS)]
    entries: Annotated[list[Entry], Meta(max_length=limits.ENTRIES)]


class Envelope(Record):
    """An envelope as it is sent. The header keeps its author's bytes. An erased payload is None."""

    header: bytes
    signature: bytes
    payloads: Annotated[list[bytes | None], Meta(max_length=limits.ENTRIES)]

    @property
    def size(self) -> int:
        return len(self.header) + sum(map(len, filter(None, self.payloads)))


class Verified(Struct):
    """An envelope whose limits, signature and digests hold."""

    id: bytes
    header: Header
    envelope: Envelope

    @property
    def lane(self) -> bytes:
        return self.header.lane or self.id


_header_decoder = decoder_for(Header)


def envelope_id(header: bytes) -> bytes:
    return digest(b"envelope", header)


def payload_digest(payload: bytes) -> bytes:
    return digest(b"payload", payload)


def size_class(payload: bytes) -> int:
    """Return the size in whole KiB. It is coarse because the header keeps it after an erasure."""
    return -(-len(payload) // limits.KIB)


def read_header(data: bytes) -> Header:
    header: Header = decode(_header_decoder, data, "envelope header")
    return header


def facts_of(header: Header) -> list[Fact]:
    return [fact for fact in map(read_fact, header.facts) if fact is not None]


def sign(
    author: Identity,
    lane: bytes,
    parents: Sequence[bytes],
    facts: Sequence[Fact] = (),
    sealed: Sequence[tuple[Entry, bytes]] = (),
) -> Verified:
    entries = [entry for entry, _ in sealed]
    stated = [*map(encode, facts)]
    header = Header(ENVELOPE_FORMAT, lane, author.public, sorted(parents), stated, entries)
    data = encode(header)
    identifier = envelope_id(data)
    signature = author.sign(b"envelope", identifier)
    return Verified(identifier, header, Envelope(data, signature, [data for _, data in sealed]))


def verify_header(data: bytes, signature: bytes) -> tuple[bytes, Header]:
    if len(data) > limits.HEADER_BYTES:
        raise Rejected("too-large", f"an envelope header is over {limits.HEADER_BYTES} bytes")
    header = read_header(data)
    if header.version != ENVELOPE_FORMAT:
        raise Rejected("version", f"an envelope has format {header.version}: upgrade memlane")
    if not _is_well_formed(header):
        raise Rejected("malformed", "an envelope's lane, parents and facts do not fit together")
    identifier = envelope_id(data)
    if not signed_by(header.author, b"envelope", identifier, signature):
        raise Rejected("signature", "an envelope's signature is wrong: it was changed on the way")
    return identifier, header


def verify(envelope: Envelope) -> Verified:
    """Make every check that needs no other envelope, and raise Rejected if one fails."""
    identifier, header = verify_header(envelope.header, envelope.signature)
    # The limit applies to the signed sizes, not to the payloads that are present. Payloads may
    # arrive one by one, and must still be small enough to relay together.
    sizes = [entry.size * limits.KIB for entry in header.entries]
    total = len(envelope.header) + sum(sizes)
    if total > limits.ENVELOPE_BYTES or max(sizes, default=0) > limits.PAYLOAD_BYTES:
        raise Rejected("too-large", "an envelope or one of its payloads is over the size limit")
    if len(envelope.payloads) != len(header.entries):
        raise Rejected("malformed", "an envelope does not have one payload for each entry")
    for entry, payload in zip(header.entries, envelope.payloads, strict=True):
        if payload is None:
            continue
        if size_class(payload) != entry.size or payload_digest(payload) != entry.digest:
            raise Rejected("digest", "a payload does not match its envelope: it was changed")
    return Verified(identifier, header, envelope)


def verify_leading(envelopes: Sequence[Envelope]) -> list[Verified]:
    """Verify these, up to the first that fails. That one is rejected when its turn comes."""
    verified = []
    with suppress(Rejected):
        for envelope in envelopes:
            verified.append(verify(envelope))
    return verified


def _is_well_formed(header: Header) -> bool:
    if header.lane:
        return len(header.lane) == 32 and len(set(header.parents)) == len(header.parents) > 0
    opens_with_create = bool(header.facts) and isinstance(read_fact(header.facts[0]), Create)
    return opens_with_create and not header.parents and not header.entries
