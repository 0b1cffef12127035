"""The messages of a backup: a manifest, then each lane's envelopes in pages.

What became of each lane, in a backup or a restore, is described here too.
"""

from typing import Annotated

from msgspec import Meta, Struct

from lanes.log.membership import Membership
from protocol import limits
from protocol.entries import Time
from protocol.envelopes import Envelope
from protocol.primitives import Record


class Addresses(Struct):
    """Where the peers were, each as HOST:PORT."""

    typed: list[str] = []
    seen: dict[bytes, list[str]] = {}  # by member key, the latest first


class Manifest(Struct):
    time: Time
    device: str
    # The personal lane comes first.
    lanes: Annotated[list[Membership], Meta(min_length=1, max_length=limits.LANES)]
    addresses: Addresses


class Kept(Record):
    envelope: Envelope
    arrived: Time
    learned: list[Time]  # of each entry: a copy keeps the time of its original

    def __post_init__(self) -> None:
        if len(self.learned) != len(self.envelope.payloads):
            raise ValueError("each entry needs a learned time")


class Page(Record):
    lane: bytes
    envelopes: list[Kept]


class SavedLane(Struct):
    name: str
    entries: int = 0
    damaged: int = 0  # payloads left out, which a peer can supply after a restore


class RestoredLane(Struct):
    name: str  # of the lane that now holds it here
    added: int  # entries that this device did not have in that lane
    role: str
    pending_forgets: int  # hidden, and waiting on the brake to be erased
    contested: bool
