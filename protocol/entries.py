"""Entries: the signed facts about a shard, and the content that each one seals."""

from enum import IntEnum
from typing import Annotated

from msgspec import Meta, Struct

from protocol import limits

# Times are microseconds since 1970 UTC, within what every calendar library can print.
EARLIEST_TIME = -62_135_510_400_000_000
LATEST_TIME = 253_402_214_400_000_000
Time = Annotated[int, Meta(ge=EARLIEST_TIME, le=LATEST_TIME)]
Count = Annotated[int, Meta(ge=0, le=2**32 - 1)]
Octet = Annotated[int, Meta(ge=0, le=255)]
ShardId = Annotated[bytes, Meta(min_length=16, max_length=16)]
Bytes32 = Annotated[bytes, Meta(min_length=32, max_length=32)]
Short = Annotated[bytes, Meta(max_length=32)]
TEXT_FIELDS = ("kind", "domain", "project", "source", "thread", "role", "agent", "user", "branch")


class Kind(IntEnum):
    CAPTURE = 1
    AMEND = 2
    RETRACT = 3
    FORGET = 4
    VERIFY = 5
    MARK = 6
    LINK = 7


# A tombstone has no text to protect, so its sensitivity says instead whether it is a copy.
CARRIED = 1


class Sensitivity(IntEnum):
    """The levels are ordered, so that the strictest is the greatest."""

    NORMAL = 0
    PRIVATE = 1
    SECRET = 2


class Entry(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """What the signed header says of one entry. Keepers see this much."""

    kind: Octet
    shard: ShardId
    generation: Count
    sensitivity: Octet
    size: Count  # This is the payload's size in KiB, rounded up.
    digest: Bytes32


class Content(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """The sealed part of an entry. Each kind uses some fields and leaves the rest empty."""

    # The operation id is random. Copies keep it, so that an entry counts only once.
    operation: Short = b""
    # This is by the author's clock. It serves as the event time if no capture states one.
    time: Time = 0
    # In a copy, this names the device that wrote the original.
    origin: Annotated[str, Meta(max_length=limits.NAME_CHARS)] = ""
    fingerprint: Short = b""
    # The body is a capture's text, an amendment's note, a retract's reason or a mark's verdict.
    body: str = ""
    length: Count = 0  # This is the body's length before redaction.
    event_time: Time | None = None  # If this is None, `time` stands in.
    estimated: bool = False
    # This is a capture's kind, such as note, decision or import, or a link's relation.
    kind: str = ""
    domain: str = ""
    project: str = ""
    source: str = ""
    thread: str = ""
    position: Count = 0
    role: str = ""
    agent: str = ""
    user: str = ""
    branch: str = ""
    valid_until: Time | None = None
    utility: Annotated[float, Meta(ge=0, le=1)] | None = None
    target: Short = b""  # A link names the other shard by its fingerprint.
    # Later versions may add fields here. This one copies them, and never reads them.
    extra: dict[str, bytes] | None = None
