"""What two nodes say to each other while they sync. `lane` is always the speaker's tag for it."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from protocol import limits
from protocol.entries import Bytes32
from protocol.envelopes import Envelope, Verified, verify_leading
from protocol.errors import Rejected
from protocol.primitives import Record, decode, decoder_for

SYNC_VERSION = 2
Position = Annotated[int, Meta(ge=0, le=2**62)]
Ids = Annotated[list[Bytes32], Meta(max_length=limits.PAGE_IDS)]
Envelopes = Annotated[list[Envelope], Meta(max_length=limits.PAGE_IDS)]


class Cursor(Record):
    """How far one node has read another's arrivals."""

    position: Position
    chain: Bytes32


class Hello(Record, tag="hello"):
    """A stranger reads this, so nothing in it may stay the same from one connection to the next."""

    version: int
    nonce: Bytes32
    # Version 1 cannot read the number of a hello that lacks these two fields.
    unused: Bytes32 = bytes(32)
    unused_too: int = 0


class _AnyHello(Struct, array_like=True, tag="hello"):
    """Every version starts its hello with its number. What follows may be anything."""

    version: int
    nonce: Raw = Raw()
    unused: Raw = Raw()
    unused_too: Raw = Raw()
    added: Raw = Raw()


class Presence(Record):
    """The running node behind a connection. Only those who know a lane's id are told."""

    # This tells nodes apart where keys cannot, since a cloned home has the same keys.
    process: Bytes32 = bytes(32)
    port: Annotated[int, Meta(ge=0, le=65535)] = 0  # The speaker listens here, or this is 0.


class Proof(Record):
    member: Bytes32
    signature: bytes
    admits: Annotated[list[tuple[bytes, bytes]], Meta(max_length=limits.ADMIT_CHAIN)]
    presence: Presence


Notices = Annotated[list[tuple[bytes, bytes]], Meta(max_length=limits.NOTICES)]
Locked = Annotated[list[tuple[Bytes32, bytes]], Meta(max_length=limits.LANES)]


class Claims(Record, tag="claims"):
    proofs: Locked  # Each is a lane's tag and an encrypted Proof.
    refused: Annotated[list[Bytes32], Meta(max_length=limits.LANES)]
    notices: Locked = []  # Each is a lane's tag and encrypted Notices.


class Ask(Record, tag="ask"):
    """The speaker has everything up to this cursor, and wants an Offer when there is more."""

    lane: Bytes32
    cursor: Cursor


class Offer(Record, tag="offer"):
    lane: Bytes32
    ids: Ids
    cursor: Cursor  # This is the position after these ids.
    end: Position
    pushed: Envelopes  # The speaker has just written these, and sends them unasked.


class Want(Record, tag="want"):
    lane: Bytes32
    ids: Ids


class Deliver(Record, tag="deliver"):
    lane: Bytes32
    envelopes: Envelopes
    last: bool


class Probe(Record, tag="probe"):
    """Asks where the peer's log ends now. The answer is a Level with the same number."""

    lane: Bytes32
    number: Position


class Level(Record, tag="level"):
    lane: Bytes32
    number: Position
    end: Position


class Whereabouts(Record, tag="where"):
    """Where the speaker has met members of this lane. It replaces what the speaker said before."""

    lane: Bytes32
    is_named: bool  # The speaker's machine has its key's name, and so is likely not the copy.
    members: Annotated[
        list[tuple[Bytes32, Annotated[str, Meta(max_length=300)]]], Meta(max_length=limits.HINTS)
    ]


LaneMessage = Ask | Offer | Want | Deliver | Probe | Level
Message = Hello | Claims | Whereabouts | LaneMessage
_decoder = decoder_for(Message)
_hello_decoder = decoder_for(_AnyHello)


def read_message(data: bytes) -> Message:
    try:
        message: Message = decode(_decoder, data, "message")
    except Rejected:
        _check_version(data)
        raise
    if isinstance(message, Hello):
        _check_version(data)
    return message


def verify_ahead(data: bytes) -> list[Verified]:
    """Verify the envelopes that a message delivers, for `Session.receive` to be given with it.

    This needs no state, so any thread may do it while earlier messages are being stored.
    """
    message = read_message(data)
    return verify_leading(message.envelopes) if isinstance(message, Deliver) else []


def _check_version(data: bytes) -> None:
    """Another version may have changed the hello's shape, and must still be told to upgrade."""
    try:
        hello: _AnyHello = decode(_hello_decoder, data, "hello")
    except Rejected:
        return
    if hello.version != SYNC_VERSION:
        older = "that device" if hello.version < SYNC_VERSION else "this device"
        spoken = f"the peer speaks protocol {hello.version}, not {SYNC_VERSION}"
        raise Rejected("version", f"{spoken}: upgrade memlane on {older}")
    if len(hello.added):
        raise Rejected("version", "the peer's hello is a later one: upgrade memlane on this device")
