"""What two nodes say to each other while they sync. `lane` is always the speaker's tag for it."""

from typing import Annotated

from msgspec import Meta

from protocol import limits
from protocol.entries import Bytes32
from protocol.envelopes import Envelope
from protocol.primitives import Record, decode, decoder_for

ADMIT_CHAIN = 16
Position = Annotated[int, Meta(ge=0, le=2**62)]
Ids = Annotated[list[Bytes32], Meta(max_length=limits.PAGE_IDS)]
Envelopes = Annotated[list[Envelope], Meta(max_length=limits.PAGE_IDS)]


class Cursor(Record):
    """How far one node has read another's arrivals."""

    position: Position
    chain: Bytes32


class Hello(Record, tag="hello"):
    version: int
    nonce: Bytes32
    # This tells nodes apart where keys cannot, since a cloned home has the same keys.
    process: Bytes32
    port: Annotated[int, Meta(ge=0, le=65535)]  # The speaker listens here, or this is 0.


class Proof(Record):
    member: Bytes32
    signature: bytes
    admits: Annotated[list[tuple[bytes, bytes]], Meta(max_length=ADMIT_CHAIN)]


class Claims(Record, tag="claims"):
    # Each claim is a lane's tag and an encrypted Proof.
    proofs: Annotated[list[tuple[Bytes32, bytes]], Meta(max_length=limits.LANES)]
    refused: Annotated[list[Bytes32], Meta(max_length=limits.LANES)]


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


LaneMessage = Ask | Offer | Want | Deliver | Probe | Level
Message = Hello | Claims | LaneMessage
_decoder = decoder_for(Message)


def read_message(data: bytes) -> Message:
    message: Message = decode(_decoder, data, "message")
    return message
